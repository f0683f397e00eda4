"""A mock of GitHub's API for the real `gh`, with pull request 7 of acme/shop. A local repository has its commits.

It enforces GitHub's limits: comments only on lines of a hunk, 65,536 characters a body, 100 items a page and 80 writes
a minute. `gh` sends requests for github.localhost over plain HTTP, here through HTTP_PROXY.
"""

import re
import shutil
from urllib.parse import parse_qs

from support.forge_server import TOKEN, USER, ApiError, Comment, ForgeServer

GH_EXECUTABLE = shutil.which("gh")
REPOSITORY_URL = "http://github.localhost/acme/shop"


class GitHubServer(ForgeServer):
    name, executable, token_variable = "github", GH_EXECUTABLE, "GH_TOKEN"

    def __init__(self, repo):
        super().__init__(repo)
        self.reviews = []
        self.env = {
            "GH_HOST": "github.localhost",
            "GH_TOKEN": TOKEN,
            "HTTP_PROXY": f"http://127.0.0.1:{self.port}",
            "NO_PROXY": "127.0.0.1",
        }

    def connect_clone(self, clone, environment):
        """Make `gh` in `environment` use this mock. The remote "origin" of `clone` stays the local `repo`."""
        environment.install_program("gh", GH_EXECUTABLE)
        environment.env |= self.env
        # `gh` selects the repository by the push URL if the fetch URL is a local path.
        clone.git("config", "remote.origin.pushurl", f"{REPOSITORY_URL}.git")

    def handle_request(self, method, url, headers, body):
        if headers.get("Authorization") != f"token {TOKEN}":
            raise ApiError(401, "Bad credentials")
        path = url.path.removeprefix("/repos/acme/shop")
        if method == "GET" and path == "/pulls/7/files":
            parameters = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
            page_size = min(parameters.get("per_page", 30), 100)
            return self._list_files()[(parameters.get("page", 1) - 1) * page_size :][:page_size]
        if method != "POST":
            raise ApiError(404, "Not Found")
        if path == "/graphql" and not body["query"].startswith("mutation"):
            return self._run_query(body["query"], body.get("variables") or {})
        return self.run_write(lambda: self._apply_write(path, body))

    def _apply_write(self, path, body):
        if sum(self.get_time() - write_time < 60 for write_time in self.write_times) > 80:
            raise ApiError(403, "You have exceeded a secondary rate limit")
        if path == "/pulls/7/reviews":
            self._create_review(body)
        elif path == "/issues/7/comments":
            self.comments.append(Comment(f"IC_{len(self.comments)}", _check_body(body["body"])))
        elif path != "/graphql":
            raise ApiError(404, "Not Found")
        elif "updateIssueComment" in body["query"]:
            _find_node(self.comments, body["variables"]["id"]).body = _check_body(body["variables"]["body"])
        elif "resolveReviewThread" in body["query"]:
            _find_node(self.threads, body["variables"]["id"]).is_resolved = True
        else:
            raise ApiError(400, "Unknown mutation")

    def _create_review(self, review):
        patches = {file["filename"]: file.get("patch", "") for file in self._list_files(review["commit_id"])}
        for comment in review["comments"]:
            _check_body(comment["body"])
            if not _is_in_one_hunk(comment, patches.get(comment["path"], "")):
                raise ApiError(422, "Unprocessable Entity", errors=["Line could not be resolved"])
        _check_body(review["body"])
        self.reviews.append(review)
        for comment in review["comments"]:
            location = {name: value for name, value in comment.items() if name != "body"}
            self.threads.append(Comment(f"PRRT_{len(self.threads)}", comment["body"], location=location))

    def _run_query(self, query, variables):
        if "pullRequests(" in query:
            nodes = [self._describe_request()] if variables["headBranch"] == self.head_branch else []
            connection = {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {"hasNextPage": False}}
            return {"data": {"repository": {"pullRequests": connection}}}
        number = variables.get("number") or variables.get("pr_number")
        if number != 7:
            error = {"type": "NOT_FOUND", "message": f"Could not resolve to a PullRequest with the number of {number}."}
            return {"data": {"repository": {"pullRequest": None}}, "errors": [error]}
        if "reviewThreads(" in query:
            nodes = [
                {"id": item.id, "isResolved": item.is_resolved, "comments": {"nodes": [_describe_comment(item)]}}
                for item in self.threads
            ]
            request = {"reviewThreads": _get_page(nodes, variables)}
        elif "comments(" in query:
            request = {"comments": _get_page(list(map(_describe_comment, self.comments)), variables)}
        else:
            request = self._describe_request()
        return {"data": {"repository": {"pullRequest": request}}}

    def _describe_request(self):
        merge_commit = self.repo.git("rev-parse", "main") if self.state == "MERGED" else None
        commits = self.repo.git("rev-list", f"{'main^' if merge_commit else 'main'}..feature").split()
        self.repo.git("update-ref", "refs/pull/7/head", "feature")
        return {
            "number": 7,
            "url": f"{REPOSITORY_URL}/pull/7",
            "state": self.state,
            "title": self.title,
            "body": self.description,
            "baseRefName": "main",
            "headRefName": self.head_branch,
            "headRefOid": self.get_head_commit(),
            "mergeCommit": merge_commit and {"oid": merge_commit},
            "commits": {"nodes": [{"commit": {"oid": commit}} for commit in commits]},
        }

    def _list_files(self, commit="feature"):
        files = [
            {"filename": path}
            | ({"previous_filename": old_path} if old_path != path else {})
            | ({"patch": patch.removesuffix("\n")} if patch else {})
            for old_path, path, patch in self.list_patches(commit)
        ]
        return files[:3000]


def _check_body(text):
    if not 0 < len(text) <= 65_536:
        raise ApiError(422, "Validation Failed", errors=["Body must have 1 to 65536 characters"])
    return text


def _is_in_one_hunk(comment, patch):
    sign = "-" if comment["side"] == "LEFT" else r"\+"
    first_number, last_number = comment.get("start_line", comment["line"]), comment["line"]
    if "start_line" in comment and (first_number >= last_number or comment["start_side"] != comment["side"]):
        return False
    ranges = re.findall(rf"^@@[^@]* {sign}(\d+)(?:,(\d+))? ", patch, re.MULTILINE)
    return any(int(start) <= first_number and last_number < int(start) + int(count or 1) for start, count in ranges)


def _find_node(comments, node_id):
    return next(comment for comment in comments if comment.id == node_id)


def _describe_comment(comment):
    return {"id": comment.id, "body": comment.body, "viewerDidAuthor": comment.author == USER}


def _get_page(nodes, variables):
    start = int(variables["cursor"] or 0)
    page_info = {"hasNextPage": start + 100 < len(nodes), "endCursor": str(start + 100)}
    return {"nodes": nodes[start : start + 100], "pageInfo": page_info}
