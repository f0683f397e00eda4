"""An agent that calls no model. It reads its pages, and returns a scripted reply at the playback clock's speed."""

import json
from dataclasses import dataclass
from pathlib import Path

from codex_review.agents.protocol import HealthCheck, TurnCancelled, TurnRequest, TurnResponse
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.turns import Conversation
from codex_review.debate.types import CODEX, LOCAL, Side
from codex_review.demo.script import Script
from codex_review.engine.session import Session
from codex_review.workspace.pages.page_set import MARKER_LINE

_READ_COMMANDS = {LOCAL: "Read", CODEX: "cat"}


@dataclass(frozen=True)
class ScriptedAgent:
    side: Side
    script: Script
    session: Session

    def run_health_checks(self) -> list[HealthCheck]:
        return []

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        turn = self.session.state_history[-1].agent_states[self.side].turn
        assert turn
        clock, state = self.session.playback_clock, turn.prompt_state
        initial_skip_count = clock.skip_count
        required = json.loads(request.prompt.rstrip().rpartition("\n")[2])["required"]
        page_paths = [Path(path) for path in required["read"]]
        tool_calls = self.script.get_tool_calls(self.side)
        if required["phase"] != "blind":
            tool_calls = [tool_calls[state.round % len(tool_calls)]]
        tool_calls = [*(f"{_READ_COMMANDS[self.side]} {path.name}" for path in page_paths), *tool_calls]
        for tool_call in tool_calls:
            request.on_activity("tool", tool_call)
            clock.wait_for_duration(
                self._get_turn_seconds(state) / len(tool_calls), request.cancel_event, initial_skip_count
            )
            if request.cancel_event.is_set():
                raise TurnCancelled
        read_markers = [code for path in page_paths for code in MARKER_LINE.findall(path.read_text(encoding="utf-8"))]
        reply = self.script.create_reply(state, self.side, required, read_markers)
        return TurnResponse(reply.model_dump_json(), Conversation(id=self.side), has_read_files=True)

    def _get_turn_seconds(self, state: ReviewState) -> float:
        """Return enough time to read the previous turn. Later rounds repeat positions, so they are shorter."""
        if state.phase is ReviewPhase.BLIND:
            # Codex fills the panes early. The local agent takes longer, while the tour shows the Files screen.
            return {LOCAL: 9 if state.is_plan else 19, CODEX: 2}[self.side]
        if state.phase is ReviewPhase.CROSS_EXAMINATION:
            return {LOCAL: 7, CODEX: 11}[self.side]
        return 7 if state.round <= 4 else 4 if state.is_concluded else 2.4
