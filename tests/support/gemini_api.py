"""The Gemini API of the scripted model server, and the user settings that connect Gemini CLI to it."""

import json

from support.environment import API_KEY
from support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, PROVIDER_APIS, Failed, ProviderApi, Read, Reply, Run, Tool

USER_MODEL = "gemini-2.5-pro"


def configure_gemini(environment, **settings):
    """Install Gemini CLI or skip the test, and replace the user's settings.json. Retries are disabled."""
    environment.require_programs("node", "gemini")
    environment.env |= {"GEMINI_API_KEY": API_KEY, "GOOGLE_GEMINI_BASE_URL": environment.url}
    default_settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": USER_MODEL},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "maxAttempts": 1},
    }
    environment.write_file(".gemini/settings.json", json.dumps(default_settings | settings))


def _parse_request(body, _headers):
    """The prompt excludes the appended schema. The session ID is part of a directory name in the first message."""
    prompt, outputs = "", []
    for part in (part for content in body["contents"] if content["role"] == "user" for part in content["parts"]):
        if response := part.get("functionResponse"):
            outputs.append("".join(map(str, response["response"].values())))
        elif "text" in part:
            prompt, outputs = part["text"].partition("\n\n")[2], []
    return prompt, outputs, body["contents"][0]["parts"][0]["text"].partition("codex-review-")[2][:36]


def _list_tools(body):
    return [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]


def _build_part(action):
    if isinstance(action, Reply):
        return {"text": action.content if isinstance(action.content, str) else json.dumps(action.content)}
    if isinstance(action, Failed):
        return {"text": action.message}
    if isinstance(action, Read):
        action = Tool("read_file", {"file_path": str(action.path)})
    elif isinstance(action, Run):
        action = Tool("run_shell_command", {"command": action.command})
    return {"functionCall": {"name": action.name, "args": action.arguments}}


def _generate_events(_request, actions):
    """`Failed` sends its `message` as the text, and its `code` as the finish reason."""
    finish_reason = actions[0].code if isinstance(actions[0], Failed) else "STOP"
    content = {"role": "model", "parts": list(map(_build_part, actions))}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    yield {"candidates": [{"content": content, "finishReason": finish_reason}], "usageMetadata": usage}


def _build_error_body(error):
    return {"error": {"code": error.status, "message": error.message, **error.fields}}


PROVIDER_APIS.append(
    ProviderApi(
        "gemini",
        r"/v1beta/models/[^/]+:streamGenerateContent",
        _parse_request,
        _list_tools,
        _generate_events,
        _build_error_body,
    )
)
