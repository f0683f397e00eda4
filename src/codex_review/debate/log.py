"""The entries of the discussion log."""

from dataclasses import dataclass

from codex_review.debate.types import Author


@dataclass(frozen=True)
class LogChange:
    """One effect of a log entry, such as the `description` "invalid → disputed" for the `id` "C2"."""

    id: str
    description: str
    reason: str = ""


@dataclass(frozen=True)
class LogEntry:
    """One reply or user decision in the discussion log."""

    speaker: Author
    sequence_number: int
    round: int
    message: str = ""
    """The reply's message, or the user's note."""
    changes: tuple[LogChange, ...] = ()
    questions: tuple[str, ...] = ()
    is_blind: bool = False
    is_answer: bool = False
    """True if the prompt contained questions from the other side."""
    is_done: bool = True
    is_finding_or_question: bool = False
    """True if `changes` has the user's own finding or question, and not a ruling."""
    skipped_question_ids: tuple[str, ...] = ()
    """The other side's questions that were in the prompt, and for which the reply has no answer."""

    @property
    def questions_by_id(self) -> dict[str, str]:
        """The IDs are unique among the questions of one side."""
        return {f"Q{self.sequence_number}.{number}": text for number, text in enumerate(self.questions, 1)}
