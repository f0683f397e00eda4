"""Runs a finding's reproduction, edits and control, and derives the evidence state from the results."""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import PurePosixPath
from typing import Protocol

from codex_review.debate.evidence import CommandResult, Evidence, EvidenceState
from codex_review.debate.reply import Edit, Reproduction
from codex_review.debate.types import Side
from codex_review.filesystem import decode_text
from codex_review.redaction import sanitize_text
from codex_review.reproduction.edits import ChangedFile, EditError, apply_edits, apply_test_files, normalize_path
from codex_review.reproduction.file_roles import is_runner_configuration_changed, is_test_path, revert_test_changes
from codex_review.reproduction.unified_diff import format_file_diff
from codex_review.text import collapse_whitespace
from codex_review.workspace.reviewed_content import ReviewedContent
from codex_review.workspace.workspace import Workspace

_MIN_EXPECTED_OUTPUT_LENGTH = 4
# What a test runner prints for any failure, including a broken test.
_GENERIC_OUTPUT = re.compile(
    r"\b(\d+ (tests? )?(fail\w*|errors?|passed)|(fail|failures|errors)[ =]\d+|exit (status|code) \d+|not ok( \d+)?"
    r"|traceback|most recent call last|fail(s|ed|ing|ures?)?|errors?|exception|assert(ion)?(error)?|err_assertion"
    r"|panic(ked)?|expected|received|tests?|result|true|false|e)\b",
    re.IGNORECASE,
)


class CommandRunner(Protocol):
    """The interface of `runner.SandboxRunner`."""

    def check_sandbox(self) -> str: ...

    def run_command(
        self, files: Mapping[str, bytes], command: Sequence[str], expected_output: str, cancel_event: threading.Event
    ) -> CommandResult: ...


def evaluate_reproduction(
    runner: CommandRunner | None,
    workspace: Workspace,
    author: Side,
    reproduction: Reproduction | None,
    edits: Sequence[Edit],
    cancel_event: threading.Event,
) -> Evidence:
    """Return the evidence for one finding. If `runner` is None, nothing runs. Raises TurnCancelled.

    A `reproduction` whose files are invalid is not stored in the result, so that no recheck or patch can use it.
    """
    content = workspace.content
    evidence, edited_files = _check_edits(content, Evidence(author=author, edits=tuple(edits)))
    if reproduction is None:
        return _set_state(evidence, "none", "No test was sent.")
    try:
        test_files = apply_test_files(content, reproduction.files)
    except EditError as error:
        return _set_state(evidence, "inconclusive" if runner else "none", f"The test was rejected: {error}")
    evidence = evidence.model_copy(update={"reproduction": reproduction})
    if runner is None:
        return _set_state(evidence, "none", "Tests are off.")
    if cause := runner.check_sandbox():
        return _set_state(evidence, "none", f"The test did not run: {cause}")
    named_paths = _list_named_paths(reproduction.command)
    existing_tests = [content.read_file(path) or b"" for path in named_paths if is_test_path(path)]
    evidence = _run_test(runner, evidence, reproduction, _get_contents(test_files), existing_tests, cancel_event)
    if evidence.state != "reproduced" or not edited_files:
        return evidence
    if error_message := _describe_test_change(edited_files, named_paths.union(file.path for file in test_files)):
        return _set_edits_error(evidence, error_message)
    return _verify_fix(runner, evidence, reproduction, test_files, edited_files, cancel_event)


def run_stored_test(
    runner: CommandRunner, reproduction: Reproduction, author: Side | None, cancel_event: threading.Event
) -> Evidence:
    """Run an earlier review's `Evidence.reproduction` on the content of `runner`. Raises TurnCancelled.

    The state is `reproduced` if the test fails as before, `not_reproduced` if it passes, else `inconclusive`.
    """
    evidence = Evidence(author=author, reproduction=reproduction)
    if cause := runner.check_sandbox():
        return _set_state(evidence, "inconclusive", f"The test did not run: {cause}")
    try:
        files = {normalize_path(file.path): file.content.encode() for file in reproduction.files}
    except EditError as error:
        return _set_state(evidence, "inconclusive", f"The test was rejected: {error}")
    return _run_test(runner, evidence, reproduction, files, (), cancel_event)


def _check_edits(content: ReviewedContent, evidence: Evidence) -> tuple[Evidence, list[ChangedFile]]:
    """Return `evidence` with `edits_diff` or `edits_error`, and the files that its edits change."""
    try:
        edited_files = apply_edits(content, evidence.edits)
    except EditError as error:
        return _set_edits_error(evidence, str(error)), []
    if evidence.edits and not edited_files:
        return _set_edits_error(evidence, "The edits change nothing."), []
    edits_diff = sanitize_text(decode_text(b"".join(map(format_file_diff, edited_files))))
    return evidence.model_copy(update={"edits_diff": edits_diff}), edited_files


