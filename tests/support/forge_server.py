"""The HTTP server and the state that the mocks of GitHub and GitLab share."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "made-up-token"
USER = "reviewer"
DISCONNECT_BEFORE, DISCONNECT_AFTER = "disconnect before applying", "disconnect after applying"


class ApiError(Exception):
    def __init__(self, status, message, **fields):
        self.status, self.body = status, {"message": message, **fields}


@dataclass
class Comment:
    id: str
    body: str
    author: str = USER
    location: dict = field(default_factory=dict)
    """The paths and lines of an inline comment, as in the API request."""
    is_resolved: bool = False


class ForgeServer:
    """Request 7 proposes the branch "feature" of `repo` for "main".

    `failures` maps the index of a write request to an ApiError, DISCONNECT_BEFORE or DISCONNECT_AFTER.
    A subclass defines `handle_request`, which returns the JSON response, or None to close the connection without one.
    """

    def __init__(self, repo):
        self.repo, self.state, self.head_branch = repo, "OPEN", "feature"
        self.title, self.description = "Add refunds", ""
        self.comments, self.threads = [], []
        self.failures, self.write_times, self.paths_without_patch = {}, [], set()
        self.get_time = time.monotonic
        self._http_server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http_server.mock = self
        self.port = self._http_server.server_port

    def __enter__(self):
        threading.Thread(target=self._http_server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http_server.shutdown()
        self._http_server.server_close()

    def get_head_commit(self):
        return self.repo.git("rev-parse", "feature")

    def run_write(self, apply_write):
        """Call `apply_write`, subject to `failures`, and return the response."""
        failure = self.failures.get(len(self.write_times))
        self.write_times.append(self.get_time())
        if isinstance(failure, ApiError):
            raise failure
        if failure != DISCONNECT_BEFORE:
            apply_write()
        return None if failure else {"data": {}}

    def list_patches(self, commit="feature"):
        """Yield the old path, the new path and the hunks of each changed file."""
        fields = iter(self.repo.git("diff", "-M", "--name-status", "-z", f"main...{commit}").split("\0")[:-1])
        sections = re.split("^diff --git ", self.repo.git("diff", "-M", f"main...{commit}"), flags=re.MULTILINE)
        for status, section in zip(fields, sections[1:], strict=True):
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            has_patch = "\n@@" in section and path not in self.paths_without_patch
            yield old_path, path, section[section.index("\n@@") + 1 :] if has_patch else ""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            arguments = (self.command, urlsplit(self.path), self.headers, json.loads(self._read_body() or "null"))
            status, response = 200, self.server.mock.handle_request(*arguments)
        except ApiError as error:
            status, response = error.status, error.body
        if response is not None:
            content = json.dumps(response).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body
