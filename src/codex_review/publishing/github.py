"""The GitHub API calls of publishing, made through the user's `gh`."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from codex_review.git.command import Git
from codex_review.git.forge_cli import ForgeCli, ForgeError
from codex_review.publishing.forge import ChangedFile, DiffLine, ForgeName, InlineComment, PostedComment, Request
from codex_review.publishing.throttle import WriteThrottle

COMMENTS_PER_REVIEW = 50
MAX_WRITES_PER_MINUTE = 70
"""GitHub allows 80 content-creating requests a minute."""

_REQUEST_FIELDS = "number,url,state,headRefOid"
_REVIEW_BODY = "Findings of codex-review. Its summary comment has the verdict."
# viewerDidAuthor also works with a GitHub Actions token, which cannot read /user.
_CONNECTION_FIELDS = {
    "comments": "id body viewerDidAuthor",
    "reviewThreads": "id isResolved comments(first: 1) { nodes { body viewerDidAuthor } }",
}
_CONNECTION_QUERY = """query ListComments($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    %s(first: 100, after: $cursor) { nodes { %s } pageInfo { hasNextPage endCursor } }
  } }
}"""
_UPDATE_MUTATION = """mutation UpdateComment($id: ID!, $body: String!) {
  updateIssueComment(input: {id: $id, body: $body}) { clientMutationId }
}"""
_RESOLVE_MUTATION = """mutation ResolveThread($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { clientMutationId }
}"""


class GitHubForge:
    name: ForgeName = "github"

    def __init__(self, root: Path) -> None:
        self._root = root
        self._throttle = WriteThrottle(MAX_WRITES_PER_MINUTE)

    def find_request(self, number_or_branch: int | str) -> Request | None:
        cli = ForgeCli("github", self._root)
        if isinstance(number_or_branch, int):
            arguments = ("pr", "view", str(number_or_branch), "--json", _REQUEST_FIELDS)
            return _parse_request(cli.run_command(f"read pull request {number_or_branch}", *arguments))
        # `gh pr view` would parse a branch named "7" as a number.
        arguments = ("pr", "list", f"--head={number_or_branch}", "--state=all", f"--json={_REQUEST_FIELDS}")
        requests = map(_parse_request, cli.run_command("find the branch's pull request", *arguments))
        # Branches of different forks can have the same name.
        tip = Git(self._root).resolve_commit(f"refs/heads/{number_or_branch}")
        return min(requests, key=lambda request: (request.state != "open", request.head_commit != tip), default=None)

    def list_files(self, request: Request) -> list[ChangedFile]:
        endpoint = _format_endpoint(request, f"pulls/{request.number}/files")
        return [
            ChangedFile(item["filename"], item.get("previous_filename") or item["filename"], item.get("patch") or "")
            for item in self._create_cli(request).list_items(f"list the files of {request.label}", endpoint)
        ]

    def list_own_comments(self, request: Request) -> list[PostedComment]:
        comments = [
            PostedComment(node["id"], node["body"], is_inline=False)
            for node in self._list_nodes(request, "comments")
            if node["viewerDidAuthor"]
        ]
        return comments + [
            PostedComment(thread["id"], node["body"], is_inline=True, is_resolved=thread["isResolved"])
            for thread in self._list_nodes(request, "reviewThreads")
            for node in thread["comments"]["nodes"]
            if node["viewerDidAuthor"]
        ]

    def post_comments(self, request: Request, comments: Sequence[InlineComment]) -> None:
        """A review is one request for the rate limits, and one notification."""
        operation = f"comment on {request.label}"
        for batch in batched(comments, COMMENTS_PER_REVIEW, strict=False):
            review = {
                "commit_id": request.head_commit,
                "event": "COMMENT",
                "body": _REVIEW_BODY,
                "comments": [_encode_comment(comment) for comment in batch],
            }
            try:
                self._send_write(
                    request, operation, _format_endpoint(request, f"pulls/{request.number}/reviews"), review
                )
            except ForgeError as error:
                if error.http_status == 422 and "could not be resolved" in str(error):
                    raise ForgeError(f"Cannot {operation}: GitHub reports a line outside the diff.") from error
                raise

    def create_summary(self, request: Request, body: str) -> None:
        endpoint = _format_endpoint(request, f"issues/{request.number}/comments")
        self._send_write(request, f"post the summary to {request.label}", endpoint, {"body": body})

    def update_summary(self, request: Request, comment_id: str, body: str) -> None:
        mutation = {"query": _UPDATE_MUTATION, "variables": {"id": comment_id, "body": body}}
        self._send_write(request, f"update the summary of {request.label}", "graphql", mutation)

    def resolve_thread(self, request: Request, thread_id: str) -> None:
        mutation = {"query": _RESOLVE_MUTATION, "variables": {"id": thread_id}}
        self._send_write(request, f"resolve a thread of {request.label}", "graphql", mutation)

    def _create_cli(self, request: Request) -> ForgeCli:
        return ForgeCli("github", self._root, urlsplit(request.url).hostname)

    def _send_write(self, request: Request, operation: str, endpoint: str, body: object) -> None:
        with self._throttle.reserve_write():
            self._create_cli(request).call_api(operation, "POST", endpoint, body)

    def _list_nodes(self, request: Request, connection_name: str) -> Iterator[Any]:
        owner, name = _parse_repository(request)
        query = _CONNECTION_QUERY % (connection_name, _CONNECTION_FIELDS[connection_name])
        variables = {"owner": owner, "name": name, "number": request.number, "cursor": None}
        while True:
            response = self._create_cli(request).call_api(
                f"list the comments of {request.label}", "POST", "graphql", {"query": query, "variables": variables}
            )
            connection = response["data"]["repository"]["pullRequest"][connection_name]
            yield from connection["nodes"]
            if not connection["pageInfo"]["hasNextPage"]:
                return
            variables["cursor"] = connection["pageInfo"]["endCursor"]


def _parse_request(data: Any) -> Request:
    number = data["number"]
    return Request(number, f"pull request #{number}", data["url"], data["state"].lower(), data["headRefOid"])


def _parse_repository(request: Request) -> list[str]:
    """Return the owner and the name of the base repository."""
    return urlsplit(request.url).path.split("/")[1:3]


def _format_endpoint(request: Request, path: str) -> str:
    return "/".join(["repos", *_parse_repository(request), path])


def _encode_comment(comment: InlineComment) -> dict[str, object]:
    fields = {"path": comment.file.path, "body": comment.body} | _encode_line(comment.last_line)
    return fields if comment.first_line == comment.last_line else fields | _encode_line(comment.first_line, "start_")


def _encode_line(line: DiffLine, prefix: str = "") -> dict[str, object]:
    return {
        f"{prefix}line": line.new_number or line.old_number,
        f"{prefix}side": "RIGHT" if line.new_number else "LEFT",
    }
