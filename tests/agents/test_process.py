"""Tests the subprocess runner and the limits of a turn, with Python scripts instead of the CLIs."""

import json
import os
import subprocess
import sys
import threading
import uuid
from contextlib import suppress

import psutil
import pytest

from codex_review.agents import process
from codex_review.agents.cli_turn import MAX_REPLY_BYTES
from codex_review.agents.orphan_processes import REVIEW_TAG_VARIABLE, kill_orphan_processes
from codex_review.agents.protocol import TurnCancelled
from support.environment import CODEX
from support.waiting import wait_until

API_KEY = "sk-" + "a1B2c3D4" * 6
THREAD_ID = str(uuid.UUID(int=1, version=4))
PRELUDE = f"""
import json, os, signal, subprocess, sys

def emit_event(type, **fields):
    print(json.dumps({{"type": type, **fields}}, ensure_ascii=False), flush=True)

def start_thread(thread="{THREAD_ID}"):
    emit_event("thread.started", thread_id=thread)

def finish_turn(text):
    emit_event("item.completed", item={{"type": "agent_message", "text": text}})
    emit_event("turn.completed")
"""
SPAWN_DESCENDANTS = """
signal.signal(signal.SIGINT, signal.SIG_IGN)
pause_argv = [sys.executable, "-c", "import signal; signal.pause()"]
in_same_session = subprocess.Popen(pause_argv)
in_own_session = subprocess.Popen(pause_argv, start_new_session=True)
print(os.getpid(), in_same_session.pid, in_own_session.pid, flush=True)
"""


class ScriptRunner:
    """Runs Python source through `process.run_command`, and collects its stdout in `lines`."""

    def __init__(self, directory):
        self.directory = directory
        self.lines = []
        self.cancel_event = threading.Event()

    def run_script(self, source, stdin=b"", idle_timeout=60, after_line=lambda: None):
        def handle_line(line):
            self.lines.append(line)
            after_line()
            return "reset_idle_timer"

        argv = [sys.executable, "-c", PRELUDE + source]
        command = process.Command(argv, self.directory, {}, str(self.directory), stdin)
        return process.run_command(command, handle_line, self.cancel_event, idle_timeout)


@pytest.fixture
def runner(tmp_path):
    yield ScriptRunner(tmp_path)
    kill_orphan_processes(str(tmp_path))


@pytest.fixture
def install_fake_codex(codex):
    """Return a function that replaces `codex exec` with Python source. Other subcommands run the real Codex."""

    def install_script(source):
        delegation_source = f'if sys.argv[1] != "exec":\n    os.execv({str(CODEX)!r}, ["codex", *sys.argv[1:]])\n'
        executable = codex.environment.write_file(
            "fake/bin/codex", f"#!{sys.executable}\n{PRELUDE}{delegation_source}{source}"
        )
        executable.chmod(0o755)
        codex.environment.install_program("codex", executable)
        return codex

    return install_script


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def wait_for_processes_to_exit(line):
    pids = [int(field) for field in line.split()]
    assert pids
    wait_until(lambda: not any(map(is_running, pids)), f"processes {pids} to exit")


def test_idle_timeout_kills_all_descendants(runner):
    result = runner.run_script(SPAWN_DESCENDANTS + "signal.pause()", idle_timeout=2)
    assert result.exit_reason == "idle_timeout"
    assert result.exit_code is None
    wait_for_processes_to_exit(runner.lines[0])


def test_cancellation_kills_all_descendants(runner):
    with pytest.raises(TurnCancelled):
        runner.run_script(SPAWN_DESCENDANTS + "signal.pause()", after_line=runner.cancel_event.set)
    wait_for_processes_to_exit(runner.lines[0])


def test_exception_in_line_handler_kills_all_descendants(runner):
    with pytest.raises(ZeroDivisionError):
        runner.run_script(SPAWN_DESCENDANTS + "signal.pause()", after_line=lambda: 1 / 0)
    wait_for_processes_to_exit(runner.lines[0])


@pytest.mark.parametrize("exit_code", [0, 3])
def test_grandchildren_with_inherited_pipes_are_killed_when_the_child_exits(runner, exit_code):
    result = runner.run_script(SPAWN_DESCENDANTS + f"os._exit({exit_code})")
    assert result.exit_reason == "exited"
    assert result.exit_code == exit_code
    wait_for_processes_to_exit(runner.lines[0])


