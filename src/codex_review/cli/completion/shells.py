"""The protocol between the completion scripts and `codex-review __complete SHELL ARGUMENT...`.

The first output line is "paths" if the shell should also complete file names, and otherwise "values". Each further line
is one candidate: quoted for bash, and otherwise followed by a tab and its description. No script evaluates the output.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from codex_review.cli.completion.candidates import Completion, find_completion
from codex_review.cli.console import write_stdout
from codex_review.errors import InvalidInputError
from codex_review.text import collapse_whitespace, replace_control_characters

_BASH_SPECIAL_CHARACTER_PATTERN = re.compile(r"[^\w@%+=:,./-]")


def read_script(shell: str) -> str:
    return Path(__file__).with_name(f"script.{shell}").read_text(encoding="utf-8")


def print_candidates(arguments: Sequence[str]) -> int:
    match arguments:
        case ["bash", line, replaced_text]:
            _print_bash_candidates(line, replaced_text)
        case ["zsh" | "fish", *previous_words, current_word]:
            completion = find_completion(previous_words, current_word)
            _print_lines(completion, (_format_candidate(*item) for item in completion.candidates.items()))
        case _:
            raise InvalidInputError("Only the scripts of `codex-review completion SHELL` can call `__complete`.")
    return 0


def _format_candidate(value: str, description: str) -> str:
    return f"{value}\t{collapse_whitespace(replace_control_characters(description))}"


def _print_bash_candidates(line: str, replaced_text: str) -> None:
    """`line` ends at the cursor. Readline replaces only its suffix `replaced_text`, and adds no quoting."""
    words, _ = _split_bash_line(line)
    kept_words, open_quote = _split_bash_line(line.removesuffix(replaced_text))
    completion = find_completion(words[1:-1], words[-1])
    suffixes = (value.removeprefix(kept_words[-1]) for value in completion.candidates)
    replacement = rf"{open_quote}\\\g<0>{open_quote}"
    _print_lines(completion, (_BASH_SPECIAL_CHARACTER_PATTERN.sub(replacement, suffix) for suffix in suffixes))


def _split_bash_line(line: str) -> tuple[list[str], str]:
    """Return the unquoted words of `line`, of which the last can be empty, and the quote that is open at its end."""
    for open_quote in ("", "'", '"'):
        try:
            *words, last_word = shlex.split(f"{line}_{open_quote}")  # "_" keeps an empty last word
        except ValueError:
            continue
        return [*words, last_word[:-1]], open_quote
    raise AssertionError(f"No quote terminates {line!r}.")


def _print_lines(completion: Completion, lines: Iterable[str]) -> None:
    write_stdout("\n".join(["paths" if completion.includes_paths else "values", *lines, ""]))
