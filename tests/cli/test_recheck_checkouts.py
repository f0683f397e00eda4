"""A recheck accepts a checkout that contains the reviewed change. A missing change is not treated as a fix."""

import subprocess

import pytest

from codex_review.storage import review_store
from support.debates import create_finding
from support.repos import GIT_ENV
from support.reviewers import Reviewers

SHELL_COMMANDS = {
    "COMMIT": "git commit -qam work",
    "BRANCH": "git checkout -qb f && git commit -qam work",
    "FIX": "sed -i.bak 's,/ count,/ count if count else 0,' app.py && rm app.py.bak",
    "PULL": "sed -i.bak 's,return total,return int(total),' app.py && rm app.py.bak && git commit -qam theirs",
    "EDIT": "echo '# more' >> app.py",
    "ADD": "git checkout -q app.py && echo 'x = 1 / 0' >> app.py",
    "REWRITE": "sed -i.bak 's,1 / 0,0,' app.py && rm app.py.bak",
}


@pytest.fixture
def recheck_after(harness, run_main, monkeypatch):
    """Return a function that runs `steps` and then returns the result of `recheck --dry-run`.

    Steps are separated by "; ". Each is REVIEW [COMMIT], RECHECK, a key of SHELL_COMMANDS or a shell command.
    """
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)

    def run_steps_and_recheck(steps, *options):
        review_directory = None
        for step in steps.split("; "):
            if step.startswith("REVIEW"):
                commit = step.partition(" ")[2]
                review_directory = harness.run_review(scope={"commit": commit} if commit else {}).review_directory
            elif step == "RECHECK":
                harness.reviewers = Reviewers()
                review_directory = harness.run_review(previous_directory=review_directory).review_directory
            else:
                subprocess.run(SHELL_COMMANDS.get(step, step), shell=True, cwd=harness.repo.path, check=True)
        return run_main("recheck", "--dry-run", *options)

    return run_steps_and_recheck


@pytest.mark.parametrize(
    "steps",
    [
        "REVIEW; FIX",
        "REVIEW; BRANCH; git checkout -q main; git cherry-pick -x f; FIX",
        "BRANCH; REVIEW; git branch backup; FIX; git commit -qa --amend --no-edit",
        "REVIEW; git stash -q; git stash pop -q; FIX",
        "REVIEW; BRANCH; FIX; COMMIT",
        "BRANCH; REVIEW; FIX; COMMIT; git checkout -q main; git cherry-pick -x main..f",
        "REVIEW; git worktree add -q ../w; FIX",
        "REVIEW; COMMIT; git worktree add -q ../w; FIX",
        "REVIEW; EDIT; git stash -q; git stash apply -q",
        "REVIEW; COMMIT; git checkout -qb other HEAD~; EDIT; COMMIT; git checkout -q main; FIX",
        "ADD; EDIT; REVIEW; COMMIT; REWRITE; git commit -qa --amend --no-edit",
        "ADD; EDIT; REVIEW; COMMIT; echo x > new.py; git stash -qu; REWRITE",
        "BRANCH; REVIEW; git checkout -q main; git commit -q --allow-empty -m on; git rebase -q main f; FIX",
        "BRANCH; REVIEW; git checkout -q main; git merge -q --squash f; COMMIT; git branch -qD f; FIX",
    ],
)
def test_recheck_accepts_common_fix_workflows(recheck_after, steps):
    exit_code, stdout, stderr = recheck_after(steps)
    assert exit_code == 0
    assert stderr == ""
    assert "Files: 1\n  app.py\n" in stdout


@pytest.mark.parametrize(
    ("steps", "expected_message"),
    [
        ("echo x > new.py; REVIEW; git stash -q", "equals its base version"),
        ("REVIEW; EDIT; git stash -q", "equals its base version"),
        ("ADD; REVIEW; REWRITE; git stash -q", "equals its base version"),
        ("REVIEW; FIX; BRANCH; git checkout -q main", "equals its base version"),
        ("REVIEW; git checkout -q app.py", "equals its base version"),
        ("BRANCH; REVIEW; git revert --no-edit HEAD", "equals its base version"),
        ("BRANCH; REVIEW; git checkout -q main; git branch -qD f", "this checkout does not have"),
        ("BRANCH; REVIEW; git checkout -qb g; FIX; git commit -qa --amend --no-edit", "on the branch f"),
        ("COMMIT; EDIT; COMMIT; REVIEW HEAD; git reset -q --hard HEAD~", "equals its base version"),
        ("rm app.py; REVIEW; git stash -q", "equals its base version"),
        ("REVIEW; echo x > new.py; RECHECK; git stash -q", "equals its base version"),
        ("REVIEW; EDIT; RECHECK; git stash -q", "equals its base version"),
        ("REVIEW; EDIT; RECHECK; BRANCH; git checkout -q main", "equals its base version"),
        ("BRANCH; REVIEW; git checkout -q main; EDIT; COMMIT; git checkout -q --detach", "on the branch f"),
        ("BRANCH; REVIEW; FIX; git commit -qa --amend --no-edit; git checkout -q main", "does not have"),
        ("BRANCH; REVIEW; EDIT; COMMIT; RECHECK; git commit -q --amend -m new; git checkout -q main", "does not have"),
        ("BRANCH; git checkout -q main; REVIEW f", "on the branch f"),
        ("git tag theirs $(git stash create); git checkout -q .; REVIEW theirs", "that this checkout does not have"),
    ],
)
def test_recheck_without_the_reviewed_change_requires_here(recheck_after, run_main, steps, expected_message):
    exit_code, _, stderr = recheck_after(steps)
    assert exit_code == 2
    assert expected_message in stderr
    assert run_main("recheck", "--dry-run", "--here").exit_code == 0