def test_detached_grandchild_is_killed_after_a_successful_exit(runner):
    redirections = "stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL"
    assert (
        runner.run_script(
            SPAWN_DESCENDANTS.replace("Popen(pause_argv", f"Popen(pause_argv, {redirections}") + "os._exit(0)"
        ).exit_code
        == 0
    )
    wait_for_processes_to_exit(runner.lines[0])


def test_no_process_starts_after_cancellation(runner, tmp_path):
    runner.cancel_event.set()
    with pytest.raises(TurnCancelled):
        runner.run_script("open('started', 'w')")
    assert not (tmp_path / "started").exists()


def test_missing_executable_is_reported_as_spawn_failure(tmp_path):
    result, output = process.capture_output(process.Command([str(tmp_path / "absent")], tmp_path, {}, "tag"))
    assert result.exit_reason == "spawn_failed"
    assert output == ""
    assert "absent" in result.stderr


def test_stdout_is_split_only_at_newlines_and_includes_an_unterminated_line(runner):
    runner.run_script(r"sys.stdout.buffer.write('a\u2028b\rc\n\nlast'.encode())")
    assert runner.lines == ["a\u2028b\rc".encode(), b"last"]


def test_full_pipes_do_not_deadlock(runner):
    source = "print('o' * 10**6); print('e' * 10**6, file=sys.stderr); print(len(sys.stdin.read()))"
    assert runner.run_script(source, stdin=b"i" * 10**6).exit_code == 0
    assert runner.lines == [b"o" * 10**6, b"1000000"]


def test_unread_stdin_does_not_cause_an_error(runner):
    assert runner.run_script("sys.exit(2)", stdin=b"i" * 10**6).exit_code == 2


@pytest.mark.parametrize(
    ("extra_bytes", "expected_reason", "expected_lengths"),
    [(0, "exited", [process.MAX_LINE_BYTES]), (1, "line_too_long", [])],
)
def test_line_is_rejected_only_above_max_line_bytes(runner, extra_bytes, expected_reason, expected_lengths):
    assert (
        runner.run_script(
            f"sys.stdout.buffer.write(b'x' * {process.MAX_LINE_BYTES + extra_bytes} + b'\\n')"
        ).exit_reason
        == expected_reason
    )
    assert list(map(len, runner.lines)) == expected_lengths


def test_stderr_is_truncated_and_sanitized(runner):
    result = runner.run_script(f"sys.stderr.write('begin ' + '计 ' * 10**5 + '{API_KEY} \\x1b[2J end')")
    assert process.MAX_STDERR_BYTES == 12 * 1024
    assert process.MAX_STDERR_BYTES - 4 <= len(result.stderr.encode()) <= process.MAX_STDERR_BYTES
    assert result.stderr.endswith("计 [redacted API key] \ufffd[2J end")


@pytest.mark.parametrize("distance_from_end", [process.MAX_STDERR_BYTES, 2 * process.MAX_STDERR_BYTES])
@pytest.mark.parametrize("filler", [". ", f"{API_KEY} "], ids=["text", "keys"])
def test_stderr_truncation_leaves_no_partial_api_key(runner, distance_from_end, filler):
    trailing_text = (
        (filler * distance_from_end)[: distance_from_end - 30].rpartition(" ")[0].ljust(distance_from_end - 30)
    )
    result = runner.run_script(f"sys.stderr.write('. ' * 10**5 + '{API_KEY} {trailing_text}')")
    assert result.stderr
    assert "c3D4" not in result.stderr


