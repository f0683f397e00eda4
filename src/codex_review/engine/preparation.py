"""Prepares a new review or recheck: its workspace, its settings and its Started event."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codex_review.agents.codex.profiles import describe_missing_profile
from codex_review.agents.registry import get_config_directories, get_private_entries
from codex_review.debate import events as ev
from codex_review.debate.scope import Scope
from codex_review.debate.state import ReviewState
from codex_review.debate.verdict import format_status_counts
from codex_review.engine.chain import find_previous_review, get_chain_key, get_last_finding_numbers
from codex_review.engine.continuation import compare_with_previous, continue_review, list_cited_paths
from codex_review.engine.dismissals import add_remembered_dismissals
from codex_review.engine.options import RecheckOptions, ReviewOptions, SettingsOverrides
from codex_review.engine.review_keys import compute_content_key, compute_options_key
from codex_review.engine.session import Question, Session
from codex_review.engine.settings_resolution import get_inherited_overrides, is_ci_environment, resolve_settings
from codex_review.engine.shard_limit import DEFAULT_MAX_SHARDS
from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.redaction import redact_secrets, sanitize_text
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.workspace.exclude_patterns import find_unmatched_patterns
from codex_review.workspace.manifest import load_manifest
from codex_review.workspace.recheck import choose_recheck_root, describe_missing_work
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.web_search_hints import find_search_reason_in_text
from codex_review.workspace.workspace import Workspace


@dataclass(frozen=True)
class PreparedReview:
    start: ev.Started
    workspace: Workspace
    notices: tuple[str, ...] = ()
    max_shards: int = DEFAULT_MAX_SHARDS
    allows_reuse: bool = False


def prepare_review(
    options: ReviewOptions, scope_request: ScopeRequest, session: Session, review_directory: Path
) -> PreparedReview:
    if options.plan and options.flags.contracts is False:
        raise InvalidInputError("--no-contracts cannot be used in a plan review: its contracts are the updated plan.")
    scope_request = replace(scope_request, exclude=_merge_exclude_patterns(options, scope_request.exclude))
    workspace = _create_workspace(options.task, scope_request, review_directory)
    if options.plan_source and workspace.is_hidden_file(options.plan_source):
        plan_path = options.plan_file or options.plan_source
        raise InvalidInputError(f"{plan_path} looks like a secret file. If it is the plan, add --expose {plan_path}.")
    prepared = _create_prepared_review(options, workspace, session, review_directory, previous_start=None)
    start = prepared.start.model_copy(
        update={"chain_key": get_chain_key(workspace), "content_key": compute_content_key(prepared.start, workspace)}
    )
    lookup = find_previous_review(start, workspace, is_full=options.is_full)
    start = start.model_copy(update={"last_finding_numbers": lookup.last_finding_numbers})
    if previous_state := lookup.previous_state:
        start = continue_review(start, workspace, previous_state, compare_with_previous(workspace, previous_state))
    if not options.is_full:
        start = add_remembered_dismissals(start, workspace)
    notices = tuple(filter(None, (*prepared.notices, lookup.notice)))
    return replace(prepared, start=start, notices=notices, allows_reuse=not options.is_full)


def prepare_recheck(
    options: ReviewOptions, recheck_options: RecheckOptions, session: Session, review_directory: Path
) -> PreparedReview:
    previous_directory = recheck_options.previous_review_directory
    previous_state = _read_final_state(previous_directory)
    previous_start = previous_state.start
    _validate_previous_review(previous_state)
    root = choose_recheck_root(previous_directory, recheck_options.cwd, recheck_options.force_current_checkout)
    exclude = _merge_exclude_patterns(options, load_manifest(previous_directory).exclude_patterns)
    cited_paths = list_cited_paths(previous_state)
    workspace = Workspace.create_for_recheck(
        previous_start.scope, previous_directory, root, review_directory, exclude, cited_paths
    )
    comparison = compare_with_previous(workspace, previous_state)
    if not (comparison.has_changes or previous_state.has_unread_pages):
        raise EmptyScopeError(
            f"Nothing to review: no changes since review {previous_start.id}. "
            f"The previous result still applies to {root}: {format_status_counts(previous_state)}."
        )
    if not recheck_options.force_current_checkout and (
        location := describe_missing_work(previous_start.scope, cited_paths, previous_directory, review_directory)
    ):
        _confirm_current_checkout(session, location)
    options = replace(
        options, task=options.task or previous_start.task, context=options.context or previous_start.context
    )
    prepared = _create_prepared_review(options, workspace, session, review_directory, previous_start)
    is_same_chain = previous_start.scope.branch in (None, workspace.scope.branch)
    start = continue_review(prepared.start, workspace, previous_state, comparison).model_copy(
        update={
            "mode": "recheck",
            "chain_key": previous_start.chain_key if is_same_chain else "",
            "last_finding_numbers": get_last_finding_numbers(previous_state),
        }
    )
    return replace(prepared, start=add_remembered_dismissals(start, workspace))


def reject_demo_review(state: ReviewState, action: str) -> None:
    if state.start.settings.is_demo:
        raise InvalidInputError(
            f"Cannot {action} review {state.start.id}: it is a demo, and its sample project was deleted."
        )


def format_restart_hint(state: ReviewState) -> str:
    """Return the alternative to resuming `state`, as a clause for an error message."""
    previous_id = state.start.previous_review_id if state.start.mode == "recheck" else None
    return f"start a new recheck with `codex-review recheck {previous_id}`" if previous_id else "start a new review"


def _merge_exclude_patterns(options: ReviewOptions, inherited_patterns: Sequence[str]) -> tuple[str, ...]:
    """Return the patterns of all sources, in ascending precedence."""
    return (*(options.config.exclude or ()), *inherited_patterns, *(options.flags.exclude or ()))


def _create_workspace(task: str, scope_request: ScopeRequest, review_directory: Path) -> Workspace:
    """If `task` is a question and the default scope is empty, the scope is the whole current directory."""
    try:
        return Workspace.create_for_review(scope_request, review_directory)
    except EmptyScopeError:
        is_question = task.rstrip().endswith(("?", "？"))
        is_default_scope = replace(scope_request, expose=(), exclude=()) == ScopeRequest(scope_request.cwd)
        if not (is_question and is_default_scope):
            raise
    # A workspace consists of subdirectories. The lock file must stay, or other processes could acquire the lock.
    for path in review_directory.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
    return Workspace.create_for_review(replace(scope_request, paths=(".",), is_question=True), review_directory)


def _create_prepared_review(
    options: ReviewOptions,
    workspace: Workspace,
    session: Session,
    review_directory: Path,
    previous_start: ev.Started | None,
) -> PreparedReview:
    scope = workspace.scope
    _validate_readable_paths(scope, review_directory.parent)
    flags = options.flags
    if flags.web is None and options.config.web is None and session.is_interactive:
        flags = replace(flags, web=_offer_web_search(options.plan, workspace, session))
    if options.plan:
        flags = replace(flags, contracts=True)  # overrides the config file
    inherited_overrides = get_inherited_overrides(previous_start.settings) if previous_start else SettingsOverrides()
    is_trusted = previous_start.is_trusted if previous_start else scope.kind != "pr"
    settings, warnings = resolve_settings(flags, inherited_overrides, options.config, is_trusted=is_trusted)
    if profile_error := describe_missing_profile(settings.codex.profile):
        raise InvalidInputError(" ".join(profile_error))
    if options.plan:
        scope = scope.model_copy(update={"label": _format_plan_label(options.plan_file)})
    start = ev.Started(
        timestamp=time.time(),
        id=review_directory.name,
        mode="plan" if options.plan else "code",
        scope=scope,
        settings=settings,
        task=sanitize_text(options.task.strip()),
        context=sanitize_text(options.context.strip() or workspace.describe_project()),
        plan=sanitize_text(options.plan),
        reading_plan=workspace.reading_plan,
        intent=workspace.input_files.read_intent(),
        is_trusted=is_trusted and settings.run_tests and not is_ci_environment(),
    )
    start = start.model_copy(update={"options_key": compute_options_key(start, workspace)})
    if any(redact_secrets(text) != text for text in (options.task, options.plan)):
        warnings.append("The plan or the task contains a token or private key. The agents receive a placeholder.")
    for pattern in find_unmatched_patterns(
        flags.exclude or (), (*scope.files, *scope.excluded_files, *scope.hidden_files)
    ):
        warnings.append(f"--exclude {pattern!r} matches no file in scope. Patterns are relative to the project's root.")
    max_shards = flags.max_shards or options.config.max_shards or DEFAULT_MAX_SHARDS
    return PreparedReview(start, workspace, tuple(map(sanitize_text, (*workspace.notices, *warnings))), max_shards)


def _format_plan_label(plan_file: str) -> str:
    is_piped = not plan_file or plan_file.startswith(("/dev/stdin", "/dev/fd/"))
    return "plan from standard input" if is_piped else sanitize_text(f"plan {Path(plan_file).name}")


def _validate_readable_paths(scope: Scope, reviews_directory: Path) -> None:
    """Raise InvalidInputError if `scope` gives the agents access to stored reviews or to an agent's credentials."""
    for path in (Path(scope.root, name) for name in (".", *scope.exposed_paths)):
        if reviews_directory.is_relative_to(path) or path.is_relative_to(reviews_directory):
            raise InvalidInputError(
                f"The agents could read {reviews_directory}, where reviews are stored, through {path}. "
                "Set XDG_STATE_HOME to a directory outside that path."
            )
    for name in scope.exposed_paths:
        path = Path(scope.root, name).resolve()
        # OpenCode creates worktrees in its data directory.
        if any(
            path.is_relative_to(entry) and not Path(scope.root).is_relative_to(entry) for entry in get_private_entries()
        ):
            raise InvalidInputError(f"--expose {name} would let the agents read a login or transcripts.")
        if any(directory.is_relative_to(path) for directory in (*get_config_directories(), *get_private_entries())):
            raise InvalidInputError(
                f"--expose {name} would let the agents read a login and transcripts. Specify a path inside it."
            )


