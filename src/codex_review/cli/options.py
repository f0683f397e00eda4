"""Options and value parsers that several commands share."""

import argparse
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from codex_review.agents.registry import BACKENDS
from codex_review.debate.types import SEVERITIES

REPORT_FORMATS = ("markdown", "summary", "json", "sarif")


def build_choice_keywords(*choices: str) -> dict[str, Any]:
    """Return the add_argument() keywords for a case-insensitive value from `choices`."""
    return {"type": str.lower, "choices": choices}


def parse_positive_integer(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer of at most 9 digits")
    return int(text)


def parse_positive_number(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number below 1e9")


def parse_contract_ids(text: str) -> list[str]:
    return text.upper().replace(",", " ").split()


def parse_language(text: str) -> str:
    """Accept only a short name, in any script, because the value becomes part of the prompts' instructions."""
    words = text.split()
    name = " ".join(words)
    is_plain = all(unicodedata.category(character)[0] in "LMN" or character in " -_()" for character in name)
    if not (is_plain and name[:1].isalpha() and len(name) <= 40 and len(words) <= 4):
        raise argparse.ArgumentTypeError(
            f"{text[:60]!r} is not a language name of at most 4 words and 40 characters, such as German or pt-BR"
        )
    return name


SETTING_OPTIONS: dict[str, dict[str, Any]] = {
    "model": {"metavar": "NAME", "help": "Codex's model (default: from Codex's config)"},
    "effort": {"metavar": "LEVEL", "help": "Codex's reasoning effort, such as low, medium, high or xhigh"},
    "profile": {"metavar": "NAME", "help": "a profile in Codex's config"},
    "local": {**build_choice_keywords(*BACKENDS), "help": "the local agent (default: Claude Code if installed)"},
    "local_model": {"metavar": "NAME", "help": "the local agent's model"},
    "local_effort": {"metavar": "LEVEL", "help": "the local agent's reasoning effort"},
    "web": {"action": argparse.BooleanOptionalAction, "help": "let Codex search the web (default: off)"},
    "max_rounds": {
        "type": parse_positive_integer,
        "metavar": "N",
        "help": "maximum rounds on findings before a deadlock (default: 10)",
    },
    "contract_rounds": {
        "type": parse_positive_integer,
        "metavar": "N",
        "help": "maximum judgements per contract (default: 5)",
    },
    "contracts": {
        "action": argparse.BooleanOptionalAction,
        "help": "agree on a fix for each serious finding (default: on)",
    },
    "jobs": {
        "type": parse_positive_integer,
        "metavar": "N",
        "help": "maximum concurrent conversations per agent in a large review (default: 4)",
    },
    "max_shards": {
        "type": parse_positive_integer,
        "metavar": "N",
        "help": "maximum shards, of about 120 KB each, to review without asking (default: 16)",
    },
    "language": {
        "type": parse_language,
        "metavar": "NAME",
        "help": "the language of the agents' prose, such as German",
    },
    "exclude": {
        "action": "append",
        "metavar": "GLOB",
        "help": "remove matching files from the scope (gitignore syntax; repeatable)",
    },
    "run_tests": {
        "action": argparse.BooleanOptionalAction,
        "help": "run the agents' tests in a sandbox (default: on, but off with --pr, --mr or if CI is set)",
    },
    "test_timeout": {
        "type": parse_positive_number,
        "metavar": "SECONDS",
        "help": "abort a test command after SECONDS (default: 120)",
    },
    "idle_timeout": {
        "type": parse_positive_number,
        "metavar": "SECONDS",
        "help": "abort a turn after SECONDS without activity (default: 900)",
    },
    "fail_on": {
        **build_choice_keywords(*SEVERITIES, "never"),
        "metavar": "SEVERITY",
        "help": "lowest severity that exits with 1: critical, major, minor, suggestion or never (default: major)",
    },
    "theme": {**build_choice_keywords("dark", "light"), "help": "the app's colour theme"},
}
"""The add_argument() keywords of each setting. config.toml accepts the same names and values."""


def add_setting_options(container: argparse._ActionsContainer, *names: str) -> None:
    for name in names:
        container.add_argument("--" + name.replace("_", "-"), **SETTING_OPTIONS[name])


def add_scope_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scope (default: uncommitted changes, else the branch)")
    group.add_argument("--staged", action="store_true", help="the staged changes")
    group.add_argument("--base", metavar="REF", help="all changes since the merge base with REF")
    group.add_argument("--commit", metavar="REV", help="one commit, or a range A..B")
    group.add_argument("--pr", metavar="N", type=parse_positive_integer, help="a GitHub pull request (requires gh)")
    group.add_argument("--mr", metavar="N", type=parse_positive_integer, help="a GitLab merge request (requires glab)")


def add_prompt_options(parser: argparse.ArgumentParser, *, include_expose: bool = True) -> None:
    group = parser.add_argument_group("agent input")
    group.add_argument("--task", metavar="TEXT", default="", help="the purpose of the change, or a question to analyse")
    group.add_argument("--context", metavar="TEXT", default="", help="a short description of the project")
    add_setting_options(group, "exclude")
    if include_expose:
        group.add_argument(
            "--expose", metavar="PATH", action="append", help="let the agents read a hidden or external path"
        )
    group.add_argument(
        "--dry-run", action="store_true", help="print the scope, pages and initial prompts; no model call"
    )


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    names = [name for name in SETTING_OPTIONS if name not in ("exclude", "fail_on", "theme")]
    add_setting_options(parser.add_argument_group("agents and limits"), *names)


def add_output_options(
    parser: argparse.ArgumentParser, formats: Sequence[str] = REPORT_FORMATS, *, include_app_options: bool = True
) -> None:
    group = parser.add_argument_group("output")
    if include_app_options:
        group.add_argument("--headless", action="store_true", help="no app: progress on stderr, the report on stdout")
        add_setting_options(group, "theme")
    group.add_argument(
        "--format", **build_choice_keywords(*formats), help="default: from the extension of --output, else markdown"
    )
    group.add_argument("--output", metavar="FILE", help="write the report to FILE")
    group.add_argument(
        "--quiet", action="store_true", help="no app and no progress: only the verdict and the blocking findings"
    )
    add_setting_options(group, "fail_on")


def add_speed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speed", type=parse_positive_number, default=1, metavar="FACTOR", help="playback speed (default: 1)"
    )


def add_review_id_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="any unique prefix (default: this repository's latest)")
