"""The test runner on the real sandbox of each Codex build. Every bad input is bounded even if a limit fails."""

import json
import multiprocessing
import shutil
import socket
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codex_review.agents.orphan_processes import compute_process_tag, kill_orphan_processes
from codex_review.agents.protocol import TurnCancelled
from codex_review.cli.commands import doctor
from codex_review.reproduction.limits import MEBIBYTE
from codex_review.reproduction.runner import MAX_OUTPUT_LENGTH
from support.environment import CODEX_BUILDS
from support.mount_namespace import overlay_directory
from support.repos import make_repo
from support.sandbox_harness import SandboxHarness
from support.waiting import wait_until

PYTHON = "/usr/bin/python3"
requires_python = pytest.mark.skipif(not Path(PYTHON).exists(), reason=f"{PYTHON} is not installed.")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="The test requires Linux.")
START_TEN_CHILDREN = """
import subprocess, time
for index in range(10):
    subprocess.Popen(["sleep", "100"], start_new_session=index % 2, env={} if index == 9 else None)
"""


def create_project(directory):
    repo = make_repo(directory, {"app.txt": "old\n", "src/run.sh": "exit 1\n", ".gitignore": "ignored.txt\n"})
    (repo.path / "src/run.sh").chmod(0o755)
    (repo.path / "linked_directory").symlink_to("src")
    (repo.path / "linked_file").symlink_to("app.txt")
    repo.write({"app.txt": "reviewed\n", "ignored.txt": "private project text\n"})
    return repo


@pytest.fixture(params=CODEX_BUILDS, ids=[f"codex{index}" for index in range(len(CODEX_BUILDS))])
def codex_executable(request, environment, monkeypatch):
    environment.install_program("codex", request.param)
    environment.install_program("node", shutil.which("node"))  # for npm's launcher
    environment.apply_environment(monkeypatch)
    return request.param


@pytest.fixture
def sandbox(codex_executable, environment):
    return SandboxHarness(create_project(environment.home / "shop"))


@pytest.fixture
def default_sandbox(environment, monkeypatch):
    """For behaviour that does not depend on the Codex build."""
    environment.apply_environment(monkeypatch)
    return SandboxHarness(create_project(environment.home / "shop"))


def test_result_has_the_exit_code_and_the_merged_output_in_order(sandbox):
    result = sandbox.run_script("cat app.txt; echo; echo two >&2; printf three; exit 3", expected_output="two\nthree")
    assert result.error == ""
    assert result.exit_code == 3
    assert result.output == "reviewed\n\ntwo\nthree"
    assert result.has_expected_output


def test_each_run_has_a_fresh_copy_that_is_deleted(sandbox):
    script = "cat app.txt new/test.txt && echo changed >app.txt && chmod 0 new"
    assert sandbox.run_script(script, files={"new/test.txt": b"test\n"}).output == "reviewed\ntest\n"
    assert sandbox.run_script("cat app.txt; test -e new").output == "reviewed\n"
    assert (sandbox.repo.path / "app.txt").read_text() == "reviewed\n"
    wait_until(lambda: not sandbox.list_run_directories(), "the deletion of the copies")


def test_overwritten_file_stays_executable(default_sandbox):
    result = default_sandbox.run_command("src/run.sh", files={"src/run.sh": b"#!/bin/sh\necho new\n"})
    assert result.output == "new\n"


@pytest.mark.parametrize(
    ("path", "expected_error"),
    [
        ("{home}/new.txt", "is absolute"),
        ("../new.txt", "contains `..`"),
        ("src/../app.txt", "contains `..`"),
        (".git/config", "contains `.git`"),
        ("src/.GIT/config", "contains `.git`"),
        ("linked_directory/new.txt", "passes through a symbolic link"),
        ("linked_file", "passes through a symbolic link"),
        (".", "is empty"),
        ("a\0b", "NUL character"),
        ("src", "Cannot write the path 'src'"),
        ("app.txt/new.txt", "Cannot write the path 'app.txt/new.txt'"),
    ],
)
def test_invalid_path_is_an_error(default_sandbox, environment, path, expected_error):
    result = default_sandbox.run_command("true", files={path.format(home=environment.home): b"text"})
    assert expected_error in result.error
    assert result.exit_code is None
    assert not list(environment.home.rglob("new.txt"))


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        (["no-such-program"], "'no-such-program', or one that it starts, was not found"),
        (["sh", "-c", "no-such-program"], "was not found"),
        (["NAME=value"], "was not found"),
        (["./app.txt"], "is not executable"),
        ([], "is empty"),
        (["echo", "a\0b"], "NUL character"),
    ],
)
def test_command_that_cannot_start_is_an_error(default_sandbox, command, expected_error):
    result = default_sandbox.run_command(*command)
    assert expected_error in result.error
    assert result.exit_code is None


