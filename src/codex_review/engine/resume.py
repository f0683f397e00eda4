"""Resumes a stored review."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from codex_review.agents.orphan_processes import compute_process_tag, kill_orphan_processes
from codex_review.debate import events as ev
from codex_review.debate.decisions import create_ruling_for_side
from codex_review.debate.reducer import apply_event
from codex_review.debate.retry_time import get_reset_timestamp
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES
from codex_review.engine.agent_pool import AgentFactory, AgentPool, create_cli_agent
from codex_review.engine.debug_log import enable_debug_log
from codex_review.engine.evaluator import EvaluatorFactory, SandboxEvaluator
from codex_review.engine.loop import ReviewLoop
from codex_review.engine.options import ResumeOptions
from codex_review.engine.preparation import format_restart_hint, reject_demo_review
from codex_review.engine.recorder import Recorder, ReportRenderer
from codex_review.engine.reviewer_selection import resolve_changed_agents
from codex_review.engine.session import Question, Session
from codex_review.engine.user_input import create_finding_event, prepare_decision
from codex_review.errors import InvalidInputError, translate_storage_errors
from codex_review.redaction import sanitize_text
from codex_review.storage import review_store
from codex_review.storage.journal import JournalReader, open_journal_writer, replace_journal
from codex_review.text import format_truncated_list
from codex_review.workspace.workspace import Workspace


def resume_review(
    session: Session,
    review_directory: Path,
    options: ResumeOptions,
    render_report: ReportRenderer,
    agent_factory: AgentFactory = create_cli_agent,
    evaluator_factory: EvaluatorFactory = SandboxEvaluator,
) -> None:
    session.report_status("Opening the review")
    with review_store.lock_review(review_directory), enable_debug_log(review_directory):
        kill_orphan_processes(compute_process_tag(review_directory))
        reader = JournalReader(review_directory / review_store.JOURNAL_FILE_NAME)
        state_history = reader.read_new_states()
        state = state_history[-1]
        reject_demo_review(state, "resume")
        with translate_storage_errors(f"prepare the review in {review_directory}"):
            workspace = Workspace.open_stored(state.start.scope, review_directory)
        try:
            if options.should_wait:
                _validate_wait(state, options)
            decisions = _create_decisions(state, options, session.is_interactive and session.kind != "show", workspace)
            needs_confirmation = decisions and not options.plan_verdict and not options.despite_changes
            if needs_confirmation and not _confirm_modified_files(session, state, workspace.list_modified_files()):
                return
            offset = reader.offset
            if reader.is_format1:
                # One atomic write, so that a crash cannot leave a format 2 journal with a format 1 conversation.
                state_history = discard_conversations(state_history)
                offset = replace_journal(reader.path, state_history)
            with open_journal_writer(reader.path, offset) as journal:
                recorder = Recorder(session, review_directory, journal, state_history[-1], render_report)
                session.resumed_state_count = len(state_history)
                recorder.publish_history(state_history)
                notices = [ev.Notice(text=notice) for notice in workspace.notices]
                for event in notices if options.should_wait else (*decisions, *notices):
                    recorder.record_event(event)
                agent_pool = AgentPool(workspace, recorder.state.start.settings, review_directory, agent_factory)
                create_evaluator = partial(
                    evaluator_factory, workspace, review_directory, recorder.state.start.settings
                )
                loop = ReviewLoop(recorder, agent_pool, create_evaluator)
                if options.should_wait:
                    loop.schedule_retry(ev.Resumed(idle_timeout=options.idle_timeout))
                loop.run_until_stopped()
        finally:
            workspace.remove_snapshot()


def discard_conversations(state_history: list[ReviewState]) -> list[ReviewState]:
    """Return `state_history` with a ConversationLost event for each side that has a conversation.

    A conversation of format 1, or of a copied review, refers to paths that the agents cannot read.
    """
    states, last_state = list(state_history), state_history[-1]
    for side, agent_state in last_state.agent_states.items():
        if agent_state.conversation:
            # With the last event's timestamp, the time since a crash is not added to the elapsed time.
            states.append(apply_event(states[-1], ev.ConversationLost(side=side, timestamp=last_state.event.timestamp)))
    return states


def _validate_wait(state: ReviewState, options: ResumeOptions) -> None:
    if replace(options, despite_changes=False, idle_timeout=None) != ResumeOptions(should_wait=True):
        raise InvalidInputError(
            "Cannot combine --wait with a decision or a reviewer change: it only retries the turn that failed."
        )
    if state.is_finished or not state.failures:
        raise InvalidInputError(f"Cannot wait: review {state.start.id} has no failed turn. Resume it without --wait.")
    if get_reset_timestamp(state) is None:
        causes = " ".join(failure.cause for failure in state.failures.values())
        raise InvalidInputError(f"Cannot wait: the failure has no reset time. {causes} Resume without --wait.")


def _create_decisions(
    state: ReviewState, options: ResumeOptions, is_interactive: bool, workspace: Workspace
) -> list[ev.Decision]:
    """Convert `options` to decisions. All are validated before any is recorded, so an invalid --rule has no effect."""
    decisions: list[ev.Decision] = []

    def add_decision(decision: ev.Decision) -> None:
        nonlocal state
        state = apply_event(state, decision)
        decisions.append(decision)

    note = None if options.note is None else sanitize_text(options.note)
    has_contributions = bool(options.findings or options.questions)
    has_finished_with_unread_pages = state.is_finished and state.has_unread_pages
    agents = resolve_changed_agents(state.start.settings, options.agent_overrides)
    if agents and options.plan_verdict:
        raise InvalidInputError("Cannot change a reviewer together with --approve or --reject, which start no turn.")
    was_finished = state.is_finished
    if not was_finished:
        add_decision(ev.Resumed(idle_timeout=options.idle_timeout, agents=agents))
    elif options.idle_timeout and not has_finished_with_unread_pages:
        add_decision(ev.Resumed(idle_timeout=options.idle_timeout))
    if options.plan_verdict:
        if options.rules or options.more_rounds or has_contributions:
            raise InvalidInputError(
                "Cannot approve or reject a plan together with --rule, --more-rounds, --finding or --ask, "
                "which may change it. Resolve the open items first."
            )
        add_decision(ev.PlanDecided(verdict=options.plan_verdict, text=note or ""))
        return decisions
    should_reopen = (
        options.rules or options.more_rounds or (is_interactive and not (options.contracts or has_contributions))
    )
    if state.is_decision_allowed("reopened") and should_reopen:
        add_decision(ev.Reopened())
    if has_finished_with_unread_pages:  # after Reopened, which requires a finished review
        add_decision(ev.Resumed(idle_timeout=options.idle_timeout))
    _reject_conflicting_rules(state, options.rules)
    # All rulings are created from the same state, because one ruling can change the meaning of the next.
    for ruling in [_create_ruling(state, item_id, choice) for item_id, choice in options.rules]:
        add_decision(ruling)
    if options.more_rounds:
        add_decision(ev.Continued())
    for finding in options.findings:
        add_decision(prepare_decision(create_finding_event(finding, workspace.root), workspace))
    if note is not None:
        is_change_request = state.is_decision_allowed("plan_decided")
        add_decision(ev.PlanDecided(verdict="changes", text=note) if is_change_request else ev.Noted(text=note))
    for question in options.questions:
        asked = ev.Asked(id=question.finding_id, text=question.text, sides=question.sides)
        add_decision(prepare_decision(asked, workspace))
    if options.contracts and not state.start.settings.contracts:
        add_decision(ev.Resumed(enable_contracts=True))  # last, because only a finished review can be reopened
    if agents and was_finished:
        if state.is_finished:
            raise InvalidInputError(
                f"Cannot change a reviewer: review {state.start.id} is finished. "
                "Add a decision that continues it, such as --more-rounds or --note, or start a new review."
            )
        add_decision(ev.Resumed(agents=agents))
    return decisions


def _reject_conflicting_rules(state: ReviewState, rules: Iterable[tuple[str, str]]) -> None:
    item_ids = [state.resolve_alias(item_id) for item_id, _ in dict.fromkeys(rules)]
    for item_id in item_ids:
        if item_ids.count(item_id) > 1:
            raise InvalidInputError(f"--rule specifies {item_id} more than once.")


def _create_ruling(state: ReviewState, item_id: str, choice: str) -> ev.Decision:
    """Return a ruling on the finding `item_id` if it is open or unresolved, else on its contract."""
    if choice in ("dismiss", "fixed"):
        return ev.Ruled(id=item_id, severity=None, is_fixed=choice == "fixed")
    side = SIDES[SIDES.index(choice)]
    finding = state.get_finding(item_id)
    if finding and finding.status in ("open", "unresolved", "dismissed"):
        return create_ruling_for_side(finding, side)
    if finding and finding.id not in state.contracts:
        raise InvalidInputError(f"Cannot rule for {side} on {item_id}: it is {finding.status} and has no contract.")
    if not finding and item_id not in state.contracts:
        raise InvalidInputError(f"This review has no finding or contract {item_id}.")
    return ev.ContractRuled(id=item_id, choice=side)


def _confirm_modified_files(session: Session, state: ReviewState, modified_files: list[str]) -> bool:
    """Return True to resume, or False if the session was stopped. Raises InvalidInputError if the user declines."""
    if not modified_files:
        return True
    warning = f"These files have changed since they were reviewed: {format_truncated_list(modified_files)}."
    is_takeover = session.kind == "show"
    if session.ask_question(Question(f"{warning} Resume anyway?", "Resume", "Cancel" if is_takeover else "Exit")):
        return True
    if session.stop_event.is_set():
        return False
    if is_takeover:
        raise InvalidInputError(warning)
    raise InvalidInputError(f"{warning} Add --despite-changes to resume anyway, or {format_restart_hint(state)}.")
