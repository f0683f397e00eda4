"""Guards against a review that is too costly to start without the user's consent."""

from collections import Counter

from codex_review.debate.reading_plan import ReadingPlan
from codex_review.engine.session import Question, Session
from codex_review.errors import InvalidInputError
from codex_review.text import collapse_whitespace, format_count

DEFAULT_MAX_SHARDS = 16
_MAX_NAMED_FILE_COUNT = 3


def describe_exceeded_limit(plan: ReadingPlan | None, max_shards: int) -> str:
    """Return the size of `plan` and its largest files, or "" if it has at most `max_shards` shards."""
    if not plan or plan.shard_count <= max_shards:
        return ""
    page_counts = Counter(path for page in plan.pages for path in page.files)
    largest_files = [
        f"{collapse_whitespace(path)} ({format_count(page_count, 'page')})"
        for path, page_count in page_counts.most_common(_MAX_NAMED_FILE_COUNT)
        if page_count > 1
    ]
    return (
        f"Each agent would have to read {format_count(len(page_counts), 'file')} on {len(plan.pages):,} pages of up "
        f"to 30 KB. That takes {plan.shard_count:,} shards, and --max-shards is {max_shards:,}."
    ) + (f" Largest: {', '.join(largest_files)}." if largest_files else "")


def confirm_shard_count(session: Session, plan: ReadingPlan | None, max_shards: int) -> None:
    """Raise InvalidInputError if `plan` exceeds `max_shards`, unless the user accepts that."""
    if plan and (description := describe_exceeded_limit(plan, max_shards)):
        question = Question(f"{description} Review all of it?", accept_label="Review all", decline_label="Exit")
        if not session.ask_question(question) and not session.stop_event.is_set():
            raise InvalidInputError(
                f"{description} Narrow the scope with --exclude GLOB or with PATHs, "
                f"or add --max-shards {plan.shard_count} to review all of it."
            )