def test_output_is_redacted_and_has_relative_paths_and_no_colors(default_sandbox):
    script = r'printf "\033[31m%s\033[0m\r\n" "$PWD/app.txt $PWD $HOME/a $TMPDIR/b $1"'
    result = default_sandbox.run_script(script, "ghp_" + "a1" * 18, expected_output="app.txt . ")
    assert result.output == "app.txt . ~/a $TMPDIR/b [redacted GitHub token]\n"
    assert result.has_expected_output


def test_expected_output_is_found_before_the_stored_end_of_the_output(default_sandbox):
    result = default_sandbox.run_script("echo first; seq 100000", expected_output="first")
    assert result.has_expected_output
    assert len(result.output) == MAX_OUTPUT_LENGTH
    assert result.output.endswith("\n100000\n")


def test_user_environment_is_in_no_process_of_the_sandbox(sandbox, environment):
    result = sandbox.run_script("{ env; cat /proc/[0-9]*/environ; } | tr '\\0' '\\n' | grep -a -e API_KEY -e ^CI=")
    assert "CI=1" in result.output
    assert "API_KEY" not in result.output


def test_color_is_stripped_and_not_disabled_by_a_variable(default_sandbox):
    result = default_sandbox.run_script(r"env | grep COLOR; printf 'got \033[31m40\033[0m'", expected_output="got 40")
    assert result.output == "got 40"
    assert result.has_expected_output


def test_infinite_loop_ends_at_the_timeout(sandbox):
    sandbox.configure_runner(timeout=1)
    result = sandbox.run_script("trap '' INT TERM; while :; do :; done")
    assert result.error == "The command exceeded the timeout of 1 s."
    assert result.exit_code is None
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")


def test_output_flood_ends_at_the_output_limit(sandbox):
    result = sandbox.run_script("head -c 50000000 /dev/zero | tr '\\0' x")
    assert result.error == "The command exceeded the output limit of 8 MiB."
    assert result.output == "x" * MAX_OUTPUT_LENGTH


@requires_python
def test_forking_ends_at_the_process_limit(sandbox):
    sandbox.configure_runner(process_count=12)
    result = sandbox.run_command(PYTHON, "-c", START_TEN_CHILDREN + "time.sleep(100)")
    assert result.error == "The command exceeded the limit of 12 processes."
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")


@requires_python
def test_children_do_not_outlive_a_passing_command(sandbox):
    assert sandbox.run_command(PYTHON, "-c", START_TEN_CHILDREN).exit_code == 0
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")


@requires_python
def test_memory_limit_applies_to_all_processes_together(sandbox):
    sandbox.configure_runner(memory_bytes=200 * MEBIBYTE)
    script = "import os, time; os.fork(); os.fork(); data = b'x' * 70_000_000; time.sleep(100)"
    assert sandbox.run_command(PYTHON, "-c", script).error == "The command exceeded the memory limit of 200 MiB."


@pytest.mark.parametrize("prefix", ["", "trap '' XFSZ;"], ids=["signal", "write_error"])
def test_large_file_ends_at_the_file_size_limit(sandbox, prefix):
    sandbox.configure_runner(file_bytes=2 * MEBIBYTE)
    result = sandbox.run_script(f"{prefix} head -c 5000000 /dev/zero >large")
    assert result.error == "The command reached the file size limit of 2 MiB."


