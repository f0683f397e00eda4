"""Finds the completion candidates for a command line, from the definitions of the argument parsers."""

__lazy_modules__ = ["codex_review.git.command", "codex_review.storage"]

import time
from argparse import Action, ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from codex_review.cli.parser import DEFAULT_COMMAND, build_parsers
from codex_review.errors import ReviewError
from codex_review.git.command import Git, find_project_root
from codex_review.storage import review_store

PATH_METAVARS = ("PATH", "FILE", "ID|FILE")
REVIEW_ID_DESTINATIONS = ("id", "ids")
REF_DESTINATIONS = ("base", "commit")
_REF_NAMESPACES = {"refs/heads": "branch", "refs/tags": "tag", "refs/remotes": "remote branch"}


@dataclass(frozen=True)
class Completion:
    candidates: dict[str, str] = field(default_factory=dict)
    """Maps each replacement for the whole current word to its description, in display order."""
    includes_paths: bool = False
    """Whether the shell adds its own file name completion."""


def find_completion(previous_words: Sequence[str], current_word: str) -> Completion:
    """Complete `current_word`. `previous_words` excludes the program's name. All words are unquoted."""
    root_parser, command_parsers = build_parsers()
    words = list(previous_words)
    parser = command_parsers[words.pop(0) if words and words[0] in command_parsers else DEFAULT_COMMAND]
    options = _get_options(parser) if "--" not in words else {}
    pending_option, operands = _scan_words(words, options)
    flag, separator, value = current_word.partition("=")
    if separator and flag in options:
        completion = _complete_value(options[flag], value, prefix=flag + separator)
    elif options and current_word.startswith("-"):
        options |= {} if previous_words else _get_options(root_parser)
        completion = Completion({flag: action.help or "" for flag, action in options.items()})
    elif action := pending_option or _find_positional(parser, len(operands)):
        completion = _complete_value(action, current_word)
    else:
        completion = Completion()
    commands = {} if previous_words else {name: parser.description or "" for name, parser in command_parsers.items()}
    matches = {
        value: description
        for value, description in (commands | completion.candidates).items()
        if value.startswith(current_word) and value.isprintable() and (pending_option or value not in operands)
    }
    return Completion(matches, completion.includes_paths)


def _get_options(parser: ArgumentParser) -> dict[str, Action]:
    return {flag: action for action in parser._actions for flag in action.option_strings}


def _scan_words(words: Sequence[str], options: dict[str, Action]) -> tuple[Action | None, list[str]]:
    """Return the option that takes the next word as its value, and the positional arguments in `words`."""
    pending_option, operands = None, []
    for word in words:
        if word.startswith("-") and word != "-":
            pending_option = options[word] if word in options and options[word].nargs != 0 else None
        elif not pending_option:
            operands.append(word)
        elif pending_option.nargs != "+":
            pending_option = None
    return pending_option, operands


def _find_positional(parser: ArgumentParser, operand_index: int) -> Action | None:
    for index, action in enumerate(parser._get_positional_actions()):
        if index == operand_index or action.nargs == "*":
            return action
    return None


def _complete_value(action: Action, value: str, prefix: str = "") -> Completion:
    candidates = dict.fromkeys(action.choices or (), "")
    with suppress(ReviewError, OSError):  # no repository, a deleted working directory or an unreadable store
        if action.dest in REVIEW_ID_DESTINATIONS:
            candidates = _describe_reviews()
        elif action.dest in REF_DESTINATIONS:
            if action.dest == "commit":
                prefix += "".join(value.rpartition("..")[:2])  # the start of a range
            candidates = _describe_refs()
    prefixed_candidates = {prefix + name: description for name, description in candidates.items()}
    return Completion(prefixed_candidates, action.metavar in PATH_METAVARS)


def _describe_reviews() -> dict[str, str]:
    return {
        review_id: f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(started))} {scope_label}"
        for started, review_id, scope_label in review_store.list_cached_labels(find_project_root(Path.cwd()))
    }


def _describe_refs() -> dict[str, str]:
    refs = {"HEAD": "the current commit"}
    for ref in Git(Path.cwd()).get_output("for-each-ref", "--format=%(refname)", *_REF_NAMESPACES).split("\n"):
        for namespace, description in _REF_NAMESPACES.items():
            if ref.startswith(f"{namespace}/"):
                name = ref.removeprefix(f"{namespace}/")
                refs[ref if name in refs or name.startswith("-") else name] = description
    return refs
