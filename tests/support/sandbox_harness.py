"""Runs commands with the real `SandboxRunner`, on a small project in an isolated home directory."""

import threading

import psutil

from codex_review.agents.orphan_processes import REVIEW_TAG_VARIABLE, compute_process_tag
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.reproduction.limits import ResourceLimits
from codex_review.reproduction.runner import SandboxRunner
from codex_review.storage import review_store
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace


class SandboxHarness:
    """Requires that an `IsolatedEnvironment` is applied to this process, and that `repo` has a change to review."""

    def __init__(self, repo):
        self.repo = repo
        self.cancel_event = threading.Event()
        self.review_directory = review_store.create_review_directory(review_store.get_reviews_directory())
        self.workspace = Workspace.create_for_review(ScopeRequest(repo.path), self.review_directory)
        self.workspace.create_snapshot_directory()
        self.workspace.build_snapshot()
        self.configure_runner()

    def configure_runner(self, jobs=4, timeout=60, **limits):
        agent = AgentSettings(program="codex")
        settings = Settings(local=agent, codex=agent, jobs=jobs, test_timeout=timeout)
        custom_limits = ResourceLimits(timeout, **limits) if limits else None
        self.runner = SandboxRunner(self.workspace, self.review_directory, settings, custom_limits)

    def run_command(self, *command, files=None, expected_output=""):
        return self.runner.run_command(files or {}, list(map(str, command)), expected_output, self.cancel_event)

    def run_script(self, script, *arguments, **options):
        return self.run_command("sh", "-c", script, "sh", *arguments, **options)

    def list_run_directories(self):
        return list(self.review_directory.glob("runs/*"))

    def list_process_names(self):
        """Return the names of the running processes that have this review's tag."""
        return [
            process.info["name"]
            for process in psutil.process_iter(["environ", "name"])
            if (process.info["environ"] or {}).get(REVIEW_TAG_VARIABLE) == compute_process_tag(self.review_directory)
        ]