def _offer_web_search(plan: str, workspace: Workspace, session: Session) -> bool:
    if workspace.scope.hidden_files:
        return False
    reason = find_search_reason_in_text(plan) if plan else workspace.find_web_search_reason()
    if reason is None:
        return False
    text = f"Let Codex search the web to verify external facts? ({sanitize_text(reason)})"
    return session.ask_question(Question(text, accept_label="Allow search", decline_label="No search"))


def _read_final_state(review_directory: Path) -> ReviewState:
    return read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1]


def validate_finished_code_review(state: ReviewState) -> None:
    review_id = state.start.id
    reject_demo_review(state, "recheck")
    if state.is_plan:
        raise InvalidInputError(
            f"Cannot recheck review {review_id}: it is a plan review. Run `codex-review` to review the implementation."
        )
    if not state.is_finished:
        raise InvalidInputError(
            f"Review {review_id} has not finished. "
            f"Run `codex-review resume {review_id}`, or {format_restart_hint(state)}."
        )


def _validate_previous_review(state: ReviewState) -> None:
    review_id = state.start.id
    validate_finished_code_review(state)
    if not (state.has_findings_to_recheck or state.has_unread_pages):
        raise EmptyScopeError(f"Review {review_id} has no agreed finding to recheck.")


def _confirm_current_checkout(session: Session, change_location: str) -> None:
    """Raise InvalidInputError unless the user accepts a checkout that appears to lack the reviewed change."""
    warning = (
        f"The reviewed work seems to be {change_location}. In a checkout without it, every finding would look fixed."
    )
    question = Question(f"{warning} Recheck this checkout anyway?", accept_label="Recheck here", decline_label="Exit")
    if not session.ask_question(question):
        raise InvalidInputError(
            f"{warning} Switch to it, or add --here to recheck this checkout, for example after a squash or a rebase."
        )
