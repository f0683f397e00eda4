import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.engine.debug_log import DEBUG_LOG_FILE_NAME, enable_debug_log
from codex_review.storage import review_store
from support.debates import create_finding
from support.review_harness import create_changed_repo
from support.reviewers import Reviewers, create_agreeing_reviewers, get_prompt_round
from support.waiting import TIMEOUT_SECONDS

logger = logging.getLogger("codex_review.test")


def read_log(review_directory):
    return (review_directory / DEBUG_LOG_FILE_NAME).read_text()


def test_log_lists_every_event_after_the_start(harness):
    session = harness.run_review()
    logged_types = re.findall(r": event \d+: (\w+)", read_log(session.review_directory))
    assert logged_types == [state.event.type for state in session.state_history[1:]]


def test_log_lists_the_git_commands_and_processes_of_a_review_with_the_real_clis(environment, server):
    server.script = create_agreeing_reviewers()
    repo = create_changed_repo(environment.home / "shop")
    process = environment.run_command("codex-review", cwd=repo.path)
    assert process.returncode == 1, process.stderr
    (log_path,) = environment.home.rglob(f"reviews/*/{DEBUG_LOG_FILE_NAME}")
    log = log_path.read_text()
    started_pids = re.findall(r"process (\d+) started", log)
    exited_pids = re.findall(r"process (\d+) exited: code=-?\d+ duration=[\d.]+s", log)
    assert len(started_pids) > len(server.requests)  # the health checks also start processes
    assert sorted(exited_pids) == sorted(started_pids)
    assert re.search(r"git checkout-index: exit_code=0 duration=[\d.]+s", log)
    assert "app.py" not in log


def test_resume_appends_to_the_log(harness):
    def fail_codex(side, request):
        if side == "codex":
            raise AgentFailure("idle", "Codex timed out.", "Retry.")

    harness.before_reply = fail_codex
    review_directory = harness.run_review().review_directory
    harness.before_reply = lambda side, request: None
    harness.resume_review(review_directory)
    assert re.search("turn_failed side=codex kind=idle.*resumed.*finished", read_log(review_directory), re.DOTALL)


def test_log_contains_no_text_from_the_user_the_agents_or_the_files(harness):
    harness.repo.write({"PRIVATE.py": "# PRIVATE content\n"})
    harness.reviewers = Reviewers(codex=[create_finding("C1", title="PRIVATE", path="PRIVATE.py", quote="PRIVATE")])
    harness.before_reply = lambda side, request: "PRIVATE reply" if len(harness.requests) == 3 else None
    review_directory = harness.run_review(task="PRIVATE task").review_directory
    harness.resume_review(review_directory, note="PRIVATE note")
    log = read_log(review_directory)
    assert "reply_rejected" in log
    assert "noted" in log
    assert "PRIVATE" not in log


def test_concurrent_reviews_have_separate_logs(harness):
    barrier = threading.Barrier(4, timeout=TIMEOUT_SECONDS)

    def log_review_id(side, request):
        if not get_prompt_round(request.prompt):
            barrier.wait()
            logger.debug("review_id=%s", re.search(r"/reviews/(\w+)/", request.prompt)[1])

    harness.before_reply = log_review_id
    with ThreadPoolExecutor(2) as executor:
        sessions = list(executor.map(lambda _: harness.run_review(is_full=True), range(2)))
    for session in sessions:
        log = read_log(session.review_directory)
        assert re.findall(r"review_id=(\w+)", log) == [session.review_directory.name] * 2
        assert len(re.findall(r"request ended: side=\w+ duration=[\d.]+s", log)) == 6


def test_unwritable_log_neither_fails_the_review_nor_prints(harness, capsys):
    review_directory = harness.run_review().review_directory
    log_path = review_directory / DEBUG_LOG_FILE_NAME
    log_path.unlink()
    log_path.mkdir()
    session = harness.resume_review(review_directory, note="Check the rounding.")
    assert session.error is None
    assert session.state.outcome == "consensus"
    assert capsys.readouterr().err == ""


def test_crash_is_logged_with_its_location_and_without_its_message(harness):
    def raise_error(side, request):
        raise RuntimeError("PRIVATE")

    harness.before_reply = raise_error
    with pytest.raises(RuntimeError):
        harness.run_review()
    log = read_log(review_store.find_latest_review(harness.repo.path))
    assert re.search(r"worker failed: RuntimeError at .*codex_review\.engine\.turns:\d+", log)
    assert "PRIVATE" not in log


def test_record_is_redacted_and_written_as_one_line(tmp_path):
    with enable_debug_log(tmp_path):
        logger.debug("first\n\x1bsecond %s", "ghp_" + "a1B2" * 9)
    assert "first \ufffdsecond [redacted GitHub token]\n" in read_log(tmp_path)


def test_record_after_the_review_is_not_written(tmp_path):
    with enable_debug_log(tmp_path):
        pass
    logger.debug("too late")
    assert "too late" not in read_log(tmp_path)
