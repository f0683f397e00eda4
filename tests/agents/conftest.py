import threading
from dataclasses import replace

import pytest

from codex_review.agents.protocol import AgentAccess, AgentConfig, AgentFailure, TurnRequest
from codex_review.agents.registry import create_agent
from codex_review.debate.settings import AgentSettings
from support.environment import CODEX_BUILDS
from support.gemini_api import configure_gemini
from support.model_server import Reply
from support.opencode_api import configure_opencode

CODEX_BUILD_IDS = [f"codex{index}" for index in range(len(CODEX_BUILDS))]
REPLY_SCHEMA = {
    "type": "object",
    "properties": {"message": {"type": "string"}},
    "required": ["message"],
    "additionalProperties": False,
}


class AgentHarness:
    """Runs one agent on a small snapshot in the isolated home directory."""

    def __init__(self, program, environment, server):
        self.program = program
        self.environment = environment
        self.server = server
        self.activities = []
        self.opened_conversation_ids = []
        self.cancel_event = threading.Event()
        self.conversation = None
        self.root = environment.write_file("state/reviews/r1/checkout/a.py", "print('plain code')\n").parent
        self.input_directory = environment.write_file("state/reviews/r1/material/a.py.diff", "+the diff\n").parent
        self.config = AgentConfig(
            settings=AgentSettings(program=program),
            access=AgentAccess(self.root, self.root, (self.input_directory,)),
            schema=REPLY_SCHEMA,
            temporary_directory=self.root.parent / "temporary",
            reviews_directory=self.root.parent.parent,
            process_tag=str(environment.home),
            idle_timeout=60,
        )

    def update_config(self, **fields):
        self.config = replace(self.config, **fields)

    def set_settings(self, **fields):
        self.update_config(settings=AgentSettings(program=self.program, **fields))

    def update_access(self, **fields):
        self.update_config(access=replace(self.config.access, **fields))

    def run_health_checks(self):
        """Return the checks by name, without the program's display name."""
        return {check.name.split()[-1]: check for check in create_agent(self.config).run_health_checks()}

    def get_health_check_failures(self):
        return [check.failure for check in self.run_health_checks().values() if check.failure]

    def run_turn(self, prompt="Review.", adapter=None):
        """Continue the conversation. By default a new adapter is created, as it is when a review is resumed."""
        request = TurnRequest(
            prompt,
            self.conversation,
            self.cancel_event,
            on_activity=lambda kind, text: self.activities.append((kind, text)),
            on_conversation_opened=self.opened_conversation_ids.append,
        )
        response = (adapter or create_agent(self.config)).run_turn(request)
        self.conversation = response.conversation
        return response

    def run_tool_calls(self, *calls, prompt="Review."):
        """Run a turn in which the scripted model makes `calls`. Return their concatenated outputs."""
        self.server.script = lambda request: Reply({"message": "done"}) if request.tool_outputs else list(calls)
        self.run_turn(prompt)
        outputs = self.server.requests[-1].tool_outputs
        assert len(outputs) == len(calls)
        return "\n".join(outputs)

    def run_failing_turn(self, prompt="Review."):
        """Run a turn that must raise AgentFailure, and return the Failure."""
        with pytest.raises(AgentFailure) as exception_info:
            self.run_turn(prompt)
        return exception_info.value.failure

    def get_activity_texts(self, kind):
        return [text for activity_kind, text in self.activities if activity_kind == kind]


@pytest.fixture
def codex(environment, server, monkeypatch):
    environment.apply_environment(monkeypatch)
    return AgentHarness("codex", environment, server)


@pytest.fixture
def claude(environment, server, monkeypatch):
    environment.apply_environment(monkeypatch)
    return AgentHarness("claude", environment, server)


@pytest.fixture(name="gemini")
def create_gemini_harness(environment, server, monkeypatch):
    configure_gemini(environment)
    environment.apply_environment(monkeypatch)
    return AgentHarness("gemini", environment, server)


@pytest.fixture(name="opencode")
def create_opencode_harness(environment, server, monkeypatch):
    configure_opencode(environment)
    environment.apply_environment(monkeypatch)
    return AgentHarness("opencode", environment, server)


@pytest.fixture(params=["codex", "claude"])
def agent(request):
    """The default build of each program."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=CODEX_BUILDS, ids=CODEX_BUILD_IDS)
def codex_build(request, codex):
    """Each build in CODEX_BUILDS."""
    codex.environment.install_program("codex", request.param)
    return codex


@pytest.fixture(params=[*CODEX_BUILDS, None], ids=[*CODEX_BUILD_IDS, "claude"])
def agent_build(request):
    """Each build in CODEX_BUILDS, and Claude Code."""
    harness = request.getfixturevalue("codex" if request.param else "claude")
    if request.param:
        harness.environment.install_program("codex", request.param)
    return harness
