"""Creates the demo session, which runs the real engine on the sample project with two scripted agents."""

# Only the worker thread uses these modules, so they do not delay the app's first frame.
__lazy_modules__ = [
    "codex_review.debate.settings",
    "codex_review.demo.evaluator",
    "codex_review.demo.project",
    "codex_review.demo.script",
    "codex_review.demo.scripted_agent",
    "codex_review.engine.options",
    "codex_review.engine.preparation",
    "codex_review.engine.start",
    "codex_review.report.markdown",
    "codex_review.workspace.scope_request",
]

import math
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from codex_review.debate.settings import AgentSettings, Settings
from codex_review.demo.evaluator import DemoEvaluator
from codex_review.demo.project import SAMPLE_DIRECTORY, create_project
from codex_review.demo.script import Script
from codex_review.demo.scripted_agent import ScriptedAgent
from codex_review.engine.options import ReviewOptions, SettingsOverrides
from codex_review.engine.playback_clock import PlaybackClock
from codex_review.engine.preparation import PreparedReview, prepare_review
from codex_review.engine.session import Session
from codex_review.engine.start import start_review
from codex_review.report.markdown import render_markdown_report
from codex_review.workspace.scope_request import ScopeRequest


def create_demo_session(
    plan: bool = False,
    speed: float = 1,
    is_interactive: bool = True,
    reviews_directory: Path | None = None,
    use_sandbox: bool = False,
) -> Session:
    """If `reviews_directory` is None, the review is stored in a temporary directory until the worker exits.

    If `use_sandbox` is False, Codex is never started, and the tests have their recorded results.
    """
    worker = partial(_run_demo_review, is_plan=plan, reviews_directory=reviews_directory, use_sandbox=use_sandbox)
    return Session("demo", worker, is_interactive, PlaybackClock(speed=speed if is_interactive else math.inf))


def _run_demo_review(session: Session, is_plan: bool, reviews_directory: Path | None, use_sandbox: bool) -> None:
    script = Script("plan" if is_plan else "code")
    options = ReviewOptions(
        SettingsOverrides(web=False),
        SettingsOverrides(),
        task=script.task,
        plan=(SAMPLE_DIRECTORY / "plan.md").read_text(encoding="utf-8").strip() if is_plan else "",
        plan_file="background-refunds.md",
    )
    with tempfile.TemporaryDirectory(prefix="codex-review-demo-") as temporary_directory:
        root = Path(temporary_directory).resolve() / "shop"
        create_project(root)
        start_review(
            session,
            partial(_prepare_scripted_review, options, ScopeRequest(root, plan=is_plan)),
            render_markdown_report,
            reviews_directory or root.with_name("reviews"),
            lambda side, _config: ScriptedAgent(side, script, session),
            partial(DemoEvaluator, session.playback_clock, use_sandbox),
        )


def _prepare_scripted_review(
    options: ReviewOptions, scope_request: ScopeRequest, session: Session, review_directory: Path
) -> PreparedReview:
    prepared_review = prepare_review(options, scope_request, session, review_directory)
    agent_settings = AgentSettings(program="scripted")
    settings = Settings(local=agent_settings, codex=agent_settings, run_tests=not options.plan)
    return replace(prepared_review, start=prepared_review.start.model_copy(update={"settings": settings}))
