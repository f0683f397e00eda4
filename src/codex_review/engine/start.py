"""Starts a new review, or renders its dry run."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from codex_review.agents.registry import get_display_name
from codex_review.debate import events as ev
from codex_review.debate.reading_plan import ReadingPlan
from codex_review.debate.reducer import create_initial_state
from codex_review.debate.scope import Scope
from codex_review.debate.settings import Settings
from codex_review.debate.shards import get_due_shards
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side
from codex_review.engine.agent_pool import AgentFactory, AgentPool, create_cli_agent
from codex_review.engine.blind_prompt import build_blind_prompt
from codex_review.engine.debug_log import enable_debug_log
from codex_review.engine.dismissals import synchronize_dismissals
from codex_review.engine.evaluator import EvaluatorFactory, SandboxEvaluator
from codex_review.engine.loop import ReviewLoop
from codex_review.engine.preparation import PreparedReview
from codex_review.engine.reading_assignment import create_reading_assignment
from codex_review.engine.recorder import Recorder, ReportRenderer
from codex_review.engine.reuse import copy_result, find_reusable_review, publish_locked_review, reuse_review
from codex_review.engine.session import Session
from codex_review.engine.shard_limit import confirm_shard_count, describe_exceeded_limit
from codex_review.errors import translate_storage_errors
from codex_review.storage import review_store
from codex_review.storage.journal import open_journal_writer, replace_journal
from codex_review.text import format_count, format_truncated_list
from codex_review.workspace.workspace import Workspace

ReviewPreparer = Callable[[Session, Path], PreparedReview]
"""Prepares a review in the given review directory."""


def start_review(
    session: Session,
    prepare: ReviewPreparer,
    render_report: ReportRenderer,
    reviews_directory: Path,
    agent_factory: AgentFactory = create_cli_agent,
    evaluator_factory: EvaluatorFactory = SandboxEvaluator,
) -> None:
    """Run a new review, or reuse a stored one. The new directory is deleted unless the first event is recorded."""

    def run_loop(recorder: Recorder, workspace: Workspace) -> None:
        directory, settings = recorder.review_directory, recorder.state.start.settings
        agent_pool = AgentPool(workspace, settings, directory, agent_factory)
        ReviewLoop(recorder, agent_pool, partial(evaluator_factory, workspace, directory, settings)).run_until_stopped()

    session.report_status("Reading the files to review")
    review_directory = review_store.create_review_directory(reviews_directory)
    with ExitStack() as resources, ExitStack() as new_resources, ExitStack() as rollback:
        new_resources.enter_context(review_store.lock_review(review_directory))
        new_resources.enter_context(enable_debug_log(review_directory))
        rollback.callback(shutil.rmtree, review_directory, ignore_errors=True)
        with translate_storage_errors(f"prepare the review in {review_directory}"):
            prepared = prepare(session, review_directory)
        if session.stop_event.is_set():
            return
        stored_directory = find_reusable_review(prepared.start) if prepared.allows_reuse else None
        journal_path = review_directory / review_store.JOURNAL_FILE_NAME
        if stored_directory and (state_history := copy_result(stored_directory, prepared.start)):
            offset = replace_journal(journal_path, state_history)
            journal = new_resources.enter_context(open_journal_writer(journal_path, offset))
            rollback.pop_all()
            recorder = Recorder(session, review_directory, journal, state_history[-1], render_report)
            session.resumed_state_count = len(state_history) - 1
            recorder.publish_history(state_history)
            if session.is_interactive:
                run_loop(recorder, prepared.workspace)
            return
        if stored_directory:
            try:
                if stored_recorder := reuse_review(session, prepared.start, stored_directory, render_report, resources):
                    rollback.close()
                    new_resources.close()
                    if session.is_interactive:
                        resources.enter_context(enable_debug_log(stored_directory))
                        with translate_storage_errors(f"prepare the review in {stored_directory}"):
                            workspace = Workspace.open_stored(stored_recorder.state.start.scope, stored_directory)
                        run_loop(stored_recorder, workspace)
                    return
            except review_store.ReviewLockedError:
                if session.is_interactive:
                    raise
                if publish_locked_review(session, prepared.start, stored_directory):
                    return
        confirm_shard_count(session, prepared.start.reading_plan, prepared.max_shards)
        if session.stop_event.is_set():
            return
        synchronize_dismissals(prepared.start, prepared.workspace)
        journal = new_resources.enter_context(open_journal_writer(journal_path))
        state = create_initial_state(prepared.start)
        journal.append_event(state, None)
        rollback.pop_all()
        recorder = Recorder(session, review_directory, journal, state, render_report)
        recorder.publish_history([state])
        for notice in prepared.notices:
            recorder.record_event(ev.Notice(text=notice))
        run_loop(recorder, prepared.workspace)


def render_dry_run(session: Session, prepare: ReviewPreparer) -> str:
    """Return the scope, settings and initial prompts of a review, without storing it or starting an agent."""
    with tempfile.TemporaryDirectory(prefix="codex-review-") as temporary_directory:
        prepared = prepare(session, review_store.create_review_directory(Path(temporary_directory).resolve()))
        state = create_initial_state(prepared.start)
        lines = _describe_scope(prepared.start.scope)
        if prepared.allows_reuse and (stored_directory := find_reusable_review(prepared.start)):
            lines.append(f"Review {stored_directory.name} would be reused, with no model call. --full reviews again.")
            return "\n".join(lines) + "\n"
        lines += _describe_reading_plan(prepared.start.reading_plan or ReadingPlan(), prepared.max_shards)
        lines += [_describe_agent(prepared.start.settings, side) for side in SIDES]
        lines += [f"Note: {notice}" for notice in prepared.notices]
        if instructions := prepared.workspace.collect_instructions():
            lines += ["", "──── Instruction files, for Local only ────", "", instructions]
        for side in state.pending_blind_sides:
            prompt = build_blind_prompt(
                create_reading_assignment(state, side, get_due_shards(state, side)[0]), prepared.workspace
            )
            lines += ["", f"──── First prompt to {DISPLAY_NAMES[side]} ────", "", prompt]
        return "\n".join(lines) + "\n"


def _describe_scope(scope: Scope) -> list[str]:
    lines = [f"Scope: {scope.label}", f"Root: {scope.root}"]
    lines += [f"{name}: {commit}" for name, commit in (("Base", scope.base), ("Head", scope.head)) if commit]
    paths_by_title = {
        "Files": scope.files,
        "Hidden": scope.hidden_files,
        "Exposed": scope.exposed_paths,
        "Left out": [f"{path} ({reason})" for path, reason in scope.excluded_files.items()],
    }
    for title, paths in paths_by_title.items():
        lines += [f"{title}: {len(paths) or 'none'}", *("  " + path.replace("\n", "↵") for path in paths)]
    return lines


def _describe_reading_plan(plan: ReadingPlan, max_shards: int) -> list[str]:
    optional_files = [f"  {path} ({reason})" for path, reason in plan.optional_files.items()]
    lines = [f"Not required reading: {len(optional_files) or 'none'}", *optional_files]
    if plan.inherited_files:
        lines += [f"Already read: {len(plan.inherited_files)}", *(f"  {path}" for path in plan.inherited_files)]
    lines.append(
        f"Pages: {len(plan.pages)}, in {format_count(plan.shard_count, 'shard')}" if plan.pages else "Pages: none"
    )
    lines += [
        f"  shard {page.shard + 1}, page {page.number}: {format_truncated_list(page.files)}" for page in plan.pages
    ]
    if description := describe_exceeded_limit(plan, max_shards):
        lines.append(f"Note: {description} The app would ask for confirmation, and a headless run would exit 2.")
    return [line.replace("\n", "↵") for line in lines]


def _describe_agent(settings: Settings, side: Side) -> str:
    agent_settings = settings.get_agent_settings(side)
    overrides = agent_settings.model_dump(exclude={"program"}, exclude_defaults=True)
    details = [get_display_name(agent_settings.program), *(f"{name} {value}" for name, value in overrides.items())]
    return f"{DISPLAY_NAMES[side]}: {', '.join(details)}"
