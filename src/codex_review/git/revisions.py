"""Resolves the revisions that the user names, and the default branch, to commits."""

import re
import shlex
from typing import NamedTuple

from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.git.command import Git
from codex_review.git.status import WorktreeStatus
from codex_review.text import replace_control_characters

_PRIMARY_BRANCH_NAMES = ("main", "master", "trunk")
_DEFAULT_BRANCH_NAMES = (*_PRIMARY_BRANCH_NAMES, "develop", "default")
_PREFERRED_REMOTES = ("upstream", "origin")


class CommitRange(NamedTuple):
    label: str
    base: str | None
    """None is the empty tree."""
    head: str


def resolve_commit_range(git: Git, revision: str) -> CommitRange:
    """Resolve one commit against its first parent, or what a range adds. `A..B` and `A...B` are equivalent."""
    if match := re.fullmatch(r"(.*?)\.{2,3}(.*)", revision):
        start, head = (_require_commit(git, endpoint or "HEAD") for endpoint in match.groups())
        return CommitRange(f"commits {revision}", find_merge_base(git, revision, [head], [start]), head)
    head = _require_commit(git, revision)
    # Read the commit object, because a shallow clone reports its oldest commit as a root commit.
    parent = re.match(r"tree \w+\nparent (\w+)", git.get_output("cat-file", "commit", head))
    if parent and not git.resolve_commit(parent[1]):
        raise InvalidInputError(f"The parent of {head[:8]} is not in this shallow clone. Run `git fetch --deepen=1`.")
    return CommitRange(f"commit {head[:8]}", parent[1] if parent else None, head)


def resolve_branch_range(git: Git, status: WorktreeStatus, base: str | None) -> CommitRange:
    """Resolve HEAD against its merge base with `base`, or with the default branch if `base` is None."""
    name, tips = _find_default_branch(git, status.branch) if base is None else (base, _find_base_tips(git, base))
    if not status.head:
        raise InvalidInputError(replace_control_characters(f"This branch has no commit yet to compare with {name}."))
    label = f"{status.branch or status.head[:8]} vs {name}"
    return CommitRange(label, find_merge_base(git, label, [status.head, *list_merge_heads(git)], tips), status.head)


def list_merge_heads(git: Git) -> list[str]:
    """Return the commits that an unfinished merge brings in."""
    path = git.cwd / git.get_output("rev-parse", "--git-path", "MERGE_HEAD")
    return path.read_text().split() if path.is_file() else []


def find_merge_base(git: Git, label: str, heads: list[str], tips: list[str]) -> str:
    """Return the newest commit that any of `heads` shares with any of `tips`."""
    if bases := [base for head in heads if (base := git.try_get_output("merge-base", head, *tips))]:
        return git.get_output("merge-base", "--independent", *bases).split()[0] if bases[1:] else bases[0]
    raise InvalidInputError(
        replace_control_characters(
            f"{label}: the two sides share no commit. In a shallow clone, run `git fetch --unshallow`."
        )
    )


def _require_commit(git: Git, revision: str) -> str:
    if commit := git.resolve_commit(revision):
        return commit
    message = f"No commit, branch or tag is called '{revision}'."
    if (remotes := _list_remotes(git)) and re.fullmatch(r"\w[\w./-]*", revision):
        remote = next((remote for remote in remotes if revision.startswith(f"{remote}/")), remotes[0])
        message += (
            f" If it is a remote branch, run `{_format_fetch(git, remote, revision.removeprefix(f'{remote}/'))}`."
        )
    raise InvalidInputError(replace_control_characters(message))


def _find_base_tips(git: Git, base: str) -> list[str]:
    """Return `base` and the remote-tracking branches of that name, because the local branch can be behind them."""
    remote_refs = [f"refs/remotes/{remote}/{base}" for remote in _list_remotes(git) if base != "HEAD"]
    existing_refs = git.get_output("for-each-ref", "--format=%(refname)", "refs/remotes").split("\n")
    tips = [ref for ref in remote_refs if ref in existing_refs]
    return tips if tips and not git.resolve_commit(base) else [_require_commit(git, base), *tips]


def _list_remotes(git: Git) -> list[str]:
    remotes = git.get_output("remote").split()
    return [remote for remote in _PREFERRED_REMOTES if remote in remotes] or remotes


def _format_fetch(git: Git, remote: str, branch: str) -> str:
    is_shallow = git.get_output("rev-parse", "--is-shallow-repository") == "true"
    refspec = f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
    return shlex.join(["git", "fetch", *["--unshallow"] * is_shallow, remote, refspec])


def _find_default_branch(git: Git, current_branch: str | None) -> tuple[str, list[str]]:
    """Return its name and its local and remote-tracking refs, because any of them can be behind."""
    output = git.get_output("for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    targets = dict(line.split(" ") for line in output.split("\n") if line)
    remotes = _list_remotes(git)
    refs_by_name: dict[str, list[str]] = {}
    declared_names = []
    for prefix in (*(f"refs/remotes/{remote}/" for remote in remotes), "refs/heads/"):
        for ref, target in targets.items():
            if ref == f"{prefix}HEAD":
                declared_names.append(target.removeprefix(prefix))
            elif ref.startswith(prefix):
                refs_by_name.setdefault(ref.removeprefix(prefix), []).append(ref)
    if remotes and len(refs_by_name) <= 1 and refs_by_name.keys().isdisjoint(_PRIMARY_BRANCH_NAMES):
        _require_complete_clone(git, remotes[0], has_remote_head=bool(declared_names))
    name = next((name for name in (*declared_names, *_DEFAULT_BRANCH_NAMES) if name in refs_by_name), None)
    name = name or _find_initial_branch(git, list(refs_by_name), current_branch)
    tips = [ref for ref in refs_by_name.get(name, []) if ref != f"refs/heads/{current_branch}"]
    if not tips:
        raise EmptyScopeError(
            f"Nothing to review: no uncommitted changes on {replace_control_characters(name)}. Try --commit HEAD."
        )
    return (tips[0].removeprefix("refs/remotes/") if name == current_branch else name), tips


def _require_complete_clone(git: Git, remote: str, has_remote_head: bool) -> None:
    """Raise InvalidInputError for a single-branch or CI clone, where the only branch need not be the default branch."""
    if not (has_remote_head and "*" in (git.try_get_output("config", "--get-all", f"remote.{remote}.fetch") or "")):
        raise InvalidInputError(
            replace_control_characters(
                f"This clone has no base branch to compare with. Run `{_format_fetch(git, remote, '*')}`, "
            )
            + "or use --base HEAD to review only uncommitted work."
        )


def _find_initial_branch(git: Git, names: list[str], current_branch: str | None) -> str:
    """Return the branch on which the repository began."""
    reflog = git.try_get_output("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--") or ""
    previous_names = [name for name in re.findall(r"(?m)^checkout: moving from (\S+)", reflog) if name in names]
    other_names = [name for name in names if name != current_branch]
    if previous_names:
        return str(previous_names[-1])
    if len(other_names) > 1:
        raise InvalidInputError(
            "Cannot determine the default branch. Use --base REF, or --base HEAD for uncommitted work."
        )
    return other_names[0] if other_names else current_branch or "HEAD"
