"""The start-up checks of both sides, compared with those of the slower side alone, for each installed backend."""

import os
from functools import partial

from benchmarks.timing import format_comparison, measure_medians, time_action
from codex_review.agents.registry import BACKENDS, CODEX, create_agent
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.debate.types import SIDES
from codex_review.engine.agent_pool import AgentPool
from codex_review.storage import review_store
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.environment import OPTIONAL_PROGRAMS
from support.gemini_api import configure_gemini
from support.opencode_api import configure_opencode
from support.review_harness import create_changed_repo

OPTIONAL_BACKENDS = {"gemini": configure_gemini, "opencode": configure_opencode}


class UncheckedAgent:
    def run_health_checks(self):
        return []


def time_checks(repo, program, checked_sides):
    """Time the start of a new review's agents, including its snapshot. Only `checked_sides` run their checks."""
    review_directory = review_store.create_review_directory(review_store.get_reviews_directory())
    pool = AgentPool(
        Workspace.create_for_review(ScopeRequest(repo.path), review_directory),
        Settings(local=AgentSettings(program=program), codex=AgentSettings(program=CODEX.program)),
        review_directory,
        lambda side, config: create_agent(config) if side in checked_sides else UncheckedAgent(),
    )
    failures = {}
    duration = time_action(lambda: failures.update(pool.create_agents()))
    assert not failures, failures
    pool.close_agents()
    return duration


def run_benchmark(environment, server):
    repo = create_changed_repo(environment.home / "shop")
    for program, backend in BACKENDS.items():
        if program in OPTIONAL_BACKENDS:
            if not OPTIONAL_PROGRAMS[program]:
                yield f"checks of Codex and {backend.display_name}", f"{program} is not installed"
                continue
            OPTIONAL_BACKENDS[program](environment)
            os.environ.update(environment.env)
        actions = [partial(time_checks, repo, program, sides) for sides in (SIDES, SIDES[:1], SIDES[1:])]
        both_duration, *side_durations = measure_medians(*actions, runs=5)
        name = f"checks of Codex and {backend.display_name} (target ratio: 1.5)"
        yield format_comparison(name, both_duration, "the slower side alone", max(side_durations))
