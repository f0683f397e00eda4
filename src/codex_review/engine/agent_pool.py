"""Creates the two agents of a review and the snapshot that they are confined to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from codex_review.agents.orphan_processes import compute_process_tag
from codex_review.agents.protocol import Agent, AgentAccess, AgentConfig
from codex_review.agents.registry import create_agent
from codex_review.debate.reply import build_reply_schema
from codex_review.debate.settings import Settings
from codex_review.debate.turns import Failure
from codex_review.debate.types import LOCAL, SIDES, Side
from codex_review.errors import translate_storage_errors
from codex_review.storage import review_store
from codex_review.workspace.workspace import Workspace

AgentFactory = Callable[[Side, AgentConfig], Agent]
_INSTRUCTIONS_FILE_NAME = "instructions.md"


def create_cli_agent(_side: Side, config: AgentConfig) -> Agent:
    return create_agent(config)


class AgentPool:
    """`agents` is empty before the first turn and after the review finishes. A continued debate creates them again."""

    def __init__(
        self, workspace: Workspace, settings: Settings, review_directory: Path, agent_factory: AgentFactory
    ) -> None:
        self.workspace = workspace
        self.agents: dict[Side, Agent] = {}
        self._settings = settings
        self._review_directory = review_directory
        self._agent_factory = agent_factory

    @property
    def is_ready(self) -> bool:
        return len(self.agents) == len(SIDES)

    def update_settings(self, settings: Settings) -> None:
        """Discard each agent whose settings differ in `settings`, so that `create_agents` replaces it."""
        for side in SIDES:
            if settings.get_agent_settings(side) != self._settings.get_agent_settings(side):
                self.agents.pop(side, None)
        self._settings = settings

    def create_agents(self) -> dict[Side, Failure]:
        """Build the snapshot, create the missing agents, and return the first failed health check of each side.

        After any failure no agent is added, because a review by one agent costs tokens and yields no verdict.
        """
        with translate_storage_errors(f"write to {self._review_directory}"):
            needs_snapshot = not self.agents  # an existing agent may be reading it
            if needs_snapshot:
                self.workspace.create_snapshot_directory()
            sides = [side for side in SIDES if side not in self.agents]
            agents = {side: self._agent_factory(side, self._create_agent_config(side)) for side in sides}
            with ThreadPoolExecutor(thread_name_prefix="health_check") as executor:
                futures = {side: executor.submit(copy_context().run, agents[side].run_health_checks) for side in sides}
                if needs_snapshot:
                    self.workspace.build_snapshot()
                checks = {side: future.result() for side, future in futures.items()}
        failures = {side: check.failure for side in sides for check in reversed(checks[side]) if check.failure}
        self.agents |= {} if failures else agents
        return failures

    def close_agents(self) -> None:
        self.workspace.remove_snapshot()
        self.agents = {}

    def _create_agent_config(self, side: Side) -> AgentConfig:
        workspace = self.workspace
        temporary_directory = self._review_directory / f"{side}.scratch"
        temporary_directory.mkdir(exist_ok=True)
        return AgentConfig(
            settings=self._settings.get_agent_settings(side),
            access=AgentAccess(
                workspace.snapshot_directory,
                workspace.working_directory,
                input_directories=(workspace.input_files.path, workspace.pages.get_directory(side)),
                dependency_directories=workspace.dependency_directories,
                user_directories=workspace.user_directories,
                page_directory=workspace.pages.get_directory(side),
            ),
            schema=build_reply_schema(),
            temporary_directory=temporary_directory,
            reviews_directory=self._review_directory.parent,
            process_tag=compute_process_tag(self._review_directory),
            instructions=self._load_instructions() if side == LOCAL else "",
            idle_timeout=self._settings.idle_timeout,
        )

    def _load_instructions(self) -> str:
        """Return the instructions as stored on first use. A changed system prompt would invalidate the prompt cache."""
        path = self._review_directory / _INSTRUCTIONS_FILE_NAME
        if not path.exists():
            review_store.replace_file(path, self.workspace.collect_instructions())
        return path.read_text(encoding="utf-8")
