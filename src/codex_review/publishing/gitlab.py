"""The Forge protocol for GitLab's REST API, through `glab`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from codex_review.forges import ForgeName
from codex_review.git.command import Git
from codex_review.git.forge_cli import ForgeCli, ForgeError
from codex_review.publishing.forge import ChangedFile, InlineComment, PostedComment, Request
from codex_review.publishing.throttle import WriteThrottle
from codex_review.text import replace_control_characters

MAX_NOTES_PER_MINUTE = 55
"""GitLab.com allows 60 new notes a minute."""
_DIFF_PAGE_SIZE = 30
_MERGE_REQUESTS_ENDPOINT = "projects/:fullpath/merge_requests"
_STATES: dict[str, Literal["open", "merged"]] = {"opened": "open", "merged": "merged"}
_QUICK_ACTION_PATTERN = re.compile(r"^(?=/\w+(?!\S))", re.MULTILINE)


class GitLabForge:
    """Draft notes are not used, because publishing them would also publish the user's own drafts."""

    name: ForgeName = "gitlab"

    def __init__(self, root: Path) -> None:
        self._cli = ForgeCli("gitlab", root)
        self._diff_refs: dict[Request, Any] = {}
        self._throttle = WriteThrottle(MAX_NOTES_PER_MINUTE)

    def find_request(self, number_or_branch: int | str) -> Request | None:
        with _translate_parse_errors():
            number = number_or_branch if isinstance(number_or_branch, int) else self._find_number(number_or_branch)
            if number is None:
                return None
            label = f"merge request !{number}"
            data = self._cli.call_api(f"read {label}", "GET", f"{_MERGE_REQUESTS_ENDPOINT}/{number}")
            diff_refs = data["diff_refs"] or {}
            if not diff_refs.get("head_sha"):
                raise ForgeError(f"GitLab has no diff for {label} yet. If it is new, try again shortly.")
            url = replace_control_characters(data["web_url"])
            request = Request(number, label, url, _STATES.get(data["state"], "closed"), diff_refs["head_sha"])
            self._diff_refs[request] = {key: diff_refs[key] for key in ("base_sha", "start_sha", "head_sha")}
            return request

    def list_files(self, request: Request) -> list[ChangedFile]:
        operation = f"read the diff of {request.label}"
        diffs = self._cli.list_items(operation, _get_endpoint(request, "diffs"), _DIFF_PAGE_SIZE)
        with _translate_parse_errors():
            return [
                ChangedFile(diff["new_path"], diff["old_path"], diff["diff"] if diff["diff"].startswith("@@") else "")
                for diff in diffs
            ]

    def list_own_comments(self, request: Request) -> list[PostedComment]:
        user = self._cli.call_api("identify the GitLab user", "GET", "user")
        discussions = self._cli.list_items(f"read the notes of {request.label}", _get_endpoint(request, "discussions"))
        comments = []
        with _translate_parse_errors():
            for discussion in discussions:
                for note in discussion["notes"][:1]:
                    if note["author"]["id"] == user["id"] and not note["system"]:
                        is_inline = note["type"] == "DiffNote"
                        comment_id = str(discussion["id"] if is_inline else note["id"])
                        comments.append(PostedComment(comment_id, note["body"], is_inline, bool(note.get("resolved"))))
        return comments

    def post_comments(self, request: Request, comments: Sequence[InlineComment]) -> None:
        for comment in comments:
            line = comment.last_line
            line_numbers = {"old_line": line.old_number, "new_line": line.new_number}
            position = {
                "position_type": "text",
                **self._diff_refs[request],
                "old_path": comment.file.old_path,
                "new_path": comment.file.path,
                **{key: number for key, number in line_numbers.items() if number is not None},
            }
            location = replace_control_characters(f"{comment.file.path}:{line.new_number or line.old_number}")
            self._create_note(f"comment on {location}", _get_endpoint(request, "discussions"), comment.body, position)

    def create_summary(self, request: Request, body: str) -> None:
        self._create_note(f"post the summary to {request.label}", _get_endpoint(request, "notes"), body)

    def update_summary(self, request: Request, comment_id: str, body: str) -> None:
        endpoint = _get_endpoint(request, f"notes/{comment_id}")
        payload = {"body": disable_quick_actions(body)}
        self._cli.call_api(f"update the summary of {request.label}", "PUT", endpoint, payload)

    def resolve_thread(self, request: Request, thread_id: str) -> None:
        endpoint = _get_endpoint(request, f"discussions/{thread_id}")
        self._cli.call_api(f"resolve a thread of {request.label}", "PUT", endpoint, {"resolved": True})

    def _find_number(self, branch: str) -> int | None:
        """Forks can have branches of the same name, so a request at the commit of the local `branch` has priority."""
        endpoint = f"{_MERGE_REQUESTS_ENDPOINT}?source_branch={quote(branch, safe='', errors='surrogateescape')}"
        candidates = self._cli.list_items(f"find the merge request of {replace_control_characters(branch)}", endpoint)
        commit = Git(self._cli.cwd).resolve_commit(f"refs/heads/{branch}")
        ranks = [(data["state"] == "opened", data["sha"] == commit, int(data["iid"])) for data in candidates]
        return max(ranks)[-1] if ranks else None

    def _create_note(self, operation: str, endpoint: str, body: str, position: object = None) -> None:
        payload = {"body": disable_quick_actions(body), **({"position": position} if position else {})}
        try:
            with self._throttle.reserve_write():
                self._cli.call_api(operation, "POST", endpoint, payload)
        except ForgeError as error:
            if error.http_status == 400 and "line_code" in str(error):
                raise ForgeError(f"Cannot {operation}: GitLab reports a line outside the diff.") from error
            raise


def disable_quick_actions(body: str) -> str:
    """Indent each line that GitLab could execute, such as `/merge`, by one space.

    This includes code blocks, so that it does not depend on how GitLab matches fences. Carriage returns are removed
    first, as GitLab does. GitLab also strips a note, so a command on the first line gets an empty HTML comment.
    """
    body = _QUICK_ACTION_PATTERN.sub(" ", body.replace("\r", ""))
    return f"<!-- -->\n{body}" if _QUICK_ACTION_PATTERN.match(body.lstrip()) else body


def _get_endpoint(request: Request, resource: str) -> str:
    return f"{_MERGE_REQUESTS_ENDPOINT}/{request.number}/{resource}"


@contextmanager
def _translate_parse_errors() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ForgeError(f"Cannot parse GitLab's response: {type(error).__name__}.") from error
