"""A mock of a self-hosted GitLab's API for the real `glab`, with merge request 7. A local repository has its commits.

It enforces GitLab's limits: positions only on lines of a hunk, 1,000,000 characters a note, 100 items a page and 60 new
notes a minute. It executes quick actions, and has no endpoint for draft notes.
"""

import json
import re
import shutil
from urllib.parse import parse_qsl, quote

from support.forge_server import TOKEN, USER, ApiError, Comment, ForgeServer

GLAB_EXECUTABLE = shutil.which("glab")
HOST = "git.localhost"
_LINE_CODE_MESSAGE = '400 Bad request - Note {:line_code=>["can\'t be blank", "must be a valid line code"]}'


class GitLabServer(ForgeServer):
    """`quick_actions` lists the commands that the notes have executed. `other_requests` are of the same branch name."""

    name, executable, token_variable = "gitlab", GLAB_EXECUTABLE, "GITLAB_TOKEN"

    def __init__(self, repo, project_path="acme/shop"):
        super().__init__(repo)
        self.project_path, self.quick_actions, self.other_requests = project_path, [], []
        self.has_diff, self._note_times = True, []

    def connect_clone(self, clone, environment):
        """Make `glab` in `environment` use this mock. The remote "origin" of `clone` stays the local `repo`."""
        environment.install_program("glab", GLAB_EXECUTABLE)
        environment.env["GITLAB_TOKEN"] = TOKEN
        host_config = {"api_host": f"127.0.0.1:{self.port}", "api_protocol": "http"}
        # A request for the default host gets a 404 from this mock, so `glab` must select the host by the remote.
        hosts = {HOST: host_config, "gitlab.com": {**host_config, "subfolder": "default-host"}}
        config = {"check_update": False, "telemetry": False, "hosts": hosts}
        environment.write_file(".config/glab-cli/config.yml", json.dumps(config)).chmod(0o600)
        clone.git("config", "remote.origin.pushurl", f"http://{HOST}/{self.project_path}.git")

    def handle_request(self, method, url, headers, body):
        if headers.get("Private-Token") != TOKEN:
            raise ApiError(401, "401 Unauthorized")
        path = url.path.removeprefix("/api/v4/")
        path = path.removeprefix(f"projects/{quote(self.project_path, safe='')}/merge_requests")
        if method == "GET":
            return self._read_resource(path, dict(parse_qsl(url.query)))
        if headers.get("Content-Type") != "application/json":
            raise ApiError(415, "The provided content-type is not supported.")
        return self.run_write(lambda: self._apply_write(method, path.split("/")[1:], body))

    def _read_resource(self, path, parameters):
        match path:
            case "user":
                return {"id": USER}
            case "/7":
                return self._describe_request()
            case "":
                requests = [*self.other_requests, {**self._describe_request(), "diff_refs": None}]
                items = requests if parameters["source_branch"] == self.head_branch else []
            case "/7/diffs":
                items = [{"old_path": old, "new_path": new, "diff": patch} for old, new, patch in self.list_patches()]
            case "/7/discussions":
                items = list(map(_describe_discussion, self.comments + self.threads))
            case _:
                raise ApiError(404, "404 Not found")
        page_size = min(int(parameters.get("per_page", 20)), 100)
        return items[(int(parameters.get("page", 1)) - 1) * page_size :][:page_size]

    def _apply_write(self, method, path_segments, body):
        match method, *path_segments:
            case "POST", "7", "notes":
                self._check_rate_limit()
                self.comments.append(Comment(str(len(self.comments)), self._process_body(body["body"])))
            case "POST", "7", "discussions":
                self._check_rate_limit()
                location = self._check_position(body["position"])
                text = self._process_body(body["body"])
                self.threads.append(Comment(f"{len(self.threads):040x}", text, location=location))
            case "PUT", "7", "notes", note_id:
                _find_comment(self.comments, note_id).body = self._process_body(body["body"])
            case "PUT", "7", "discussions", discussion_id:
                _find_comment(self.threads, discussion_id).is_resolved = body["resolved"]
            case _:
                raise ApiError(404, "404 Not found")

    def _check_rate_limit(self):
        self._note_times.append(self.get_time())
        if sum(self.get_time() - note_time < 60 for note_time in self._note_times) > 60:
            raise ApiError(429, {"error": "This endpoint has been requested too many times. Try again later."})

    def _check_position(self, position):
        """Return the paths and line numbers of `position`."""
        expected_fields = {"position_type": "text", **self._get_diff_refs()}
        location = {name: value for name, value in position.items() if name not in expected_fields}
        valid_locations = (
            {"old_path": old_path, "new_path": new_path, **line_numbers}
            for old_path, new_path, patch in self.list_patches()
            for line_numbers in _list_line_numbers(patch)
        )
        if position != location | expected_fields or location not in valid_locations:
            raise ApiError(400, _LINE_CODE_MESSAGE)
        return location

    def _process_body(self, text):
        """Execute and remove each line that starts with a slash command outside a code fence."""
        if not 0 < len(text) <= 1_000_000:
            raise ApiError(400, "400 Bad request - Note must have 1 to 1000000 characters")
        lines, fence = [], None
        for line in text.replace("\r", "").strip().split("\n"):
            if not fence and re.match(r"/\w+(\s|$)", line):
                self.quick_actions.append(line)
                continue
            lines.append(line)
            if fence:
                fence = None if re.fullmatch(f" {{0,3}}{fence}+ *", line) else fence
            elif match := re.match(r" {0,3}(`{3,}(?!.*`)|~{3,})", line):
                fence = match[1]
        return "\n".join(lines)

    def _get_diff_refs(self):
        """The diff of a merged request stays that against the target branch before the merge."""
        start_commit = self.repo.git("rev-parse", "main^" if self.state == "MERGED" else "main")
        head_commit = self.get_head_commit()
        base_commit = self.repo.git("merge-base", start_commit, head_commit)
        return {"base_sha": base_commit, "start_sha": start_commit, "head_sha": head_commit}

    def _describe_request(self):
        return {
            "iid": 7,
            "web_url": f"http://{HOST}/{self.project_path}/-/merge_requests/7",
            "references": {"full": f"{self.project_path}!7"},
            "state": "opened" if self.state == "OPEN" else self.state.lower(),
            "title": self.title,
            "description": self.description or None,
            "target_branch": "main",
            "source_branch": self.head_branch,
            "sha": self.get_head_commit(),
            "diff_refs": self._get_diff_refs() if self.has_diff else None,
        }


def _list_line_numbers(patch):
    """An added line has only `new_line`, a removed line only `old_line`, and an unchanged line both."""
    numbers = {}
    for line in patch.split("\n"):
        if match := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            numbers = {"old_line": int(match[1]), "new_line": int(match[2])}
        elif names := {"-": ["old_line"], "+": ["new_line"], " ": ["old_line", "new_line"]}.get(line[:1]):
            yield {name: numbers[name] for name in names}
            numbers |= {name: numbers[name] + 1 for name in names}


def _find_comment(comments, comment_id):
    if comment := next((comment for comment in comments if comment.id == comment_id), None):
        return comment
    raise ApiError(404, "404 Not found")


def _describe_discussion(comment):
    note = {"body": comment.body, "author": {"id": comment.author}, "system": False}
    if comment.location:
        return {"id": comment.id, "notes": [{**note, "id": -1, "type": "DiffNote", "resolved": comment.is_resolved}]}
    return {"id": f"discussion-{comment.id}", "notes": [{**note, "id": comment.id, "type": None}]}
