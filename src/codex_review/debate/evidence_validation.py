"""The size limits of reproductions and edits. Their paths and content are checked when they run."""

from collections.abc import Iterator

from codex_review.debate.reply import Edit, Reproduction

MAX_FILE_COUNT = 10
MAX_EDIT_COUNT = 50
MAX_CONTENT_LENGTH = 50_000
"""The limit for all files of one reproduction, and for all edits of one draft, in characters."""
MAX_COMMAND_LENGTH = 2000
MAX_EXPECTED_OUTPUT_LENGTH = 500


def check_reproduction(reproduction: Reproduction) -> Iterator[str]:
    """`reproduction.id` must be a known finding ID, because the errors contain it."""
    prefix = f"reproductions: {reproduction.id}"
    content_length = sum(len(file.path) + len(file.content) for file in reproduction.files)
    yield from _check_limit(prefix, len(reproduction.files), "files", MAX_FILE_COUNT)
    yield from _check_limit(prefix, content_length, "characters in `files`", MAX_CONTENT_LENGTH)
    for name, command in (("command", reproduction.command), ("control_command", reproduction.control_command or ())):
        yield from _check_limit(prefix, len(" ".join(command)), f"characters in `{name}`", MAX_COMMAND_LENGTH)
    expected_output = reproduction.expected_output
    yield from _check_limit(prefix, len(expected_output), "characters in `expected_output`", MAX_EXPECTED_OUTPUT_LENGTH)
    if not (reproduction.command and reproduction.command[0].strip()):
        yield f"{prefix} needs a `command`: the program, then its arguments."
    if not expected_output.strip():
        yield f"{prefix} needs an `expected_output`: text that the test prints if the finding is real."


def check_edits(contract_id: str, edits: tuple[Edit, ...]) -> Iterator[str]:
    prefix = f"contracts: {contract_id}"
    content_length = sum(len(edit.path) + len(edit.old or "") + len(edit.new) for edit in edits)
    yield from _check_limit(prefix, len(edits), "edits", MAX_EDIT_COUNT)
    yield from _check_limit(prefix, content_length, "characters in `edits`", MAX_CONTENT_LENGTH)


def _check_limit(prefix: str, count: int, unit: str, max_count: int) -> Iterator[str]:
    if count > max_count:
        yield f"{prefix} has {count:,} {unit}, over the limit of {max_count:,}."
