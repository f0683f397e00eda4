"""Returns the stored results of the demo's test commands, for a machine on which the sandbox cannot run them."""

import hashlib
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from codex_review.debate.evidence import CommandResult

RECORDING_PATH = Path(__file__).with_name("recorded_results.json")
RECORDING_ADAPTER = TypeAdapter(dict[str, CommandResult])


def compute_run_key(files: Mapping[str, bytes], command: Sequence[str]) -> str:
    """The key includes a digest of `files`, so a changed test or edit never matches an outdated result."""
    digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()
    return f"{' '.join(command)} {digest[:12]}"


class RecordedRunner:
    """Implements `CommandRunner` without starting a process."""

    def __init__(self) -> None:
        self._results = RECORDING_ADAPTER.validate_json(RECORDING_PATH.read_bytes())

    def check_sandbox(self) -> str:
        return ""

    def run_command(
        self, files: Mapping[str, bytes], command: Sequence[str], expected_output: str, cancel_event: threading.Event
    ) -> CommandResult:
        key = compute_run_key(files, command)
        return self._results.get(key) or CommandResult(error=f"The demo has no recorded result for {key!r}.")
