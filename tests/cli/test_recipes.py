"""Runs the recipes of docs/ci.md verbatim. The CI runners' own features, such as checkout and cache, are emulated."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support.debates import create_finding
from support.github_server import GH_EXECUTABLE, GitHubServer
from support.gitlab_server import GLAB_EXECUTABLE, HOST, GitLabServer
from support.model_server import Error
from support.repos import make_repo
from support.reviewers import AFTER, BEFORE, Reviewers

MANUAL_TEXT = (Path(__file__).parents[2] / "docs/ci.md").read_text()


def extract_recipe(heading):
    return re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", MANUAL_TEXT, re.DOTALL)[1]


def load_workflow_steps():
    return yaml.safe_load(extract_recipe("GitHub Actions"))["jobs"]["review"]["steps"]


@pytest.mark.parametrize("commit_argument", ["-a", "app.py"])
def test_pre_commit_hook_blocks_a_commit_only_if_it_has_findings(cli, server, commit_argument):
    cli.environment.write_file("shop/.git/hooks/pre-commit", extract_recipe("A pre-commit hook")).chmod(0o755)
    commit_argv = ("git", "commit", "-m", "Divide", commit_argument)
    process = cli.environment.run_command(*commit_argv, cwd=cli.repo.path)
    assert process.returncode == 1
    assert "Problem C1" in process.stderr

    server.script = Reviewers()
    cli.repo.write({"app.py": f"{AFTER}# fixed\n"})
    assert cli.environment.run_command(*commit_argv, cwd=cli.repo.path).returncode == 0
    assert cli.repo.git("status", "--short") == ""


@pytest.fixture
def run_push(cli):
    cli.repo.git("init", "--bare", cli.environment.home / "remote.git")
    cli.repo.git("remote", "add", "origin", cli.environment.home / "remote.git")
    cli.environment.write_file("shop/.git/hooks/pre-push", extract_recipe("A pre-push hook")).chmod(0o755)
    return lambda *arguments: cli.environment.run_command("git", "push", "origin", *arguments, cwd=cli.repo.path)


def test_pre_push_hook_reviews_the_pushed_commits_and_not_the_work_tree(cli, server, run_push):
    run_push("--no-verify", "main")
    cli.repo.git("switch", "--create", "feature")
    cli.repo.commit()
    cli.repo.git("switch", "main")
    cli.repo.stage({"uncommitted.py": "x = 1\n"})
    process = run_push("feature")
    assert process.returncode == 1
    assert "Problem C1" in process.stdout + process.stderr
    assert cli.run_json_command("report")["scope"]["files"] == ["app.py"]

    run_push("--no-verify", "feature")
    server.script = Reviewers()
    cli.repo.git("switch", "feature")
    cli.repo.commit()
    assert run_push("feature").returncode == 0
    assert cli.run_json_command("report")["scope"]["files"] == ["uncommitted.py"]


def test_pre_push_hook_skips_tags_deletions_and_known_commits(cli, server, run_push):
    run_push("--no-verify", "main")
    cli.repo.commit()
    cli.repo.git("tag", "v1")
    for refspec in ("v1", "main^:refs/heads/copy", ":copy"):
        assert run_push(refspec).returncode == 0
    assert not server.requests


def test_pre_push_hook_reviews_all_commits_for_an_empty_remote(cli, server, run_push):
    server.script = Reviewers()
    cli.repo.commit()
    assert run_push("main").returncode == 0
    assert len(cli.run_json_command("list")) == 2


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_workflow_passes_actionlint(tmp_path):
    (tmp_path / "review.yml").write_text(extract_recipe("GitHub Actions"))
    argv, env = [shutil.which("actionlint"), "review.yml"], {"HOME": str(tmp_path)}
    process = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout


def test_workflow_has_no_expression_in_a_script():
    assert not [step for step in load_workflow_steps() if "${{" in step.get("run", "")]


@pytest.fixture(name="upstream")
def create_upstream_repo(environment, server):
    server.script = Reviewers(codex=[create_finding("C1")])
    repo = make_repo(environment.home.parent / "upstream", {"app.py": BEFORE})
    repo.git("switch", "--create", "feature")
    repo.commit({"app.py": AFTER})
    return repo


def create_checkout(environment, upstream):
    """Return a new clone with a detached HEAD, always at the same path. Earlier jobs' transcripts are deleted."""
    for name in ("checkout", ".codex/sessions", ".claude/projects"):
        shutil.rmtree(environment.home / name, ignore_errors=True)
    clone = upstream.clone(environment.home / "checkout")
    clone.git("switch", "--detach")
    return clone


