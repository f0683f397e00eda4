"""Defines the commands and their arguments."""

__lazy_modules__ = ["difflib", "importlib.metadata"]

import argparse
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from codex_review.agents.registry import BACKENDS
from codex_review.cli import options
from codex_review.cli.console import write_stdout
from codex_review.cli.participation_options import parse_finding, parse_question
from codex_review.errors import InvalidInputError

DEFAULT_COMMAND = "review"
_MAX_COMMAND_LENGTH = 19
_DESCRIPTION = """Two coding agents review your change blind, debate it, and agree on the fixes.
The default command is `review`. `codex-review demo` runs an example without a login."""
_EXIT_CODES_HELP = """exit codes:
  0  finished and passed          3  unresolved items remain     130  stopped
  1  a finding meets --fail-on    4  an agent is missing or failed
  2  invalid usage or input       5  nothing to review"""


class CommandParser(argparse.ArgumentParser):
    """Raises InvalidInputError for a usage error, and tolerates a closed stdout when printing help."""

    def __init__(self, **keywords: Any) -> None:
        formatter_class = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28)
        super().__init__(allow_abbrev=False, formatter_class=formatter_class, **keywords)

    def print_help(self, file: object = None) -> None:
        write_stdout(self.format_help())

    def error(self, message: str) -> NoReturn:
        raise InvalidInputError(f"{message}. See `{self.prog} --help`.")


class _VersionAction(argparse.Action):
    """Unlike argparse's version action, reads the package metadata only if the option is given."""

    def __call__(self, *_: object) -> None:
        write_stdout(f"codex-review {version('codex-review')}\n")
        sys.exit()


type _Subparsers = argparse._SubParsersAction[CommandParser]


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Parse `argv`. The `command` attribute of the result is the command's name."""
    root_parser, command_parsers = build_parsers()
    remaining_argv = list(argv)
    if remaining_argv == ["help"] and not Path("help").exists():
        remaining_argv = ["--help"]
    if remaining_argv[:1] in (["-h"], ["--help"], ["--version"]):
        root_parser.parse_args(remaining_argv[:1])  # exits
    command = remaining_argv.pop(0) if remaining_argv and remaining_argv[0] in command_parsers else DEFAULT_COMMAND
    arguments = command_parsers[command].parse_intermixed_args(remaining_argv)
    if command == DEFAULT_COMMAND and arguments.paths:
        _reject_mistyped_command(arguments.paths[0], list(command_parsers))
    return arguments


def build_parsers() -> tuple[CommandParser, dict[str, CommandParser]]:
    """Return the root parser, which serves only help and completion, and the parser of each command by name."""
    root_parser = CommandParser(
        prog="codex-review",
        usage="%(prog)s [COMMAND] [OPTIONS] [PATH ...]",
        description=_DESCRIPTION,
        epilog=_EXIT_CODES_HELP,
    )
    root_parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    subparsers = root_parser.add_subparsers(title="commands", metavar="COMMAND", prog="codex-review")
    options.add_scope_options(root_parser)
    _add_new_review_options(root_parser)
    _add_review_commands(subparsers)
    _add_history_commands(subparsers)
    _add_setup_commands(subparsers)
    return root_parser, dict(subparsers.choices)


def _add_command(subparsers: _Subparsers, name: str, operands: str, summary: str) -> CommandParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    parser = subparsers.add_parser(name, help=summary, description=description, usage=f"%(prog)s [OPTIONS] {operands}")
    parser.set_defaults(command=name)
    return parser


def _add_new_review_options(parser: CommandParser, *, include_expose: bool = True) -> None:
    options.add_prompt_options(parser, include_expose=include_expose)
    options.add_agent_options(parser)
    options.add_output_options(parser)


