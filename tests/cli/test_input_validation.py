"""Validation of arguments and scopes, which precedes the first model call."""

import sys
import tempfile

import pytest

from codex_review.cli.config import get_config_path
from codex_review.storage import review_store


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--base nope", "No commit, branch or tag is called 'nope'"),
        ("absent.py", "no file or directory called 'absent.py'"),
        ("lsit", "Did you mean `codex-review list`"),
        ("--staged --commit HEAD", "cannot be combined"),
        ("--max-rounds 0", "not a positive integer"),
        ("--idle-timeout nan", "not a positive number"),
        ("--frobnicate", "unrecognized arguments: --frobnicate"),
        ("--output absent/report.md", "the directory absent does not exist"),
        pytest.param("--output " + "x" * 300, "File name too long", id="long output"),
        ("app.py --output ./app.py", "would overwrite an input file"),
        ("--output app.py", "would overwrite a file that is not a report"),
        ("--expose absent", "no such file or directory"),
        ("--profile absent", "absent.config.toml"),
        ("plan absent.md", "No such file"),
        ("plan .", "Is a directory"),
        ("plan /dev/null", "is empty"),
        ("plan /dev/zero", "exceeds the limit of 900,000"),
        ("report beef", "No review has an id that starts with 'beef'"),
        ("resume", "There is no review of"),
        ("resume --rule C1", "not ID=local"),
        ("replay app.py", "not a codex-review journal"),
        ("replay absent.jsonl", "No such file"),
    ],
)
def test_invalid_input_exits_with_code_2_and_names_the_cause(run_main, arguments, expected_message):
    exit_code, stdout, stderr = run_main(*arguments.split())
    assert exit_code == 2
    assert stdout == ""
    assert expected_message in stderr
    assert not list(review_store.get_reviews_directory().glob("*"))


@pytest.mark.parametrize(
    ("get_path", "argument"), [(get_config_path, "--dry-run"), (review_store.get_reviews_directory, "list")]
)
def test_symlink_loop_is_not_treated_as_a_missing_path(run_main, get_path, argument):
    path = get_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(path)
    exit_code, stdout, stderr = run_main(argument)
    assert exit_code != 0
    assert stdout == ""
    assert f"Cannot read {path}" in stderr


def test_empty_scope_exits_with_code_5(run_main, harness):
    harness.repo.commit()
    assert run_main().exit_code == 5


def test_task_without_changes_selects_the_whole_repository(run_main, harness):
    harness.repo.commit()
    assert "Scope: all of shop" in run_main("--task", "Is the mean right?", "--dry-run").stdout


def test_missing_cli_exits_with_code_4(run_main):
    exit_code, _, stderr = run_main()
    assert exit_code == 4
    assert "npm install -g @openai/codex" in stderr


def test_dry_run_prints_the_scope_and_prompts_and_stores_nothing(run_main, harness):
    harness.repo.write({"-odd.py": "x\n", ".env": "KEY=1\n"})
    exit_code, stdout, _ = run_main("app.py", "--dry-run", "--effort", "huge", "--", "-odd.py")
    assert exit_code == 0
    assert "Files: 2\n  -odd.py\n  app.py\nHidden: 1\n  .env\n" in stdout
    assert "Ignoring the effort 'huge'" in stdout
    assert stdout.count("You are one of two reviewers") == 2
    assert not review_store.get_reviews_directory().exists()


@pytest.mark.parametrize("report_format", ["markdown", "json", "sarif", "journal"])
def test_saved_report_does_not_replace_the_branch_as_default_scope(run_main, harness, report_format):
    harness.repo.git("checkout", "-b", "feature")
    harness.repo.commit()
    harness.run_review()
    harness.repo.write({"redirected.md": ""})
    for _ in range(2):  # the second run overwrites the first report
        assert run_main("report", "--format", report_format, "--output", "saved").exit_code == 0
    stdout = run_main("--dry-run").stdout
    assert "Scope: feature vs main" in stdout
    assert "Files: 1\n  app.py\n" in stdout
    assert "redirected.md (new and empty)\n  saved (written by codex-review)" in stdout


def test_saved_progress_brief_and_dry_run_are_excluded_from_the_scope(run_main, harness):
    harness.run_review()
    harness.repo.write(
        {
            "log": run_main("replay").stderr,
            "brief.md": run_main("implement", "--print").stdout,
            "dry": run_main("--dry-run").stdout,
        }
    )
    assert "Files: 1\n  app.py\n" in run_main("--dry-run").stdout


def test_expose_rejects_an_agent_config_directory_but_accepts_a_subdirectory(run_main, tmp_path):
    (tmp_path / "home/.claude/plans").mkdir(parents=True)
    assert "a login and transcripts" in run_main("--dry-run", "--expose", tmp_path / "home/.claude").stderr
    assert run_main("--dry-run", "--expose", tmp_path / "home/.claude/plans").exit_code == 0


@pytest.mark.parametrize("path", [".env", "link.md", "hard.md", "../hard.md", "../id_rsa"])
def test_secret_file_is_accepted_as_a_plan_only_if_exposed(run_main, harness, path):
    harness.repo.write(dict.fromkeys((".env", "../id_rsa"), "COLOUR=teal\n"))
    for link_path in ("hard.md", "../hard.md"):
        (harness.repo.path / link_path).hardlink_to(harness.repo.path / ".env")
    (harness.repo.path / "link.md").symlink_to(".env")
    exit_code, stdout, stderr = run_main("plan", path, "--dry-run")
    assert exit_code == 2
    assert stdout == ""
    assert f"--expose {path}" in stderr
    assert "COLOUR=teal" in run_main("plan", path, "--dry-run", "--expose", path).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux resolves /dev/stdin to the redirected file.")
@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_secret_file_on_stdin_is_rejected_as_a_plan(cli, path):
    cli.repo.write({".env": "COLOUR=teal\n"})
    process = cli.environment.run_command("sh", "-c", f"codex-review plan {path} --dry-run < .env", cwd=cli.repo.path)
    assert process.returncode == 2
    assert process.stdout == ""
    assert "looks like a secret file" in process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has regular files under /dev.")
def test_plan_in_dev_shm_is_labelled_with_its_file_name(run_main):
    with tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="queue", buffering=0) as plan_file:
        plan_file.write(b"Use a queue.")
        assert "Scope: plan queue" in run_main("plan", plan_file.name, "--dry-run").stdout


def test_recheck_rejects_a_root_that_was_replaced_by_a_file(run_main, harness, monkeypatch):
    review_id, root = harness.run_review().review_directory.name, harness.repo.path
    monkeypatch.chdir(root.parent)
    root.rename(root.with_name("moved"))
    root.touch()
    exit_code, _, stderr = run_main("recheck", review_id)
    assert exit_code == 2
    assert "no longer exists. Go to the work" in stderr