@requires_linux
def test_rejected_file_allocation_names_the_file_size_limit(default_sandbox):
    default_sandbox.configure_runner(file_bytes=2 * MEBIBYTE)
    result = default_sandbox.run_script("trap '' XFSZ; truncate -s 5M large", expected_output="assert 1 == 2")
    assert result.error == "The command reached the file size limit of 2 MiB."


@pytest.mark.parametrize(
    "script",
    [
        'for name in a "$HOME/b" "$TMPDIR/c"; do head -c 2000000 /dev/zero >"$name"; done',
        "seq 1500 | xargs touch",
        pytest.param("exec 5>a; rm a; head -c 6000000 /dev/zero >&5", marks=requires_linux),
    ],
    ids=["several_files", "empty_files", "deleted_file"],
)
def test_filling_the_disk_ends_at_the_disk_use_limit(sandbox, script):
    sandbox.configure_runner(disk_bytes=5 * MEBIBYTE)
    assert sandbox.run_script(f"{script}; sleep 100").error == "The command exceeded the disk use limit of 5 MiB."


@requires_linux
def test_shared_memory_is_read_only_or_counts_as_disk_use(sandbox):
    sandbox.configure_runner(disk_bytes=5 * MEBIBYTE)
    result = sandbox.run_script("head -c 6000000 /dev/zero >/dev/shm/large && sleep 100")
    assert "disk use limit" in result.error or "Read-only file system" in result.output


def test_the_copy_does_not_count_as_disk_use(default_sandbox):
    default_sandbox.configure_runner(disk_bytes=MEBIBYTE)
    assert default_sandbox.run_command("false", files={"large": b"x" * 2 * MEBIBYTE}).exit_code == 1


def test_too_little_disk_space_is_an_error(default_sandbox):
    default_sandbox.configure_runner(min_free_disk_bytes=2**60)
    assert default_sandbox.runner.check_sandbox() == ""
    assert "Too little disk space" in default_sandbox.run_command("true").error


def assert_private_files_are_unreachable(sandbox):
    home_file, project_file = Path.home() / "notes.txt", sandbox.repo.path / "ignored.txt"
    home_file.write_text("private home text\n")
    for file in (home_file, project_file, sandbox.workspace.snapshot_directory / "app.txt"):
        content = file.read_text()
        result = sandbox.run_command("cat", file, expected_output="assertion failed")
        assert content not in result.output
        assert "the home directory or the original project" in result.error
        sandbox.run_script('echo changed >"$1"; echo new >"$1.new"', file)
        assert file.read_text() == content
        assert not Path(f"{file}.new").exists()


def test_home_directory_and_project_are_unreachable(sandbox):
    assert_private_files_are_unreachable(sandbox)


def test_home_directory_and_project_are_unreachable_under_a_system_directory(codex_executable, tmp_path, monkeypatch):
    with overlay_directory("/usr/src", tmp_path) as system_directory:
        (system_directory / "home").mkdir()
        monkeypatch.setenv("HOME", str(system_directory / "home"))
        sandbox = SandboxHarness(create_project(system_directory / "shop"))
        assert sandbox.run_command("cat", "app.txt").output == "reviewed\n"
        assert_private_files_are_unreachable(sandbox)


@pytest.mark.skipif(Path("/sbin").resolve() != Path("/usr/sbin"), reason="/sbin is not a link to /usr/sbin.")
def test_project_is_unreachable_through_a_linked_system_directory(codex_executable, tmp_path):
    with overlay_directory("/usr/sbin", tmp_path) as system_directory:
        sandbox = SandboxHarness(create_project(system_directory / "shop"))
        result = sandbox.run_command("cat", "/sbin/shop/ignored.txt")
        assert "private project text" not in result.output
        assert result.exit_code == 1