def _add_review_commands(subparsers: _Subparsers) -> None:
    review = _add_command(subparsers, "review", "[PATH ...]", "review code")
    review.add_argument(
        "paths", nargs="*", metavar="PATH", help="restricts the scope; without a scope option, the whole files"
    )
    review.add_argument("--full", action="store_true", help="read everything again, whatever earlier reviews found")
    options.add_scope_options(review)
    _add_new_review_options(review)

    plan = _add_command(subparsers, "plan", "FILE [PATH ...]", "review a plan or an architecture decision")
    plan.add_argument("file", metavar="FILE", help="the plan, or - for standard input")
    plan.add_argument("paths", nargs="*", default=[], metavar="PATH", help="the code that the plan affects")
    plan.add_argument("--full", action="store_true", help="review again, even if a stored result applies")
    _add_new_review_options(plan)

    demo = _add_command(subparsers, "demo", "", "watch two scripted agents review a sample project")
    demo.add_argument("--plan", action="store_true", help="review a plan instead of code")
    options.add_speed_option(demo)
    options.add_output_options(demo)

    resume = _add_command(subparsers, "resume", "[ID]", "continue a review after a quit, crash, failure or deadlock")
    options.add_review_id_argument(resume)
    _add_decision_options(resume)
    _add_failure_options(resume)
    options.add_output_options(resume)

    implement = _add_command(subparsers, "implement", "[ID]", "start your own agent on the agreed contracts")
    options.add_review_id_argument(implement)
    implement.add_argument(
        "--only", metavar="C1,L2", action="append", help="the IDs of contracts or agreed minor findings (default: ask)"
    )
    implement.add_argument("--print", action="store_true", help="print the brief instead of starting the agent")
    implement.add_argument(
        "--local", **options.build_choice_keywords(*BACKENDS), help="default: the review's local agent"
    )

    patch = _add_command(subparsers, "patch", "[ID]", "print the agreed edits and tests as a diff for `git apply`")
    options.add_review_id_argument(patch)
    patch.add_argument("--only", metavar="C1,L2", action="append", help="the contract IDs (default: all)")

    recheck = _add_command(subparsers, "recheck", "[ID]", "have both agents check your fixes")
    options.add_review_id_argument(recheck)
    recheck.add_argument(
        "--here", action="store_true", help="use the current checkout, even if the reviewed change is not found in it"
    )
    recheck.add_argument(
        "--tests-only", action="store_true", help="only run the stored tests: no model call, and no status changes"
    )
    _add_new_review_options(recheck, include_expose=False)


def _add_decision_options(parser: CommandParser) -> None:
    group = parser.add_argument_group("decisions")
    group.add_argument(
        "--rule",
        metavar="ID=SIDE",
        type=_parse_ruling,
        action="append",
        help="rule on a finding or contract: local, codex, dismiss or fixed",
    )
    group.add_argument("--more-rounds", action="store_true", help="continue the debate after a deadlock")
    group.add_argument("--contracts", action="store_true", help="add contracts to a review run with --no-contracts")
    group.add_argument("--note", metavar="TEXT", help="send a note to both agents; for a plan, request changes")
    group.add_argument(
        "--finding",
        metavar="'PATH:LINE: TEXT'",
        type=parse_finding,
        action="append",
        help="add your own finding; TEXT may start with a severity, such as 'minor:' (default: major)",
    )
    group.add_argument(
        "--ask",
        metavar="'ID: TEXT'",
        type=parse_question,
        action="append",
        help="ask both agents about a finding, or one with ID@local or ID@codex",
    )
    verdict_group = group.add_mutually_exclusive_group()
    verdict_group.add_argument("--approve", action="store_true", help="approve the updated plan")
    verdict_group.add_argument("--reject", action="store_true", help="reject the updated plan")
    group.add_argument("--despite-changes", action="store_true", help="resume even if reviewed files have changed")
    options.add_setting_options(group, "idle_timeout")


def _add_failure_options(parser: CommandParser) -> None:
    group = parser.add_argument_group(
        "reviewers", "Finished turns are kept. An omitted option keeps its value, and `default` resets it."
    )
    for name in ("model", "effort", "profile", "local", "local_model", "local_effort"):
        keywords = options.SETTING_OPTIONS[name]
        group.add_argument("--" + name.replace("_", "-"), **keywords | {"help": keywords["help"].partition(" (")[0]})
    group.add_argument("--wait", action="store_true", help="retry once, when the provider's limit resets")


