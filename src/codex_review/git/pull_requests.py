"""Resolves a GitHub pull request or a GitLab merge request to a commit range, using `gh` or `glab`."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from codex_review.errors import InvalidInputError
from codex_review.forges import ForgeName
from codex_review.git.command import Git, GitError
from codex_review.git.forge_cli import ForgeCli, get_environment_overrides
from codex_review.git.object_store import ObjectStore
from codex_review.git.revisions import CommitRange, find_merge_base

JSON_FIELDS = "url,title,body,baseRefName,headRefName,headRefOid,mergeCommit,commits"


@dataclass(frozen=True)
class _PullRequest:
    repository_url: str
    """The web URL of the base repository, which also has the commits of a request from a fork."""
    repository_path: str
    """Such as "owner/name" or "group/subgroup/name"."""
    base_branch: str
    head_branch: str
    head_commit: str
    title: str | None
    body: str | None
    head_source: str
    """`head_source` and `base_source` are the refs or commit IDs to fetch."""
    base_source: str
    merge_base: str | None = None
    """GitLab reports the merge base. For GitHub it is computed from `commits` and `has_merge_commit`."""
    commits: frozenset[str] = frozenset()
    has_merge_commit: bool = False


def resolve_pull_request(git: Git, store: ObjectStore, forge: ForgeName, number: int) -> tuple[CommitRange, str]:
    """Return the range of request `number`, and its unsanitized title and description.

    Commits that the repository lacks are fetched into `store`.
    """
    cli = ForgeCli(forge, git.cwd)
    name = f"{cli.terms.request_noun} {number}"
    try:
        request = _query_github(cli, number) if forge == "github" else _query_gitlab(cli, number)
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInputError(f"Cannot parse the output of {cli.terms.program} for {name}.") from error
    label = f"{cli.terms.request_prefix}{number}, {request.head_branch} vs {request.base_branch}"
    description = "\n\n".join(filter(None, (request.title, request.body))).strip()
    if merge_base := _find_local_merge_base(git, request):
        return CommitRange(label, merge_base, request.head_commit), description
    try:
        _fetch_commits(git, store.path, cli, request)
    except GitError as error:
        raise InvalidInputError(f"Could not fetch {name}. {error}") from error
    head_commit = store.git.get_output("rev-parse", "refs/pull/head")
    # A merge commit contains the pull request, so the base is its first parent.
    base_revision = "refs/pull/base^" if request.has_merge_commit else "refs/pull/base"
    merge_base = request.merge_base or find_merge_base(store.git, label, [head_commit], [base_revision])
    return CommitRange(label, merge_base, head_commit), description


def _query_github(cli: ForgeCli, number: int) -> _PullRequest:
    data = cli.run_command(f"read pull request {number}", "pr", "view", str(number), "--json", JSON_FIELDS)
    repository_url = data["url"].rpartition("/pull/")[0]
    return _PullRequest(
        repository_url=repository_url,
        repository_path="/".join(repository_url.split("/")[-2:]),
        base_branch=data["baseRefName"],
        head_branch=data["headRefName"],
        head_commit=data["headRefOid"],
        title=data.get("title"),
        body=data.get("body"),
        head_source=f"refs/pull/{number}/head",
        base_source=data["mergeCommit"]["oid"] if data["mergeCommit"] else f"refs/heads/{data['baseRefName']}",
        commits=frozenset(commit["oid"] for commit in data["commits"]),
        has_merge_commit=bool(data["mergeCommit"]),
    )


def _query_gitlab(cli: ForgeCli, number: int) -> _PullRequest:
    """Commits are fetched by ID, because GitLab deletes the ref of a merge request 14 days after it is closed."""
    data = cli.call_api(f"read merge request {number}", "GET", f"projects/:fullpath/merge_requests/{number}")
    diff_refs = data["diff_refs"] or {}
    if not (diff_refs.get("base_sha") and diff_refs.get("head_sha")):
        raise InvalidInputError(f"GitLab has no diff for merge request {number} yet. If it is new, try again shortly.")
    return _PullRequest(
        repository_url=data["web_url"].rpartition("/-/merge_requests/")[0],
        repository_path=data["references"]["full"].rpartition("!")[0],
        base_branch=data["target_branch"],
        head_branch=data["source_branch"],
        head_commit=diff_refs["head_sha"],
        title=data.get("title"),
        body=data.get("description"),
        head_source=diff_refs["head_sha"],
        base_source=diff_refs["base_sha"],
        merge_base=diff_refs["base_sha"],
    )


def _find_local_merge_base(git: Git, request: _PullRequest) -> str | None:
    """Return the merge base if the repository has it and the head commit.

    A local ref of the base branch can be stale, so it applies only if base..head is exactly `request.commits`.
    """
    head_commit, base_branch = request.head_commit, request.base_branch
    if not git.resolve_commit(head_commit):
        return None
    if request.merge_base:
        return git.resolve_commit(request.merge_base)
    ref_patterns = (f"refs/remotes/*/{base_branch}", f"refs/heads/{base_branch}")
    for base_commit in git.get_output("for-each-ref", "--format=%(objectname)", *ref_patterns).split():
        if set(git.get_output("rev-list", f"{base_commit}..{head_commit}").split()) == request.commits:
            return git.try_get_output("merge-base", base_commit, head_commit)
    return None


def _fetch_commits(git: Git, store_path: Path, cli: ForgeCli, request: _PullRequest) -> None:
    """Create refs/pull/head and refs/pull/base in the repository at `store_path`."""
    # Unlike other commands in the store, a fetch needs the user's git configuration: credentials, proxy, insteadOf.
    environment = {"GIT_DIR": str(store_path), "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    credential_helper = f"credential.helper=!{shlex.quote(cli.find_executable())} auth git-credential"
    fetch_git = Git(store_path.parent, get_environment_overrides() | environment, (credential_helper,))
    refspecs = (f"+{request.head_source}:refs/pull/head", f"+{request.base_source}:refs/pull/base")
    options = ("--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--no-write-fetch-head")
    fetch_git.run_process("fetch", *options, "--", _select_fetch_url(git, request), *refspecs)


def _select_fetch_url(git: Git, request: _PullRequest) -> str:
    """Prefer a configured remote, because the user's credentials already work with it.

    A remote on another host is a mirror or an SSH alias, so it applies only if none has the request's host.
    """
    path_pattern = re.compile(rf"[:/]{re.escape(request.repository_path)}(\.git)?/?$", re.IGNORECASE)
    remote_urls = (git.get_output("ls-remote", "--get-url", "--", name) for name in git.get_output("remote").split())
    host = urlsplit(request.repository_url).hostname or ""
    return max(filter(path_pattern.search, remote_urls), key=lambda url: host in url, default=request.repository_url)
