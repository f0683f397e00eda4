"""Reads and validates the input of `codex-review plan`."""

from codex_review.errors import InvalidInputError

MAX_PLAN_LENGTH = 900_000


def read_plan(path: str) -> str:
    """Return the stripped text of the file at `path`, or of standard input if `path` is "-"."""
    is_stdin = path == "-"
    source = "standard input" if is_stdin else path
    try:
        with open(0 if is_stdin else path, encoding="utf-8-sig", closefd=not is_stdin) as file:
            text = file.read(MAX_PLAN_LENGTH + 1)
    except UnicodeError:
        raise InvalidInputError(f"The plan in {source} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInputError(f"Cannot read the plan in {source}: {error.strerror}.") from None
    if len(text) > MAX_PLAN_LENGTH:
        raise InvalidInputError(
            f"The plan in {source} exceeds the limit of {MAX_PLAN_LENGTH:,} characters. Review it in parts."
        )
    if "\0" in text:
        raise InvalidInputError(f"The plan in {source} contains NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise InvalidInputError(f"The plan in {source} is empty.")
    return text.strip()