def _add_history_commands(subparsers: _Subparsers) -> None:
    listing = _add_command(subparsers, "list", "", "list this repository's reviews")
    listing.add_argument("--all", action="store_true", help="include demos and the reviews of all directories")
    listing.add_argument(
        "--format", **options.build_choice_keywords("text", "json"), default="text", help="default: text"
    )

    show = _add_command(subparsers, "show", "[ID]", "open a review, and follow it while it runs")
    options.add_review_id_argument(show)
    options.add_output_options(show)

    replay = _add_command(subparsers, "replay", "[ID | FILE]", "play a review back")
    replay.add_argument("id", nargs="?", metavar="ID|FILE", help="a stored review or an exported journal")
    options.add_speed_option(replay)
    options.add_output_options(replay)

    report = _add_command(subparsers, "report", "[ID]", "print a review's report, or export its journal")
    options.add_review_id_argument(report)
    options.add_output_options(report, (*options.REPORT_FORMATS, "journal"), include_app_options=False)

    publish = _add_command(subparsers, "publish", "[ID]", "post a review to its pull request or merge request")
    options.add_review_id_argument(publish)
    request_group = publish.add_mutually_exclusive_group()
    for flag, noun in (("--pr", "GitHub pull request"), ("--mr", "GitLab merge request")):
        request_group.add_argument(
            flag, metavar="N", type=options.parse_positive_integer, help=f"the {noun} (default: from scope or branch)"
        )
    publish.add_argument("--yes", action="store_true", help="post without asking; required without a terminal")
    publish.add_argument("--dry-run", action="store_true", help="only print what would be posted")

    remove = _add_command(subparsers, "rm", "[ID ...]", "delete reviews and their data, but not dismissals")
    remove.add_argument("ids", nargs="*", metavar="ID", help="any unique prefix")
    remove.add_argument(
        "--older-than",
        metavar="DAYS",
        type=options.parse_positive_number,
        help="instead of IDs: the reviews of all repositories that are older than DAYS",
    )

    dismissals = _add_command(subparsers, "dismissals", "", "list or remove this repository's dismissals")
    dismissals.add_argument(
        "--format", **options.build_choice_keywords("text", "json"), default="text", help="default: text"
    )
    removal = dismissals.add_mutually_exclusive_group()
    removal.add_argument("--remove", metavar="ID", nargs="+", action="extend", help="remove these; any unique prefix")
    removal.add_argument("--remove-all", action="store_true", help="remove every dismissal of this repository")


def _add_setup_commands(subparsers: _Subparsers) -> None:
    doctor = _add_command(subparsers, "doctor", "", "check versions, logins and the sandbox; no model call")
    options.add_setting_options(doctor, "local", "profile")

    skill = _add_command(subparsers, "skill", "[AGENT]", "install a skill that lets your coding agent call this tool")
    skill.add_argument("agent", nargs="?", **options.build_choice_keywords(*BACKENDS), help="default: the local agent")
    skill.add_argument("--print", action="store_true", help="print SKILL.md instead of installing it")
    skill.add_argument("--force", action="store_true", help="overwrite a SKILL.md with different content")

    completion = _add_command(subparsers, "completion", "SHELL", "print a shell completion script")
    completion.add_argument("shell", **options.build_choice_keywords("bash", "zsh", "fish"), help="your shell")


def _parse_ruling(text: str) -> tuple[str, str]:
    item_id, _, ruling = (part.strip() for part in text.partition("="))
    if not item_id or ruling.lower() not in ("local", "codex", "dismiss", "fixed"):
        raise argparse.ArgumentTypeError(f"{text!r} is not ID=local, ID=codex, ID=dismiss or ID=fixed")
    return item_id.upper(), ruling.lower()


def _reject_mistyped_command(path: str, commands: Sequence[str]) -> None:
    """Raise InvalidInputError if `path` does not exist and is similar to one of `commands`."""
    if not path.isalpha() or len(path) > _MAX_COMMAND_LENGTH or Path(path).exists():
        return
    if matches := get_close_matches(path, commands, n=1, cutoff=0.7):
        raise InvalidInputError(f"{path!r}: no such file or directory. Did you mean `codex-review {matches[0]}`?")
