"""The `implement` command: starts the user's own agent on agreed contracts. No other command changes reviewed files."""

import os
import signal
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from codex_review.agents.failures import create_failure
from codex_review.agents.registry import BackendSpec, get_backend
from codex_review.cli.console import write_stderr, write_stdout
from codex_review.cli.options import parse_contract_ids
from codex_review.cli.review_selection import is_implement_candidate, select_review
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SCRIPTED_PROGRAM
from codex_review.errors import STOPPED_EXIT_CODE, InvalidInputError, ReviewError, translate_storage_errors
from codex_review.filesystem import is_directory
from codex_review.report.attention import format_unverified_mark
from codex_review.report.brief import render_implementation_brief, select_brief_items
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.text import collapse_whitespace, format_count

BRIEF_PATH = Path("brief", "brief.md")
"""Relative to the review directory."""


def implement_contracts(arguments: Namespace) -> int:
    item_ids = parse_contract_ids(" ".join(arguments.only or ()))
    review_directory = select_review(
        arguments.id, lambda state: is_implement_candidate(state) or any(map(state.get_finding, item_ids)), "implement"
    )
    state = read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1]
    contracts, findings = select_brief_items(state, item_ids)
    if arguments.print:
        write_stdout(render_implementation_brief(state, contracts, findings))
        return 0

    backend = _select_backend(state, arguments.local)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InvalidInputError("implement requires confirmation at a terminal. --print prints the brief instead.")
    for contract in contracts:
        files = ", ".join(contract.draft.files) or "no files listed"
        write_stderr(collapse_whitespace(f"{contract.id}: {contract.draft.title} ({files})"))
    for finding in findings:
        write_stderr(
            collapse_whitespace(f"{finding.id}: {finding.title} (no contract){format_unverified_mark(finding)}")
        )
    if len(contracts) > 1 and not arguments.only:
        answer = _read_answer("Enter the contract IDs to implement, or press Enter for all: ")
        contracts, findings = select_brief_items(state, parse_contract_ids(answer))
    counts = {"contract": len(contracts), "finding": len(findings)}
    selection = " and ".join(format_count(count, noun) for noun, count in counts.items() if count)
    question = f"Start {backend.display_name} on {selection}? It can change your files."
    if _read_answer(f"{question} [y/N] ").lower() not in ("y", "yes"):
        write_stderr("Cancelled: no agent was started.")
        return STOPPED_EXIT_CODE
    item_ids = [contract.id for contract in contracts] + [finding.id for finding in findings]
    return launch_implementation_agent(state, review_directory, item_ids, backend.program)


def launch_implementation_agent(
    state: ReviewState, review_directory: Path, item_ids: Sequence[str], program: str | None = None
) -> int:
    """Run `program` (default: the review's local agent) in the terminal on a brief of `item_ids`.

    The caller must have obtained the user's confirmation. Returns the exit code for this process.
    """
    backend = _select_backend(state, program)
    brief_path = review_directory / BRIEF_PATH
    brief = render_implementation_brief(state, *select_brief_items(state, item_ids))
    with translate_storage_errors(f"write {brief_path}"):
        brief_path.parent.mkdir(mode=0o700, exist_ok=True)
        review_store.replace_file(brief_path, brief)
    argv = backend.build_interactive_command(brief_path)
    # OpenCode takes its project from PWD, not from the working directory of its process.
    environment = {**os.environ, "PWD": state.start.scope.root, **backend.build_interactive_environment(brief_path)}

    # Ctrl-C is for the agent. A no-op handler is used because the child would inherit SIG_IGN.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        process = subprocess.run(argv, cwd=state.start.scope.root, env=environment)
    except OSError as error:
        raise create_failure(backend.program, "crashed", str(error)) from None
    finally:
        signal.signal(signal.SIGINT, previous_handler)

    next_command = "codex-review" if state.is_plan else f"codex-review recheck {state.start.id}"
    write_stderr(f"To have both agents check the result: {next_command}")
    if process.returncode < 0 or process.returncode == STOPPED_EXIT_CODE:
        return STOPPED_EXIT_CODE
    return ReviewError.exit_code if process.returncode else 0


def _select_backend(state: ReviewState, program: str | None) -> BackendSpec:
    """Return the backend of `program`, or of the review's local agent. Raises ReviewError if it cannot be started."""
    local_program = state.start.settings.local.program
    if local_program == SCRIPTED_PROGRAM:
        raise InvalidInputError(
            f"Review {state.start.id} is a demo, and its sample project was deleted. --print prints the brief."
        )
    if not is_directory(Path(state.start.scope.root)):
        raise InvalidInputError(f"The reviewed directory {state.start.scope.root} no longer exists.")
    backend = get_backend(program or local_program)
    if not backend.find_executable():
        raise create_failure(backend.program, "missing")
    return backend


def _read_answer(prompt: str) -> str:
    """Read one line from the terminal. End of input is treated as Ctrl-C."""
    try:
        return input(prompt).strip()
    except EOFError:
        raise KeyboardInterrupt from None