def test_kill_orphan_processes_kills_only_processes_with_its_tag(tmp_path, monkeypatch):
    process_tag = str(tmp_path)
    monkeypatch.setenv(REVIEW_TAG_VARIABLE, process_tag)
    environments = [
        {REVIEW_TAG_VARIABLE: process_tag},
        {REVIEW_TAG_VARIABLE: process_tag},
        {REVIEW_TAG_VARIABLE: process_tag + "2"},
        {"OTHER": process_tag},
        {},
    ]
    echo_argv = [sys.executable, "-uc", "import sys\nfor line in sys.stdin: print(line, end='')", process_tag]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    children = [subprocess.Popen(echo_argv, env=env, **pipes) for env in environments]
    try:
        for child in children:
            child.stdin.write(b"ready\n")
            child.stdout.readline()
        assert kill_orphan_processes(process_tag) == 2
        assert [child.wait(30) for child in children[:2]] == [-9, -9]
        assert [child.communicate(b"alive\n", 30)[0] for child in children[2:]] == [b"alive\n"] * 3
        assert kill_orphan_processes(process_tag) == 0
    finally:
        for child in children:
            child.kill()
            child.wait()


def test_activity_of_a_5_mb_event_is_truncated(install_fake_codex):
    item = "{'type': 'command_execution', 'command': 'x ' * 2_500_000}"
    harness = install_fake_codex(f"start_thread(); emit_event('item.started', item={item}); finish_turn('fine')")
    assert harness.run_turn().text == "fine"
    assert list(map(len, harness.get_activity_texts("tool"))) == [200]


def test_reply_of_max_reply_bytes_is_not_truncated(install_fake_codex):
    harness = install_fake_codex(f"start_thread(); finish_turn('x' * {MAX_REPLY_BYTES})")
    assert len(harness.run_turn().text) == 8 * 2**20


@pytest.mark.parametrize(
    ("source", "expected_kind", "expected_text"),
    [
        (f"start_thread(); finish_turn('é' * {MAX_REPLY_BYTES // 2 + 1})", "oversize", "8 MB"),
        ("start_thread()\nwhile True: os.write(1, b'x' * 2**16)", "oversize", "64 MB"),
        ("start_thread()", "crashed", "no response"),
        ("finish_turn('fine')", "crashed", "no response"),
        ("start_thread(); finish_turn('fine'); sys.exit(1)", "crashed", "code 1"),
        ("start_thread(); finish_turn('fine'); os.kill(os.getpid(), 9)", "crashed", "signal 9"),
        (f"sys.exit('Error: bad {API_KEY}')", "crashed", "bad [redacted API key]"),
        (
            "start_thread(); emit_event('item.started', item={'type': 'web_search'}); signal.pause()",
            "sandbox",
            "web_search",
        ),
    ],
    ids=["long reply", "endless line", "no end", "no start", "exit 1", "killed", "stderr", "search"],
)
def test_invalid_output_or_exit_status_fails_the_turn(install_fake_codex, source, expected_kind, expected_text):
    failure = install_fake_codex(source).run_failing_turn()
    assert failure.kind == expected_kind
    assert expected_text in failure.cause
    assert API_KEY not in json.dumps(failure.model_dump())


def test_resume_fails_if_the_cli_starts_a_different_conversation(install_fake_codex):
    install_fake_codex("start_thread(); finish_turn('fine')").run_turn()
    harness = install_fake_codex(f"start_thread('{uuid.UUID(int=2, version=4)}'); finish_turn('fine')")
    assert harness.run_failing_turn().kind == "lost"
    assert harness.opened_conversation_ids == [THREAD_ID]


def test_retries_do_not_reset_the_idle_timer_and_the_last_is_reported(install_fake_codex):
    retry = "emit_event('error', message='Reconnecting... (status 503)')"
    harness = install_fake_codex(f"import time\nstart_thread()\nwhile True: {retry}; time.sleep(0.05)")
    harness.update_config(idle_timeout=2)
    failure = harness.run_failing_turn()
    assert failure.kind == "idle"
    assert "status 503" in failure.cause


def test_relative_path_entries_are_not_searched_for_the_cli(install_fake_codex, monkeypatch):
    harness = install_fake_codex("start_thread(); finish_turn('the installed one')")
    harness.environment.write_file(harness.root / "codex", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.chdir(harness.root)
    monkeypatch.setenv("PATH", f".::{os.environ['PATH']}")
    assert harness.run_turn().text == "the installed one"


def test_process_whose_environment_raises_system_error_is_skipped(monkeypatch):
    def raise_system_error(_):
        raise SystemError("<built-in function proc_environ> returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "environ", raise_system_error)
    assert kill_orphan_processes("a tag that no process has") == 0
