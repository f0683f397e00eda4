"""The `patch` command: prints the edits and tests of the settled contracts as one diff. It changes no file."""

import shlex
from argparse import Namespace
from pathlib import Path

from codex_review.cli.console import get_current_directory, write_stderr, write_stdout
from codex_review.cli.options import parse_contract_ids
from codex_review.cli.review_selection import is_patch_candidate, select_review
from codex_review.debate.contracts import Contract
from codex_review.debate.state import ReviewState
from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.report.brief import describe_known_failures, get_contract_reproduction, get_implementable_contracts
from codex_review.reproduction.edits import EditError
from codex_review.reproduction.patch_builder import PatchBuilder
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.workspace.workspace import Workspace

_INCOMPLETE_EXIT_CODE = 3


def print_patch(arguments: Namespace) -> int:
    review_directory = select_review(arguments.id, is_patch_candidate, "patch")
    state = read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1]
    review_id = state.start.id
    if state.is_plan:
        raise InvalidInputError(f"Review {review_id} is a plan review, which has no edits. Use `implement`.")
    if state.start.settings.is_demo:
        raise InvalidInputError(f"Review {review_id} is a demo, and its sample project was deleted.")
    contracts = get_implementable_contracts(state, parse_contract_ids(" ".join(arguments.only or ())))
    if ids_without_edits := ",".join(contract.id for contract in contracts if not contract.draft.edits):
        _write_note(
            f"No edits for {ids_without_edits}. Run `codex-review implement {review_id} --only {ids_without_edits}`."
        )
    empty_error = EmptyScopeError(f"The selected contracts of review {review_id} have no edits or tests to apply.")
    if not any(contract.draft.edits or get_contract_reproduction(state, contract) for contract in contracts):
        raise empty_error

    workspace = Workspace.open_stored(state.start.scope, review_directory)
    builder = PatchBuilder(workspace.content)
    is_complete = _add_contracts(builder, state, contracts)
    if patch := builder.format_patch():
        write_stdout(patch)
        _write_apply_notes(builder, workspace, patch)
    elif is_complete:
        raise empty_error
    return 0 if is_complete else _INCOMPLETE_EXIT_CODE


def _add_contracts(builder: PatchBuilder, state: ReviewState, contracts: list[Contract]) -> bool:
    """Return whether nothing was omitted. Edits are added first, so that a test never displaces a fix."""
    included_contracts = []
    for contract in contracts:
        try:
            builder.add_edits(contract.id, contract.draft.edits)
            included_contracts.append(contract)
        except EditError as error:
            _write_note(f"{contract.id} is omitted: {error}")
    is_complete = len(included_contracts) == len(contracts)
    for contract in included_contracts:
        for failure in describe_known_failures(state, contract):
            _write_note(f"{contract.id}: {failure}")
        if reproduction := get_contract_reproduction(state, contract):
            try:
                builder.add_test_files(contract.id, reproduction.files)
            except EditError as error:
                _write_note(f"The test of {contract.id} is omitted: {error}")
                is_complete = False
    return is_complete


def _write_apply_notes(builder: PatchBuilder, workspace: Workspace, patch: bytes) -> None:
    for path in builder.list_binary_paths():
        _write_note(f"{path} is a binary delta, because a text diff would contain the secret below the edit.")
    if rejection := workspace.check_patch(patch):
        _write_note(f"The diff is for the reviewed content, and does not apply to the current files. {rejection}")
    root = workspace.scope.root
    if get_current_directory().resolve() != Path(root):
        _write_note(f"Use `git -C {shlex.quote(root)} apply`: in a subdirectory, git skips the files outside it.")


def _write_note(text: str) -> None:
    write_stderr(f"codex-review: {text}")