def assert_branch_life_cycle(run_job, upstream, server, list_resolved_flags):
    """A push with a finding, a rerun, and an amended push with the fix."""
    process = run_job()
    assert process.returncode == 1, process.stderr
    assert list_resolved_flags() == [False]

    request_count = len(server.requests)
    process = run_job()
    assert process.returncode == 1, process.stderr
    assert len(server.requests) == request_count
    assert list_resolved_flags() == [False]

    upstream.git("reset", "--hard", "main")
    upstream.commit({"app.py": AFTER.replace("/ count", "/ (count or 1)")})
    server.script = Reviewers(rejected_ids=("C1",))
    process = run_job()
    assert process.returncode == 0, process.stderr
    assert "1 fixed" in process.stderr
    assert list_resolved_flags() == [True]


@pytest.fixture(name="github")
def start_github_server(upstream):
    if not GH_EXECUTABLE:
        pytest.skip("gh is not installed")
    with GitHubServer(upstream) as mock:
        yield mock


@pytest.fixture
def run_workflow(environment, upstream, github, tmp_path):
    steps = {step.get("name") or step["uses"].partition("@")[0]: step for step in load_workflow_steps()}
    cached_directory = Path(steps["actions/cache/save"]["with"]["path"].replace("~", str(environment.home)))

    def run_job():
        clone = create_checkout(environment, upstream)
        github.connect_clone(clone, environment)
        summary_path = tmp_path / "step-summary.md"
        environment.env |= {"NUMBER": "7", "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary_path)}
        process = environment.run_command("bash", "-ec", steps["Review, publish and gate"]["run"], cwd=clone.path)
        assert (cached_directory / "reviews").is_dir(), process.stdout + process.stderr
        return process

    return run_job


def test_workflow_gates_publishes_and_continues_from_the_cache(run_workflow, upstream, server, github, tmp_path):
    assert_branch_life_cycle(run_workflow, upstream, server, lambda: [item.is_resolved for item in github.threads])
    assert len(github.comments) == 1
    assert "Problem C1" in (tmp_path / "step-summary.md").read_text()


def test_workflow_fails_and_posts_nothing_if_the_review_fails(run_workflow, server, github):
    server.script = lambda request: Error(401)
    assert run_workflow().returncode == 4
    assert not github.write_times


@pytest.mark.skipif(not GLAB_EXECUTABLE, reason="glab is not installed")
def test_gitlab_job_gates_publishes_and_continues_from_the_cache(environment, upstream, server, tmp_path):
    job = yaml.safe_load(extract_recipe("GitLab CI"))["codex-review"]
    (cached_path,), cache_directory = job["cache"]["paths"], tmp_path / "cache"

    def run_job():
        clone = create_checkout(environment, upstream)
        gitlab.connect_clone(clone, environment)
        environment.env |= {
            "CI_PROJECT_DIR": str(clone.path),
            "CI_MERGE_REQUEST_IID": "7",
            "GITLAB_HOST": job["variables"]["GITLAB_HOST"].replace("$CI_SERVER_URL", f"http://{HOST}"),
        }
        if cache_directory.exists():
            cache_directory.rename(clone.path / cached_path)
        process = environment.run_command("bash", "-ec", "\n".join(job["script"]), cwd=clone.path)
        environment.run_command("bash", "-ec", "\n".join(job["after_script"]), cwd=clone.path, check=True)
        (clone.path / cached_path).rename(cache_directory)
        return process

    with GitLabServer(upstream) as gitlab:
        assert_branch_life_cycle(run_job, upstream, server, lambda: [item.is_resolved for item in gitlab.threads])
    assert len(gitlab.comments) == 1


def test_skill_commands_review_preview_and_publish(environment, upstream, github):
    clone = upstream.clone(environment.home / "checkout")
    clone.git("branch", "main", "origin/main")
    github.connect_clone(clone, environment)
    skill_text = environment.run_command("codex-review", "skill", "--print").stdout
    review_command = re.search(r"^codex-review --headless.*", skill_text, re.MULTILINE)[0]
    process = environment.run_command("sh", "-c", f"{review_command} --base main", cwd=clone.path)
    review_id = re.search(r"Review (\w{8})", process.stderr)[1]
    comment_counts = []
    for command in re.findall(r"^codex-review publish.*", skill_text, re.MULTILINE):
        environment.run_command("sh", "-c", command.replace("ID", review_id), cwd=clone.path, check=True)
        comment_counts.append(len(github.comments))
    assert comment_counts == [0, 1]
