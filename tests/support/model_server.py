"""A scripted model on loopback that implements the Responses API (Codex) and the Messages API (Claude Code).

Set `server.script` to a function from a `Request` to an action. The actions are the same for both APIs:

    server.script = lambda request: Reply({"message": "fine"}) if request.tool_outputs else Read(path)

For a Codex model that calls tools from JavaScript, `Read` and `Run` become the equivalent script.
`script_each_turn(a, b, c)` builds a script that returns a, then b, then c in every turn.

A module adds another provider's API by appending a `ProviderApi` to PROVIDER_APIS.
"""

import json
import re
import shlex
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
"""The token usage reported in every response."""

_CLAUDE_MESSAGE_PREFIXES = (
    "<system-reminder>",
    "[structured-output-enforce]",
    "[Your previous response",
    "[Request interrupted",
)
"""The prefixes of the user messages that Claude Code inserts itself."""


@dataclass(frozen=True)
class Reply:
    """Ends the turn. A dict is sent as structured output, a string as plain text."""

    content: dict | str


@dataclass(frozen=True)
class Read:
    """Reads a file with the agent's own file-reading tool."""

    path: object


@dataclass(frozen=True)
class Run:
    """Runs a shell command. Claude Code has no shell tool during a review, and returns an error."""

    command: str


@dataclass(frozen=True)
class Tool:
    """Calls any tool by name. A string `arguments` makes a free-form call, which Codex's apply_patch requires."""

    name: str
    arguments: dict | str


@dataclass(frozen=True)
class Error:
    """An HTTP error. `fields` are added to the body's error object."""

    status: int
    message: str = "scripted error"
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Failed:
    """Starts a stream and ends it with an error event. The Responses API reports a context overflow this way."""

    code: str
    message: str = "scripted error"
    incomplete: bool = False
    """If true, the Responses API sends `response.incomplete` with `code` as the reason."""


@dataclass(frozen=True)
class Cut:
    """Starts a stream and closes it before the response is complete."""


@dataclass(frozen=True)
class Stall:
    """Starts a stream, sets `reached`, blocks until `release` is set, and then performs the action `then`."""

    then: object = Cut()
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Request:
    api: str
    """Either "responses" (Codex) or "messages" (Claude Code), or the name of a `ProviderApi`."""
    body: dict
    arrival_time: float
    """The value of time.monotonic() when the request was received."""
    prompt: str
    """The latest prompt of the conversation."""
    tool_outputs: list[str]
    """The results of the tool calls since that prompt."""
    conversation: str
    """An ID that all requests of one conversation share."""
    headers: dict = field(default_factory=dict)
    """With lowercase names."""
    path: str = ""

    @property
    def tools(self):
        """The names of the tools that the request offers to the model."""
        if provider := next((provider for provider in PROVIDER_APIS if provider.name == self.api), None):
            return provider.list_tools(self.body)
        namespaces = [tool for item in self.body.get("input", []) for tool in item.get("tools", [])]
        tools = [*self.body.get("tools", []), *(tool for entry in namespaces for tool in entry.get("tools", [entry]))]
        return [tool.get("name") or tool["type"] for tool in tools]

    @property
    def text(self):
        """The request body as JSON text."""
        return json.dumps(self.body, ensure_ascii=False)


@dataclass(frozen=True)
class ProviderApi:
    name: str
    """The value of `Request.api`."""
    path_pattern: str
    """A regular expression for the whole path of a request, without the query."""
    parse_request: Callable
    """Takes the body and the headers. Returns the request's `prompt`, `tool_outputs` and `conversation`."""
    list_tools: Callable
    """Takes the body. Returns the names of the offered tools."""
    generate_events: Callable
    """Takes the request and a list of actions, or [Failed]. Yields each event's data: JSON or a literal string."""
    build_error_body: Callable
    """Takes an `Error`. Returns the JSON body of the response."""


PROVIDER_APIS: list[ProviderApi] = []


def script_each_turn(*actions):
    """Return a script that advances through `actions` with each tool result, and restarts at each prompt."""
    return lambda request: actions[min(len(request.tool_outputs), len(actions) - 1)]


def remove_cache_markers(value):
    """Normalize a request body to the form that a provider's prompt cache compares."""
    if isinstance(value, list):
        parts = [remove_cache_markers(part) for part in value]
        is_plain_text = len(parts) == 1 and isinstance(parts[0], dict) and parts[0].get("type") == "text"
        return parts[0]["text"] if is_plain_text else parts
    if isinstance(value, dict):
        return {key: remove_cache_markers(child) for key, child in value.items() if key != "cache_control"}
    return value


