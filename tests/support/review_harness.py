"""Runs the real review loop on a real repository, with in-process scripted agents instead of the CLIs."""

import json
import re
import threading
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from codex_review.agents.protocol import TurnResponse
from codex_review.debate.turns import Conversation
from codex_review.engine.evaluator import SandboxEvaluator
from codex_review.engine.options import RecheckOptions, ResumeOptions, ReviewOptions, SettingsOverrides
from codex_review.engine.preparation import prepare_recheck, prepare_review
from codex_review.engine.resume import resume_review
from codex_review.engine.session import Session
from codex_review.engine.start import start_review
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.workspace.scope_request import ScopeRequest
from support.debates import create_evidence
from support.repos import make_repo
from support.reviewers import AFTER, BEFORE, create_agreeing_reviewers, extract_read_markers, parse_required_line
from support.waiting import wait_until


def create_changed_repo(path):
    repo = make_repo(path, {"app.py": BEFORE})
    repo.write({"app.py": AFTER})
    return repo


def write_page_files(repo, file_count):
    """Add `file_count` files, each of which fills most of one page."""
    repo.write(
        {
            f"part{index:02}.py": "".join(f"value_{index:02}_{line:03} = {line:036}\n" for line in range(450))
            for index in range(1, file_count + 1)
        }
    )


def get_page_number(path):
    return int(re.search(r"\d+", Path(path).name)[0])


def list_required_pages(prompt):
    return [get_page_number(path) for path in parse_required_line(prompt)["read"]]


@dataclass
class ScriptedAgent:
    side: str
    harness: ReviewHarness

    def run_health_checks(self):
        return []

    def run_turn(self, request):
        harness = self.harness
        harness.requests.append((self.side, request))
        conversation = request.conversation or Conversation(id=str(uuid.uuid4()))
        if not request.conversation:
            request.on_conversation_opened(conversation.id)
        reply = harness.before_reply(self.side, request)
        if isinstance(reply, TurnResponse):
            return replace(reply, conversation=conversation)
        if reply is None:
            reply = harness.reviewers.create_answer(request.prompt)
        if isinstance(reply, dict):
            paths = harness.select_pages(
                self.side, [Path(path) for path in parse_required_line(request.prompt)["read"]]
            )
            reply = json.dumps(reply | {"read_markers": extract_read_markers(path.read_text() for path in paths)})
        token_count = conversation.token_count + harness.tokens_per_turn
        return TurnResponse(reply, Conversation(id=conversation.id, token_count=token_count), has_read_files=True)


@dataclass
class ScriptedEvaluator:
    """Returns scripted evidence and runs nothing. `runs` lists the `(reproduction, edits)` pairs of its tests.

    `states` maps a finding ID to its evidence state. `before_result(reproduction, cancel_event)` may raise or block.
    """

    states: dict = field(default_factory=dict)
    sandbox_error: str = ""
    before_result: Callable = lambda reproduction, cancel_event: None
    runs: list = field(default_factory=list)

    def check_sandbox(self):
        return self.sandbox_error

    def evaluate_reproduction(self, author, reproduction, edits, cancel_event):
        if reproduction is None or self.sandbox_error:
            return create_evidence("none", reproduction=reproduction)
        self.runs.append((reproduction, edits))
        self.before_result(reproduction, cancel_event)
        state = self.states.get(reproduction.id, "fix_verified" if edits else "reproduced")
        return create_evidence(state, reproduction=reproduction)

    def run_stored_test(self, reproduction, author, cancel_event):
        return self.evaluate_reproduction(author, reproduction, (), cancel_event)


class ReviewHarness:
    """`requests` lists the `(side, request)` pairs that the agents received.

    `before_reply(side, request)` may raise, block, or return a reply that replaces the one from `reviewers`.
    A dict gets the markers of the pages that `select_pages(side, paths)` returns. A str or a TurnResponse does not.
    `evaluator` runs the reproductions. None selects the real sandbox.
    """

    def __init__(self, directory):
        self.repo = create_changed_repo(directory / "shop")
        self.reviewers = create_agreeing_reviewers()
        self.before_reply = lambda side, request: None
        self.select_pages = lambda side, paths: paths
        self.evaluator = ScriptedEvaluator()
        self.tokens_per_turn = 0
        self.requests = []

    def get_prompts(self, side):
        return [request.prompt for request_side, request in self.requests if request_side == side]

    def create_start_worker(self, task="", plan="", scope=(), previous_directory=None, is_full=False, **flags):
        options = ReviewOptions(
            SettingsOverrides(local="codex", **flags),
            SettingsOverrides(),
            task=task,
            plan=plan,
            plan_file="plan.md",
            is_full=is_full,
        )
        if previous_directory:
            prepare = partial(prepare_recheck, options, RecheckOptions(previous_directory, self.repo.path))
        else:
            prepare = partial(prepare_review, options, ScopeRequest(self.repo.path, plan=bool(plan), **dict(scope)))
        return lambda session: start_review(
            session,
            prepare,
            render_markdown_report,
            review_store.get_reviews_directory(),
            self._create_agent,
            self._create_evaluator,
        )

    def create_resume_worker(self, review_directory, **options):
        return lambda session: resume_review(
            session,
            review_directory,
            ResumeOptions(**options),
            render_markdown_report,
            self._create_agent,
            self._create_evaluator,
        )

    def run_review(self, **options):
        return _run_headless_session(self.create_start_worker(**options))

    def resume_review(self, review_directory, **options):
        return _run_headless_session(self.create_resume_worker(review_directory, **options))

    def _create_agent(self, side, _config):
        return ScriptedAgent(side, self)

    def _create_evaluator(self, workspace, review_directory, settings):
        return self.evaluator or SandboxEvaluator(workspace, review_directory, settings)


@contextmanager
def run_interactive_session(work):
    """Yield a session whose worker runs on another thread. On exit, stop the worker and join the thread."""
    session = Session("live", work)
    worker_thread = threading.Thread(target=session.run_worker)
    worker_thread.start()
    try:
        yield session
    finally:
        session.request_stop()
        worker_thread.join()


def wait_for_state(session, predicate):
    """Wait until `session` has a state for which `predicate` is true."""
    wait_until(lambda: session.state and predicate(session.state), "the state", get_details=lambda: session.error)


def _run_headless_session(work):
    session = Session("live", work, is_interactive=False)
    session.run_worker()
    return session
