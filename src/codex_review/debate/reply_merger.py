"""Merges the blind replies of one side into one reply: the follow-ups of a shard, and then the shards."""

from collections.abc import Iterable, Sequence

from codex_review.debate.events import Replied
from codex_review.debate.rejected_findings import normalize_text
from codex_review.debate.reply import Position, ReportedFinding
from codex_review.debate.scope import Citation
from codex_review.debate.types import ID_PREFIXES, get_id_sort_key, is_more_severe

FindingKey = tuple[str, str | None, int | None]


def compute_finding_key(title: str, citation: Citation | None) -> FindingKey:
    """Findings of one side with the same key are repetitions of one finding."""
    citation = citation or Citation()
    return normalize_text(title), citation.path, citation.line


def merge_follow_up(earlier: Replied, later: Replied) -> Replied:
    """Merge two replies of one conversation. `later` supplies `done` and `blocked`, and overrides positions."""
    merger = _FindingMerger(last_number=0)
    merger.add_reply(earlier, keep_ids=True)
    merger.add_reply(later, keep_ids=True)
    return merger.build_event((earlier, later), later.reply.done, later.reply.blocked)


def merge_shard_results(results: Sequence[Replied], last_number: int, *, keep_first_ids: bool) -> Replied:
    """Merge `results`, which are in shard order. New IDs follow `last_number` and the IDs that are kept."""
    merger = _FindingMerger(last_number)
    for index, result in enumerate(results):
        merger.add_reply(result, keep_ids=keep_first_ids and index == 0, is_separate_conversation=True)
    blocked = _join_unique(" ", (result.reply.blocked_reason for result in results))
    return merger.build_event(results, all(result.reply.done for result in results), blocked or None)


class _FindingMerger:
    def __init__(self, last_number: int) -> None:
        self._last_number = last_number
        self._findings: dict[str, ReportedFinding] = {}
        self._positions: dict[str, Position] = {}
        self._finding_citations: dict[str, Citation] = {}
        self._position_citations: dict[str, Citation] = {}

    def add_reply(self, event: Replied, *, keep_ids: bool, is_separate_conversation: bool = False) -> None:
        earlier_ids = {
            compute_finding_key(finding.title, self._finding_citations.get(finding.id)): finding.id
            for finding in self._findings.values()
        }
        position_ids = {position.id for position in event.reply.positions}
        new_ids = {}
        for finding in event.reply.findings:
            citation = event.finding_citations.get(finding.id)
            new_id = earlier_ids.pop(compute_finding_key(finding.title, citation), None)
            # A position can withdraw a finding, and must not withdraw the same finding of another conversation.
            if is_separate_conversation and (finding.id in position_ids or new_id in self._positions):
                new_id = None
            new_ids[finding.id] = new_id = new_id or self._allocate_id(event, finding.id if keep_ids else None)
            if new_id not in self._findings or is_more_severe(finding.severity, self._findings[new_id].severity):
                self._findings[new_id] = finding.model_copy(update={"id": new_id})
            if citation:
                self._finding_citations.setdefault(new_id, citation)
            self._positions.pop(new_id, None)  # a finding that is listed again is no longer withdrawn
        for position in event.reply.positions:
            new_id = new_ids.get(position.id, position.id)
            duplicate_of = position.duplicate_of and new_ids.get(position.duplicate_of, position.duplicate_of)
            self._positions[new_id] = position.model_copy(update={"id": new_id, "duplicate_of": duplicate_of})
            self._position_citations.pop(new_id, None)
            if citation := event.position_citations.get(position.id):
                self._position_citations[new_id] = citation

    def build_event(self, events: Sequence[Replied], is_done: bool, blocked: str | None) -> Replied:
        replies = [event.reply for event in events]
        reply_fields = {
            "message": _join_unique("\n\n", (reply.message for reply in replies)),
            "findings": tuple(self._findings.values()),
            "positions": tuple(self._positions.values()),
            "questions": tuple(dict.fromkeys(question for reply in replies for question in reply.questions)),
            "blocked": blocked,
            "done": is_done,
        }
        return events[-1].model_copy(
            update={
                "reply": replies[-1].model_copy(update=reply_fields),
                "finding_citations": self._finding_citations,
                "position_citations": self._position_citations,
            }
        )

    def _allocate_id(self, event: Replied, preferred_id: str | None) -> str:
        is_available = preferred_id is not None and preferred_id not in self._findings
        new_id = preferred_id if preferred_id and is_available else f"{ID_PREFIXES[event.side]}{self._last_number + 1}"
        self._last_number = max(self._last_number, get_id_sort_key(new_id)[1])
        return new_id


def _join_unique(separator: str, texts: Iterable[str]) -> str:
    return separator.join(dict.fromkeys(filter(None, texts)))