def test_recheck_uses_another_worktree_only_when_run_inside_it(recheck_after, run_main, harness, monkeypatch):
    assert (
        recheck_after("BRANCH; REVIEW; git worktree add -qb fix ../other; echo fixed > ../other/app.py").exit_code == 5
    )
    review_id = review_store.find_latest_review(harness.repo.path).name
    monkeypatch.chdir(worktree_path := harness.repo.path.with_name("other"))
    assert f"Root: {worktree_path}\n" in run_main("recheck", review_id, "--dry-run").stdout


def test_recheck_of_uncommitted_changes_rejects_another_worktree(recheck_after, run_main, harness, monkeypatch):
    recheck_after("git worktree add -qb fix ../other; REVIEW")
    review_id = review_store.find_latest_review(harness.repo.path).name
    monkeypatch.chdir(harness.repo.path.with_name("other"))
    exit_code, _, stderr = run_main("recheck", review_id, "--dry-run")
    assert exit_code == 2
    assert "equals its base version" in stderr


def test_recheck_here_accepts_copied_repository(recheck_after, run_main, harness, monkeypatch):
    recheck_after("REVIEW; FIX; cp -R . ../copy")
    review_id = review_store.find_latest_review(harness.repo.path).name
    monkeypatch.chdir(copy_path := harness.repo.path.with_name("copy"))
    assert f"Root: {copy_path}\n" in run_main("recheck", review_id, "--dry-run", "--here").stdout


def test_recheck_of_moved_repository_requires_here(recheck_after, run_main, harness, monkeypatch):
    recheck_after("REVIEW; FIX")
    review_id = review_store.find_latest_review(harness.repo.path).name
    monkeypatch.chdir(moved_path := harness.repo.path.rename(harness.repo.path.with_name("moved")))
    exit_code, _, stderr = run_main("recheck", review_id, "--dry-run")
    assert exit_code == 2
    assert "no longer exists" in stderr
    assert "--here" in stderr
    stdout = run_main("recheck", review_id, "--dry-run", "--here").stdout
    assert f"Root: {moved_path}\n" in stdout
    assert "Files: 1\n  app.py\n" in stdout


def test_unfinished_recheck_can_be_restarted(recheck_after, run_main, harness):
    review_directory = harness.run_review().review_directory
    recheck_after("FIX")
    harness.before_reply = lambda side, request: "no reply"
    assert harness.run_review(previous_directory=review_directory).state.outcome == "failed"
    restart_command = f"codex-review recheck {review_directory.name}"
    assert restart_command in recheck_after("EDIT").stderr
    assert restart_command in run_main("resume").stderr
    assert run_main("recheck", review_directory.name, "--dry-run").exit_code == 0


@pytest.mark.parametrize("recheck_steps", ["", "echo y > other.py; RECHECK; "])
@pytest.mark.parametrize(("setup_step", "removal_step"), [("true", "git stash -q"), ("BRANCH", "git checkout -q main")])
def test_recheck_is_not_resumed_after_the_reviewed_change_is_removed(
    recheck_after, run_main, harness, recheck_steps, setup_step, removal_step
):
    recheck_after(f"{setup_step}; REVIEW; {recheck_steps}echo x > new.py")
    harness.before_reply = lambda side, request: "no reply"
    assert (
        harness.run_review(previous_directory=review_store.find_latest_review(harness.repo.path)).state.outcome
        == "failed"
    )
    recheck_after(removal_step)
    exit_code, _, stderr = run_main("resume")
    assert exit_code == 2
    assert "changed since they were reviewed: app.py." in stderr


@pytest.mark.parametrize("steps", ["mv new.py sums.py; echo 0 >> sums.py", "git add .; COMMIT; git mv new.py sums.py"])
def test_recheck_follows_the_rename_of_a_new_file(recheck_after, harness, steps):
    harness.reviewers = Reviewers(codex=[create_finding("C1", path="new.py", line=1, quote="1000")])
    exit_code, stdout, stderr = recheck_after(f"seq 1000 1040 > new.py; REVIEW; {steps}")
    assert exit_code == 0
    assert stderr == ""
    assert "sums.py" in stdout


def test_recheck_requires_the_change_in_every_file_with_a_finding(recheck_after, harness):
    harness.reviewers = Reviewers(
        codex=[create_finding("C1"), create_finding("C2", path="new.py", line=1, quote="1000")]
    )
    exit_code, _, stderr = recheck_after("seq 1000 1040 > new.py; REVIEW; git stash -q; git stash drop -q")
    assert exit_code == 2
    assert "missing from app.py" in stderr