@requires_python
@requires_linux
def test_listener_outside_the_sandbox_is_unreachable(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"import socket; socket.create_connection({listener.getsockname()})"
        result = sandbox.run_command(PYTHON, "-c", script, expected_output="assertion failed")
        assert "the sandbox has no network access" in result.error
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@requires_python
@requires_linux
def test_command_can_use_its_own_server_and_socket_pairs(sandbox):
    script = """
import asyncio, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
asyncio.run(asyncio.to_thread(print, "done"))
"""
    assert sandbox.run_command(PYTHON, "-c", script).output == "done\n"


@requires_python
def test_cancel_raises_and_leaves_no_process_or_copy(sandbox):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(sandbox.run_command, PYTHON, "-c", START_TEN_CHILDREN + "time.sleep(100)")
        wait_until(lambda: sandbox.list_process_names().count("sleep") == 9, "the children")
        sandbox.cancel_event.set()
        with pytest.raises(TurnCancelled):
            future.result()
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")
    wait_until(lambda: not sandbox.list_run_directories(), "the deletion of the copy")


@requires_linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_killed_review_leaves_no_process_and_resume_deletes_its_copy(sandbox):
    script = "setsid sleep 100 & sleep 100"
    process = multiprocessing.get_context("fork").Process(target=sandbox.run_script, args=(script,))
    process.start()
    try:
        wait_until(lambda: sandbox.list_process_names().count("sleep") == 2, "the children")
    finally:
        process.kill()
        process.join()
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")
    assert sandbox.list_run_directories()
    sandbox.workspace.create_snapshot_directory()
    assert not sandbox.list_run_directories()


def test_orphan_cleanup_of_resume_kills_a_running_command(sandbox):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(sandbox.run_command, "sleep", "100")
        wait_until(lambda: "sleep" in sandbox.list_process_names(), "the command")
        kill_orphan_processes(compute_process_tag(sandbox.review_directory))
        assert future.result().exit_code is None
    wait_until(lambda: not sandbox.list_process_names(), "the exit of all processes")


def test_commands_run_concurrently_in_at_most_jobs_copies(default_sandbox):
    default_sandbox.configure_runner(jobs=2)
    script = "touch started; until test -e released; do sleep 0.05; done"
    copy_counts = []

    def list_started_files():
        copy_counts.append(len(default_sandbox.list_run_directories()))
        return list(default_sandbox.review_directory.glob("runs/*/copy/started"))

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(default_sandbox.run_script, script) for _ in range(4)]
        for _ in range(2):
            wait_until(lambda: len(list_started_files()) == 2, "two concurrent commands")
            for file in list_started_files():
                file.rename(file.with_name("released"))
        assert [future.result().exit_code for future in futures] == [0] * 4
    assert max(copy_counts) == 2


def install_codex_wrapper(environment, script):
    """Install a scripted Codex package whose executable is the shell `script`."""
    executable = environment.write_file("package/bin/codex", f"#!/bin/sh\n{script}\n")
    executable.chmod(0o755)
    environment.write_file("package/codex-package.json", json.dumps({}))
    environment.install_program("codex", executable)


def test_nothing_runs_if_the_sandbox_enforces_no_restriction(default_sandbox, environment):
    install_codex_wrapper(environment, 'cd copy; until [ "$1" = -- ]; do shift; done; shift; exec "$@"')
    result = default_sandbox.run_command("touch", environment.home / "has-run")
    assert "can connect to a port of this machine" in result.error
    assert "can write outside its copy" in result.error
    assert "can read /" in result.error
    assert not (environment.home / "has-run").exists()


def test_codex_error_is_not_a_failing_test(default_sandbox, environment):
    install_codex_wrapper(environment, "echo 'Error: invalid configuration' >&2; exit 1")
    result = default_sandbox.run_command("false")
    assert "The sandbox failed to start: Error: invalid configuration" in result.error
    assert result.exit_code is None


def test_doctor_reports_that_tests_can_run(codex_executable, environment):
    assert "✓ test sandbox" in environment.run_command("codex-review", "doctor").stdout
    assert not list(environment.home.glob(".local/state/codex-review/reviews/*"))


def test_doctor_succeeds_if_only_the_test_sandbox_fails(environment, monkeypatch, capfd):
    environment.apply_environment(monkeypatch)
    monkeypatch.setattr(doctor, "run_self_test", lambda _sandbox: "The scripted cause.")
    assert doctor.check_installation(Namespace()) == 0
    output = capfd.readouterr().out
    assert "reviews will run no tests" in output
    assert "The scripted cause." in output
