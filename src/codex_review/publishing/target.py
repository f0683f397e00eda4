"""Finds the request of a review, and checks that the review may be posted to it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from codex_review.debate.scope import Scope
from codex_review.debate.state import ReviewState
from codex_review.errors import InvalidInputError
from codex_review.forges import FORGE_TERMS, ForgeName
from codex_review.git.command import Git
from codex_review.git.forge_cli import ForgeError
from codex_review.git.object_store import ABSENT_MODE, FileChange, ObjectStore
from codex_review.git.pull_requests import resolve_pull_request
from codex_review.publishing.forge import Forge, Request, RequestReference
from codex_review.publishing.github import GitHubForge
from codex_review.publishing.gitlab import GitLabForge
from codex_review.text import format_truncated_list, replace_control_characters
from codex_review.workspace.manifest import ReviewManifest

_FORGE_CLASSES: dict[ForgeName, Callable[[Path], Forge]] = {"github": GitHubForge, "gitlab": GitLabForge}
_REQUEST_REMEDY = "Name the request with --pr N or --mr N."


def check_review(state: ReviewState) -> None:
    name = f"Review {state.start.id}"
    if state.start.settings.is_demo:
        raise InvalidInputError(f"{name} is a demo, which has no pull request or merge request.")
    if state.is_plan:
        raise InvalidInputError(f"{name} is a plan review. Only a code review can be published.")
    if not state.is_finished:
        raise InvalidInputError(f"{name} has no verdict. Finish it with `codex-review resume {state.start.id}`.")
    if state.start.scope.exposed_paths:
        raise InvalidInputError(
            f"{name} was run with --expose, so any of its texts may quote a hidden file. Review without --expose."
        )


def find_target(scope: Scope, root: Path, reference: RequestReference | None) -> tuple[Forge, Request]:
    """Return the request of `reference`, else of `scope`, else of the reviewed or the checked-out branch."""
    git = Git(root)
    if not git.find_common_directory():
        raise InvalidInputError(f"The reviewed directory {scope.root} does not exist or is not a git repository.")
    if not reference and scope.pull_request_number:
        reference = RequestReference(scope.forge or "github", scope.pull_request_number)
    if reference:
        forge = _FORGE_CLASSES[reference.forge_name](root)
        request = forge.find_request(reference.number)
        assert request  # None is only for a branch
        return forge, request
    branches = dict.fromkeys(filter(None, (scope.branch, git.get_output("branch", "--show-current"))))
    if not branches:
        raise InvalidInputError(f"HEAD is detached, so no branch identifies the request. {_REQUEST_REMEDY}")
    failures = []
    for forge_name in _list_remote_forges(git):
        forge = _FORGE_CLASSES[forge_name](root)
        try:
            if request := next(filter(None, map(forge.find_request, branches)), None):
                return forge, request
            failures.append(f"The branch {' or '.join(branches)} has no {FORGE_TERMS[forge_name].request_noun}.")
        except ForgeError as error:
            failures.append(str(error))
    raise InvalidInputError(replace_control_characters(" ".join([*failures, _REQUEST_REMEDY])))


def check_request_is_open(request: Request) -> None:
    if request.state != "open":
        raise InvalidInputError(f"Cannot publish to {request.label}: it is {request.state}.")


def check_content(scope: Scope, manifest: ReviewManifest, store: ObjectStore, forge: Forge, request: Request) -> None:
    """Raise InvalidInputError unless the head of `request` has the reviewed files, whatever its commit ID."""
    if request.head_commit == manifest.reviewed_commit:
        return
    # An untracked file that the review omitted, such as its own redirected report, does not affect the verdict.
    omitted_paths = {*scope.excluded_files, *scope.hidden_files}
    paths = [
        replace_control_characters(change.path)
        for change in _list_changes_from_head(manifest, store, forge, request)
        if change.old.mode != ABSENT_MODE or change.path not in omitted_paths
    ]
    if not paths:
        return
    cause = (
        "the review includes uncommitted work. Commit and push it"
        if request.head_commit == (scope.head or scope.base)
        else "the head has moved, or the reviewed work is not pushed. Push it, or review the head"
    )
    raise InvalidInputError(
        f"The head of {request.label} ({request.head_commit[:7]}) differs from the reviewed content in "
        f"{format_truncated_list(paths, 5)}: {cause}."
    )


def _list_remote_forges(git: Git) -> list[ForgeName]:
    """Return the forges that the host name of a remote contains. If there is none, a self-hosted one may be either."""
    urls = [line.partition("\t")[2] for line in git.get_output("remote", "--verbose").splitlines()]
    hosts = " ".join(url.split("://")[-1].replace(":", "/").split("/")[0] for url in urls).lower()
    return [name for name in _FORGE_CLASSES if name in hosts] or list(_FORGE_CLASSES)


def _list_changes_from_head(
    manifest: ReviewManifest, store: ObjectStore, forge: Forge, request: Request
) -> list[FileChange]:
    """A head that the repository lacks is fetched into a temporary store."""
    git = Git(Path(manifest.root))
    with tempfile.TemporaryDirectory() as directory:
        temporary_store = ObjectStore(Path(directory))
        object_format = git.get_output("rev-parse", "--show-object-format")
        temporary_store.create_repository(git.find_common_directory(), object_format)
        temporary_store.add_alternate(store.path.resolve() / "objects")
        if not temporary_store.git.resolve_commit(request.head_commit):
            resolve_pull_request(git, temporary_store, forge.name, request.number)
        return temporary_store.list_changes(request.head_commit, manifest.reviewed_commit)