def _run_test(
    runner: CommandRunner,
    evidence: Evidence,
    reproduction: Reproduction,
    files: Mapping[str, bytes],
    existing_tests: Iterable[bytes],
    cancel_event: threading.Event,
) -> Evidence:
    """Run `reproduction` without edits. `existing_tests` is the content of the test files that its command names."""
    if not reproduction.command:
        return _set_state(evidence, "inconclusive", "The test was rejected: `command` is empty.")
    result = runner.run_command(files, reproduction.command, reproduction.expected_output, cancel_event)
    evidence = evidence.model_copy(update={"before": result})
    if _has_passed(result):
        return _set_state(
            evidence, "not_reproduced", "The test exits 0 on the reviewed code: it passed or was skipped."
        )
    if result.error or result.exit_code is None:
        return _set_state(evidence, "inconclusive", result.error or "The test did not run to completion.")
    test_sources = [*files, *map(decode_text, (*files.values(), *existing_tests))]
    if defect := _describe_unusable_expected_output(reproduction, test_sources):
        return _set_state(evidence, "inconclusive", f"The test fails, but `expected_output` {defect}.")
    if not result.has_expected_output:
        reason = f"The test exits {result.exit_code}, but does not print `expected_output`."
        return _set_state(evidence, "inconclusive", reason)
    return _set_state(evidence, "reproduced", "The test fails on the reviewed code with the expected output.")


def _describe_unusable_expected_output(reproduction: Reproduction, test_sources: Iterable[str]) -> str:
    """Return why a broken test could also print `expected_output`, or "". Runners echo the command and the source."""
    expected_output = collapse_whitespace(reproduction.expected_output)
    if not expected_output:
        return "is empty"
    if len(expected_output) < _MIN_EXPECTED_OUTPUT_LENGTH or not re.search(
        r"[^\W_]", _GENERIC_OUTPUT.sub("", expected_output)
    ):
        return "is so generic that any failure could print it"
    if expected_output in collapse_whitespace(" ".join(reproduction.command)):
        return "occurs in its command"
    if any(expected_output in collapse_whitespace(source) for source in test_sources):
        return "occurs in its files"
    return ""


def _list_named_paths(command: Sequence[str]) -> set[str]:
    """Return each word of `command` that could be a relative path, without a suffix such as pytest's `::test_name`."""
    words = {*command, *re.split(r"""::|[\s=;&|<>"']""", " ".join(command))}
    return {path.as_posix() for path in map(PurePosixPath, words) if not path.is_absolute() and ".." not in path.parts}


def _describe_test_change(edited_files: Iterable[ChangedFile], test_paths: set[str]) -> str:
    """Return how the edits could make the test pass without fixing the code, or ""."""
    for file in edited_files:
        versions = (file.old_content or b"", file.new_content)
        if is_runner_configuration_changed(file.path, *versions):
            return f"The edits change the test runner's configuration in {file.path}."
        if file.path in test_paths:
            return f"The edits change the test, or a file that its command names: {file.path}."
    return ""


def _get_source_contents(edited_files: Iterable[ChangedFile]) -> dict[str, bytes]:
    """Return the contents of `edited_files` without their changes to tests, which can be the reproduction's helpers."""
    return {
        file.path: content
        for file in edited_files
        if (content := revert_test_changes(file.path, file.old_content or b"", file.new_content))
        != (file.old_content or b"")
        or (file.old_content is None and not is_test_path(file.path))
    }


def _verify_fix(
    runner: CommandRunner,
    evidence: Evidence,
    reproduction: Reproduction,
    test_files: Sequence[ChangedFile],
    edited_files: Sequence[ChangedFile],
    cancel_event: threading.Event,
) -> Evidence:
    """Run the test and the control with the edits. The control runs without them only if its result then matters."""

    def run_control(files: Sequence[ChangedFile]) -> CommandResult | None:
        # The control never gets `test_files`: the failing test would make it fail on the reviewed code.
        command = reproduction.control_command
        return runner.run_command(_get_contents(files), command, "", cancel_event) if command else None

    source_contents = _get_source_contents(edited_files)
    if not source_contents:
        return _set_edits_error(evidence, "The edits change only tests.")
    with ThreadPoolExecutor(1) as pool:
        control_future = pool.submit(copy_context().run, run_control, edited_files)
        files = _get_contents(test_files) | source_contents
        after = runner.run_command(files, reproduction.command, reproduction.expected_output, cancel_event)
        control_after = control_future.result()
    evidence = evidence.model_copy(update={"after": after, "control_after": control_after})
    if not _has_passed(after):
        return _set_edits_error(evidence, f"With the edits, the test {_describe_failure(after)}")
    reason = "The test fails on the reviewed code and passes with the edits"
    if paths := [file.path for file in edited_files if source_contents.get(file.path) != file.new_content]:
        reason = f"The edits also change other tests, in {', '.join(paths)}. {reason}"
    if control_after is None:
        return _set_state(evidence, "fix_verified", f"{reason}.")
    if _has_passed(control_after):
        return _set_state(evidence, "fix_verified", f"{reason}, as does the control.")
    control_before = run_control(())
    evidence = evidence.model_copy(update={"control_before": control_before})
    if control_before and _has_passed(control_before):
        error_message = (
            f"The control passes on the reviewed code, but with the edits it {_describe_failure(control_after)}"
        )
        return _set_edits_error(evidence, error_message)
    return _set_state(evidence, "fix_verified", f"{reason}; the control passes neither with nor without them.")


def _has_passed(result: CommandResult) -> bool:
    return result.exit_code == 0 and not result.error


def _describe_failure(result: CommandResult) -> str:
    return f"did not complete: {result.error}" if result.error else f"fails with exit code {result.exit_code}."


def _get_contents(files: Iterable[ChangedFile]) -> dict[str, bytes]:
    return {file.path: file.new_content for file in files}


def _set_state(evidence: Evidence, state: EvidenceState, reason: str) -> Evidence:
    return evidence.model_copy(update={"state": state, "reason": sanitize_text(reason)})


def _set_edits_error(evidence: Evidence, message: str) -> Evidence:
    return evidence.model_copy(update={"edits_error": sanitize_text(message)})
