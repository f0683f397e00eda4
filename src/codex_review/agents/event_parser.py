"""The base class of the parsers for a CLI's JSON event stream, and accessors for JSON of unknown structure."""

import json
from abc import ABC, abstractmethod
from typing import Any

from codex_review.agents.protocol import ActivityKind
from codex_review.debate.turns import FailureKind

Activity = tuple[ActivityKind, str]
JsonObject = dict[str, Any]

HEARTBEAT: Activity = ("alive", "")
_NUMBER_UPPER_BOUND = 1e11


class EventParser(ABC):
    """Accumulates the result of one turn, line by line. Parsing performs no I/O and raises for no input."""

    def __init__(self) -> None:
        self.conversation_id = ""
        self.reply = ""
        self.model = ""
        self.has_read_files = False
        self.tool_outputs: list[str] = []
        self.is_complete = False
        self.success_exit_codes: tuple[int, ...] = (0,)
        self.token_count = 0
        """Cumulative over the conversation."""
        self.cost: float | None = None
        self.error: tuple[FailureKind, str] | None = None
        """The kind and the detail of the turn's failure."""
        self.reset_timestamp: float | None = None
        """When the limit that caused `error` resets, if an event has that time. Otherwise it is parsed from `error`."""
        self.should_abort = False
        """Whether to kill the process instead of waiting for it to exit."""

    def parse_line(self, line: bytes) -> list[Activity]:
        try:
            event = json.loads(line.decode(errors="replace"))
            return self._handle_event(event) if isinstance(event, dict) else []
        except ValueError, RecursionError:
            return []

    def handle_exit(self, exit_code: int | None) -> None:  # noqa: B027
        """Called after the last line, for a CLI whose exit code has information that its events lack."""

    def check_deadline(self) -> bool:
        """Return whether to abort the turn with `error`. Called periodically, even while the CLI prints nothing."""
        return False

    def read_received_outputs(self) -> list[str]:
        """Return the tool outputs of the completed turn as the model received them."""
        return self.tool_outputs

    def read_model(self) -> str:
        """Return the model of the completed turn, or "" if the CLI did not report it."""
        return self.model

    def _abort_turn(self, kind: FailureKind, detail: str) -> None:
        self.error = (kind, detail)
        self.should_abort = True

    @abstractmethod
    def _handle_event(self, event: JsonObject) -> list[Activity]: ...


def get_object(parent: JsonObject, key: str) -> JsonObject:
    return value if isinstance(value := parent.get(key), dict) else {}


def get_array(parent: JsonObject, key: str) -> list[Any]:
    return value if isinstance(value := parent.get(key), list) else []


def get_string(parent: JsonObject, key: str) -> str:
    return value if isinstance(value := parent.get(key), str) else ""


def get_content_text(parent: JsonObject, key: str) -> str:
    """Return the text of a value that is either a string or an array of content blocks."""
    blocks = (block for block in get_array(parent, key) if isinstance(block, dict))
    return get_string(parent, key) or "\n".join(get_string(block, "text") for block in blocks)


def get_number(parent: JsonObject, key: str) -> float:
    """Return 0 unless the value is a number in [0, _NUMBER_UPPER_BOUND), which excludes NaN and infinity."""
    return value if isinstance(value := parent.get(key), int | float) and 0 <= value < _NUMBER_UPPER_BOUND else 0