class ModelServer(ThreadingHTTPServer):
    """Serves inside a `with` block. A script can return a list of tool calls, which are sent in one response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: Callable[[Request], object] = script_each_turn(Error(400, "no script was set"))
        self.requests: list[Request] = []
        self.stalls: list[Stall] = []
        self.bytes_per_token = 4
        """Determines the response to a token count request."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for stall in self.stalls:
            stall.release.set()
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        raw_body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        provider = next((provider for provider in PROVIDER_APIS if re.fullmatch(provider.path_pattern, path)), None)
        api = provider.name if provider else path.removeprefix("/v1/")
        if api == "messages/count_tokens":  # Claude Code sends this before it reads a large file
            self._send_headers(200, "application/json", {})
            self.wfile.write(json.dumps({"input_tokens": len(raw_body) // self.server.bytes_per_token}).encode())
            return
        if not provider and api not in ("responses", "messages"):
            self.send_error(404)
            return
        body = json.loads(raw_body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        parse_request = _parse_responses_request if api == "responses" else _parse_messages_request
        fields = provider.parse_request(body, headers) if provider else parse_request(body)
        request = Request(api, body, time.monotonic(), *fields, headers, path)
        self.server.requests.append(request)
        action = self.server.script(request)
        try:
            if isinstance(action, Error):
                self._send_headers(action.status, "application/json", action.headers)
                build_body = provider.build_error_body if provider else _build_error_body
                self.wfile.write(json.dumps(build_body(action)).encode())
            elif provider:
                self._send_provider_stream(provider, request, action)
            else:
                self._send_event_stream(request, action)
        except ConnectionError:
            self.close_connection = True  # the agent was killed before the response was complete

    def _send_headers(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _wait_if_stalled(self, action):
        if isinstance(action, Stall):
            self.server.stalls.append(action)
            action.reached.set()
            action.release.wait()

    def _send_provider_stream(self, provider, request, action):
        self._send_headers(200, "text/event-stream", {})
        self._wait_if_stalled(action)
        if (actions := _get_response_actions(action)) != [Cut()]:
            for event in provider.generate_events(request, actions):
                self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def _send_event_stream(self, request, action):
        self._send_headers(200, "text/event-stream", {})
        events = (_generate_responses_events if request.api == "responses" else _generate_messages_events)(
            request, _get_response_actions(action)
        )
        self._send_event(next(events))
        self._wait_if_stalled(action)
        if isinstance(action, Failed):
            self._send_event(_build_failure_event(request, action))
        elif _get_response_actions(action) != [Cut()]:
            for event in events:
                self._send_event(event)

    def _send_event(self, event):
        self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def _get_response_actions(action):
    action = action.then if isinstance(action, Stall) else action
    return action if isinstance(action, list) else [action]


def _build_error_body(error):
    return {"type": "error", "error": {"type": "api_error", "message": error.message, **error.fields}}


def _build_failure_event(request, failed):
    if request.api == "messages":
        return {"type": "error", "error": {"type": failed.code, "message": failed.message}}
    if failed.incomplete:
        return {"type": "response.incomplete", "response": {"id": "r", "incomplete_details": {"reason": failed.code}}}
    error = {"code": failed.code, "message": failed.message}
    return {"type": "response.failed", "response": {"id": "r", "error": error}}


def _extract_text(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _parse_responses_request(body):
    prompt, outputs = "", []
    for item in body["input"]:
        if item.get("role") == "user":
            prompt, outputs = _extract_text(item["content"]), []
        elif item.get("type", "").endswith("_call_output"):
            outputs.append(_extract_text(item["output"]))
    return prompt, outputs, body["prompt_cache_key"]


def _parse_messages_request(body):
    prompt, outputs = "", []
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                outputs.append(_extract_text(block["content"]))
            elif (
                message["role"] == "user"
                and block["type"] == "text"
                and not block["text"].startswith(_CLAUDE_MESSAGE_PREFIXES)
            ):
                prompt, outputs = block["text"], []
    return prompt, outputs, json.loads(body["metadata"]["user_id"])["session_id"]


def _generate_responses_events(request, actions):
    yield {"type": "response.created", "response": {"id": "r"}}
    for action in actions:
        if isinstance(action, Read):
            action = Run(f"cat -- {shlex.quote(str(action.path))}")
        if isinstance(action, Run) and "exec" in request.tools:
            action = Tool("exec", f"text((await tools.exec_command({json.dumps({'cmd': action.command})})).output)")
        elif isinstance(action, Run):
            action = Tool("exec_command", {"cmd": action.command})
        if isinstance(action, Reply):
            text = action.content if isinstance(action.content, str) else json.dumps(action.content)
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        else:
            item = {"call_id": f"call_{uuid.uuid4().hex}", "name": action.name}
            if isinstance(action.arguments, str):
                item |= {"type": "custom_tool_call", "input": action.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(action.arguments)}
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


def _generate_messages_events(request, actions):
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    yield {"type": "message_start", "message": message | {"model": request.body["model"], "usage": usage}}
    for index, action in enumerate(actions):
        if isinstance(action, Read):
            action = Tool("Read", {"file_path": str(action.path)})
        elif isinstance(action, Run):
            action = Tool("Bash", {"command": action.command})
        elif isinstance(action, Reply) and isinstance(action.content, dict):
            action = Tool("StructuredOutput", action.content)
        if isinstance(action, Reply):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": action.content}
        else:
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": action.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(action.arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(action, Reply) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}
