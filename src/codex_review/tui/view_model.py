"""The input of every pane: one review state, plus the session and display state."""

__lazy_modules__ = ["codex_review.report.evidence"]

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.types import LOCAL, USER, Side
from codex_review.engine.session import SessionKind
from codex_review.report.evidence import get_running_test_ids

if TYPE_CHECKING:  # @dataclass would resolve a lazy import
    from codex_review.debate.contracts import Contract
    from codex_review.debate.findings import Finding
    from codex_review.debate.state import ReviewState


@dataclass(frozen=True, eq=False)
class ViewModel:
    session_kind: SessionKind
    state: ReviewState | None = None
    status: str = ""
    """The progress message that is displayed while `state` is None."""
    is_latest: bool = True
    """False if playback is at an earlier state than the session's latest."""
    is_running: bool = False
    """True if a process is running the review."""
    is_paused: bool = False
    """True if playback is paused. This is unrelated to ReviewPhase.PAUSED, which indicates a deadlock."""
    hidden_finding_count: int | None = None
    """The number of findings that hide_pre_analysis() removed from `state`, or None if it was not applied."""
    filter_text: str = ""
    retry_timestamp: float | None = None
    """When the failed turns are retried, or None if no retry is scheduled."""

    @property
    def is_playback(self) -> bool:
        return self.session_kind in ("demo", "replay")

    @property
    def is_pre_analysis_hidden(self) -> bool:
        return self.hidden_finding_count is not None

    @property
    def has_project(self) -> bool:
        """Whether resume, implement and recheck are possible. A demo's project is temporary, and a replay has none."""
        return not self.is_playback and self.state is not None and not self.state.start.settings.is_demo

    @property
    def read_only_reason(self) -> str:
        """The message that explains why rulings and notes are disabled, or an empty string if they are enabled."""
        if self.session_kind == "show":
            if not self.has_project:
                return "This view is read-only."
            remedy = "use the process that runs the review" if self.is_running else "press w on the main screen"
            return f"This view is read-only. For rulings and notes, {remedy}."
        if self.session_kind == "replay":
            return "This is a replay. Rulings and notes are disabled."
        if self.state is None:
            return "The review has not started yet."
        return "" if self.is_latest else "Playback is at an earlier event. Press > to go to the latest event."

    @property
    def is_publishable(self) -> bool:
        state = self.state
        return bool(state and state.phase is ReviewPhase.FINISHED and not state.is_plan and self.has_project)

    @property
    def can_have_request(self) -> bool:
        """True for a publishable review of a branch or a request. Only the forge knows whether a branch has one."""
        return bool(self.state and self.is_publishable and self.state.start.scope.kind in ("branch", "pr", "recheck"))

    @property
    def is_halted(self) -> bool:
        """Whether the review is unfinished and no process is running it."""
        if self.state is None or self.state.phase is ReviewPhase.FINISHED:
            return False
        if self.session_kind == "replay":
            return self.state.is_stopped or self.is_latest
        return self.state.is_stopped or (self.session_kind == "show" and not self.is_running)

    @property
    def active_sides(self) -> tuple[Side, ...]:
        return self.state.active_sides if self.state and not self.is_halted else ()

    @property
    def running_test_ids(self) -> tuple[str, ...]:
        """The IDs of the findings whose tests are running."""
        return get_running_test_ids(self.state) if self.state and not self.is_halted else ()

    @property
    def is_clock_running(self) -> bool:
        """Whether a turn is in progress in real time, so that the displayed durations advance."""
        return bool(self.active_sides) and self.is_latest and self.session_kind != "replay" and not self.is_paused

    def get_finding_and_contract(self, item_id: str | None) -> tuple[Finding | None, Contract | None]:
        """Look up `item_id`, resolving aliases. A plan step has a contract but no finding."""
        if self.state is None or item_id is None:
            return None, None
        return self.state.get_finding(item_id), self.state.contracts.get(self.state.resolve_alias(item_id))


def is_first_round(state: ReviewState) -> bool:
    """Round 1 ends with the first non-blind turn, or when the review pauses or finishes without one."""
    has_non_blind_turn = any(entry.speaker != USER and not entry.is_blind for entry in state.log)
    return state.round == 1 and not has_non_blind_turn and state.phase not in (ReviewPhase.PAUSED, ReviewPhase.FINISHED)


def hide_pre_analysis(state: ReviewState) -> tuple[ReviewState, int]:
    """Return `state` without the local agent's blind review, and the number of findings that were removed.

    The data is removed from the state, so that no pane has to check whether it may display it.
    """
    findings = {
        finding_id: _remove_local_positions(finding) if finding.is_inherited else finding
        for finding_id, finding in state.findings.items()
        if finding.is_inherited or LOCAL not in finding.raised_by
    }
    log = tuple(
        replace(entry, message="(masked until round 1 ends)", changes=(), questions=())
        if entry.speaker == LOCAL
        else entry
        for entry in state.log
    )
    return replace(state, findings=findings, log=log), len(state.findings) - len(findings)


def _remove_local_positions(finding: Finding) -> Finding:
    return replace(
        finding,
        positions={side: position for side, position in finding.positions.items() if side != LOCAL},
        position_history=tuple(position for position in finding.position_history if position.side != LOCAL),
        debate_status="open",
        turn_sides=(LOCAL,),
    )
