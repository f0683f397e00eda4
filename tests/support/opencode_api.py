"""Adds the Chat Completions API to the scripted model server, and configures OpenCode to use it."""

import json
import uuid
from dataclasses import dataclass

from support.environment import API_KEY
from support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, PROVIDER_APIS, ProviderApi, Read, Reply, Run, Tool

MODEL = "scripted/model"
COST_PER_REQUEST = (INPUT_TOKENS * 2 + OUTPUT_TOKENS * 10) / 1e6


@dataclass(frozen=True)
class TruncatedReply(Reply):
    """A reply that ends at the output token limit."""


def build_provider_settings(environment, api_key=API_KEY):
    models = {
        "model": {"cost": {"input": 2, "output": 10}},
        "other": {"variants": {"high": {"reasoningEffort": "high"}}},
    }
    options = {"baseURL": f"{environment.url}/v1", "apiKey": api_key}
    return {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}}


def configure_opencode(environment, **settings):
    """Install OpenCode, or skip the test, and replace the user's opencode.json. A None value omits the setting."""
    environment.require_programs("opencode", "rg")
    config = {"model": MODEL, "provider": build_provider_settings(environment)} | settings
    text = json.dumps({key: value for key, value in config.items() if value is not None})
    return environment.write_file(".config/opencode/opencode.json", text)


def _parse_request(body, headers):
    """The prompt excludes the schema that the adapter appends."""
    prompt, outputs = "", []
    for message in body["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        if message["role"] == "user":
            prompt, outputs = text.partition("\n\n")[2], []
        elif message["role"] == "tool":
            outputs.append(text)
    return prompt, outputs, headers.get("x-session-id", "")


def _build_tool_call(index, action):
    if isinstance(action, Read):
        action = Tool("read", {"filePath": str(action.path)})
    elif isinstance(action, Run):
        action = Tool("bash", {"command": action.command, "description": "Scripted command"})
    function = {"name": action.name, "arguments": json.dumps(action.arguments)}
    return {"index": index, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def _generate_events(_request, actions):
    if isinstance(reply := actions[0], Reply):
        delta = {"content": reply.content if isinstance(reply.content, str) else json.dumps(reply.content)}
        finish_reason = "length" if isinstance(reply, TruncatedReply) else "stop"
    else:
        delta = {"tool_calls": [_build_tool_call(index, action) for index, action in enumerate(actions)]}
        finish_reason = "tool_calls"
    yield {
        "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }
    yield "[DONE]"


PROVIDER_APIS.append(
    ProviderApi(
        name="chat_completions",
        path_pattern="/v1/chat/completions",
        parse_request=_parse_request,
        list_tools=lambda body: [tool["function"]["name"] for tool in body.get("tools", [])],
        generate_events=_generate_events,
        build_error_body=lambda error: {"error": {"message": error.message, **error.fields}},
    )
)
