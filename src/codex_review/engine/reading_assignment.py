"""The pages that one blind turn must read, and the states from which its prompt is built and its reply is validated."""

from dataclasses import dataclass, replace

from codex_review.debate.coverage import get_unread_pages
from codex_review.debate.events import Replied
from codex_review.debate.reducer import create_initial_state
from codex_review.debate.reply import ReportedFinding
from codex_review.debate.shard_reducer import answers_inherited_findings
from codex_review.debate.state import ReviewState
from codex_review.debate.types import Side, get_id_sort_key
from codex_review.debate.validation import get_last_finding_number


@dataclass(frozen=True)
class ReadingAssignment:
    side: Side
    page_numbers: tuple[int, ...]
    """The unread pages of the shard. Empty if the review has no pages."""
    is_partial: bool
    """True if other conversations read some of the review's pages."""
    answers_inherited_findings: bool
    earlier_result: Replied | None
    """The merged replies of the shard, if this turn is a follow-up."""
    validation_state: ReviewState
    """A state in the blind phase. It lacks `kept_findings`, so that a reply may list them again."""

    @property
    def kept_findings(self) -> tuple[ReportedFinding, ...]:
        return self.earlier_result.reply.findings if self.earlier_result else ()

    @property
    def prompt_state(self) -> ReviewState:
        """`validation_state`, in which the next finding ID follows the IDs of `kept_findings`."""
        state = self.validation_state
        if not self.kept_findings:
            return state
        numbers = [get_id_sort_key(finding.id)[1] for finding in self.kept_findings]
        last_numbers = {self.side: max(*numbers, get_last_finding_number(state, self.side))}
        return replace(state, start=state.start.model_copy(update={"last_finding_numbers": last_numbers}))


def create_reading_assignment(state: ReviewState, side: Side, shard: int | None) -> ReadingAssignment:
    """The assignment's states derive only from data that precedes round 1, so no reply or decision can reach them."""
    earlier_result = state.get_shards(side)[shard or 0].result
    gives_positions = answers_inherited_findings(state, side, shard)
    blind_state = replace(create_initial_state(state.start), stored_test_results=state.stored_test_results)
    if earlier_result or not gives_positions:
        findings = {key: replace(finding, turn_sides=()) for key, finding in blind_state.findings.items()}
        blind_state = replace(blind_state, findings=findings)
    return ReadingAssignment(
        side=side,
        page_numbers=tuple(page.number for page in get_unread_pages(state, side, shard)),
        is_partial=shard is not None,
        answers_inherited_findings=gives_positions,
        earlier_result=earlier_result,
        validation_state=blind_state,
    )
