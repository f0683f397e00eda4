"""A path that the user cannot read is reported, and never treated as missing."""

import os
import shutil

import pytest

DROPPED_CAPABILITIES = "-dac_override,-dac_read_search"
UNPRIVILEGED_PREFIX = (
    ("setpriv", f"--bounding-set={DROPPED_CAPABILITIES}", f"--inh-caps={DROPPED_CAPABILITIES}")
    if os.geteuid() == 0
    else ()
)
pytestmark = pytest.mark.skipif(
    bool(UNPRIVILEGED_PREFIX) and not shutil.which("setpriv"), reason="Without setpriv, root ignores file modes."
)


def run_with_mode(cli, path, *arguments, mode=0):
    """Run the command while `path`, which is relative to the repository, has `mode`."""
    path = cli.repo.path / path
    original_mode = path.stat().st_mode
    path.chmod(mode)
    try:
        return cli.environment.run_command(*UNPRIVILEGED_PREFIX, "codex-review", *arguments, cwd=cli.repo.path)
    finally:
        path.chmod(original_mode)


@pytest.mark.parametrize("mode", [0, 0o400])
@pytest.mark.parametrize("scope", ["", "--base main", ".", "sub", "sub/a.py"])
def test_unreadable_directory_with_tracked_files_exits_with_code_2(cli, scope, mode):
    cli.repo.commit({"sub/a.py": "a = 1\n"})
    cli.repo.write({"sub/a.py": "a = 2\n"})
    process = run_with_mode(cli, "sub", "--dry-run", *scope.split(), mode=mode)
    assert process.returncode == 2
    assert f"Cannot read the directory {cli.repo.path}/sub" in process.stderr


@pytest.mark.parametrize("scope", ["app.py", "--commit HEAD"])
def test_unreadable_directory_outside_the_scope_is_not_reported(cli, scope):
    cli.repo.git("stash")
    cli.repo.commit({"sub/a.py": "a = 1\n"})
    cli.repo.commit({"app.py": "b = 1\n"})
    assert "Left out: none" in run_with_mode(cli, "sub", "--dry-run", *scope.split()).stdout


@pytest.mark.parametrize("scope", ["", "."])
@pytest.mark.parametrize("directory", ["data", "new/data"])
@pytest.mark.parametrize(("ignore_pattern", "should_report"), [("", True), ("data/", False)])
def test_unreadable_untracked_directory_is_reported_unless_ignored(
    cli, scope, directory, ignore_pattern, should_report
):
    cli.repo.write({f"{directory}/rows": "1\n", "new/b.py": "b = 1\n", ".gitignore": f"{ignore_pattern}\n"})
    process = run_with_mode(cli, directory, "--dry-run", *scope.split())
    assert process.returncode == 0
    is_reported = f"{directory} (a directory that cannot be read)" in process.stdout
    assert is_reported == should_report, process.stdout[:600]


def test_unreadable_subdirectory_of_a_requested_ignored_directory_is_reported(cli):
    cli.repo.write({"build/a.py": "a = 1\n", "build/in/b.py": "b = 1\n", ".gitignore": "build/\n"})
    assert "build/in (a directory that cannot be read)" in run_with_mode(cli, "build/in", "build", "--dry-run").stdout


def test_recheck_exits_with_code_2_if_a_reviewed_directory_is_unreadable(cli):
    cli.repo.write({"sub/a.py": "a = 1\n"})
    cli.run_command(exit_code=1)
    cli.repo.write({"app.py": "fixed = True\n"})
    process = run_with_mode(cli, "sub", "recheck")
    assert process.returncode == 2
    assert f"Cannot read the directory {cli.repo.path}/sub" in process.stderr


def test_unreadable_stored_review_is_reported(cli):
    review_directory = cli.reviews_directory / cli.run_json_command("demo")["id"]
    for arguments in (["list", "--all"], ["report"], ["rm", review_directory.name]):
        for path, mode in ((review_directory, 0), (cli.reviews_directory, 0o400)):
            process = run_with_mode(cli, path, *arguments, mode=mode)
            assert process.returncode != 0
            assert str(review_directory) in process.stderr
            assert "Permission denied" in process.stderr
            assert "Traceback" not in process.stderr


@pytest.mark.parametrize(
    ("path", "mode", "arguments", "expected_message"),
    [
        ("../out", 0, "--output ../out/in/report.md", "Permission denied"),
        ("../out", 0, "--expose ../out/in", "Permission denied"),
        ("../out", 0, "../out/in/notes.txt", "Permission denied"),
        ("../out/in/notes.txt", 0o200, "--output ../out/in/notes.txt", "a file that cannot be read"),
        ("../.codex", 0, "--profile work", "Fix its permissions"),
    ],
)
def test_unreadable_argument_exits_with_code_2_and_names_the_cause(cli, path, mode, arguments, expected_message):
    notes_path = cli.environment.write_file("out/in/notes.txt", "original\n")
    process = run_with_mode(cli, path, *arguments.split(), mode=mode)
    assert process.returncode == 2
    assert expected_message in process.stderr
    assert notes_path.read_text() == "original\n"
