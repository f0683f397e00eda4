"""A review of a branch continues the latest finished review of that branch. The agents are scripted."""

import json
import shutil

import pytest

from codex_review.debate.verdict import get_exit_code
from codex_review.engine.options import FindingOption
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from support.debates import create_finding, create_reply
from support.repos import Repo
from support.reviewers import AFTER, Reviewers

LINES = "".join(f"line_{number} = {number}\n" for number in range(40))
GUARDED = LINES.replace("line_5 =", "guard()\nline_5 =")


@pytest.fixture(name="repo")
def create_repo(harness):
    """The branch `feature` changes app.py and long.py, and adds new.py."""
    repo = harness.repo
    repo.git("checkout", "app.py")
    repo.commit({"long.py": LINES}, "Add a long file")
    repo.git("checkout", "-b", "feature")
    repo.commit({"app.py": AFTER, "long.py": GUARDED, "new.py": "new = 1\n"}, "Add the feature")
    return repo


@pytest.fixture(name="review")
def create_review_runner(harness, repo):
    def run_review(*findings, fixed_ids=(), **options):
        harness.requests.clear()
        harness.reviewers = Reviewers(codex=[create_finding(item) for item in findings], rejected_ids=fixed_ids)
        session = harness.run_review(**options)
        assert session.state, session.error
        return session

    return run_review


def list_paged_files(session):
    return sorted({path for page in session.state.start.reading_plan.pages for path in page.files})


def advance_main(repo, files, command="rebase"):
    repo.git("checkout", "main")
    repo.commit(files, "Upstream work")
    repo.git("checkout", "feature")
    repo.git(command, "main")


def test_only_a_changed_file_gets_a_page(review, repo):
    first = review()
    repo.commit({"new.py": "new = 2\n"})
    second = review()
    report = json.loads(render_json_report(second.state))
    assert list_paged_files(second) == ["new.py"]
    assert report["previous_review"] == first.state.start.id
    assert (report["mode"], report["recheck_of"]) == ("code", None)
    assert report["scope"]["files"] == ["app.py", "long.py", "new.py"]
    assert {path: len(sides) for path, sides in report["coverage"]["files"].items()} == dict.fromkeys(
        report["scope"]["files"], 2
    )


def test_coverage_is_inherited_through_several_reviews(review, repo):
    first = review()
    repo.commit({"new.py": "new = 2\n"})
    review()
    shutil.rmtree(first.review_directory)
    repo.commit({"other.py": "other = 1\n"})
    assert list_paged_files(review()) == ["other.py"]


@pytest.mark.parametrize("command", ["rebase", "merge"])
def test_upstream_changes_alone_call_no_model(review, repo, harness, command):
    review()
    advance_main(repo, {"long.py": "import os\n" + LINES, "upstream.py": "x = 1\n"}, command)
    session = review()
    assert harness.requests == []
    assert get_exit_code(session.state, "major") == 0
    assert "3 unchanged files" in render_markdown_report(session.state)


def test_review_without_a_model_call_accepts_a_note(review, repo, harness):
    review()
    advance_main(repo, {"upstream.py": "x = 1\n"})
    state = harness.resume_review(review().review_directory, note="Look at the guard.").state
    assert state.outcome == "consensus"
    assert "Look at the guard." in harness.get_prompts("codex")[0]


@pytest.mark.parametrize("header", ["", "import os\n"])
def test_moved_line_is_read_again(review, repo, header):
    review()
    advance_main(repo, {"long.py": header + LINES})
    repo.commit({"long.py": header + LINES.replace("line_30 =", "guard()\nline_30 =")})
    assert list_paged_files(review()) == ["long.py"]


def test_mode_change_is_read_again(review, repo):
    review()
    (repo.path / "new.py").chmod(0o755)
    repo.commit()
    assert list_paged_files(review()) == ["new.py"]


def test_open_finding_is_checked_and_counts_for_the_exit_code(review, repo):
    review("C1")
    advance_main(repo, {"upstream.py": "x = 1\n"})
    session = review()
    assert list_paged_files(session) == []
    assert session.state.get_finding("C1").is_inherited
    assert get_exit_code(session.state, "major") == 1


def test_finding_of_the_user_is_inherited(review, repo, harness):
    review()
    advance_main(repo, {"upstream.py": "x = 1\n"})
    finding = FindingOption(repo.path / "app.py", 2, "Divides by zero.")
    harness.resume_review(review().review_directory, findings=(finding,))
    repo.commit({"new.py": "new = 2\n"})
    assert review().state.get_finding("U1").is_inherited


def test_branch_is_continued_from_another_worktree(review, repo, harness, tmp_path):
    review()
    repo.git("checkout", "main")
    repo.git("worktree", "add", tmp_path / "other", "feature")
    harness.repo = Repo(tmp_path / "other")
    harness.repo.commit({"new.py": "new = 2\n"})
    assert list_paged_files(review()) == ["new.py"]


def test_same_branch_name_in_another_repository_forms_no_chain(review, repo, harness, tmp_path):
    review()
    harness.repo = repo.clone(tmp_path / "clone")
    harness.repo.commit({"new.py": "new = 2\n"})
    assert review(scope={"base": "main"}).state.start.previous_review_id is None


def test_fixed_finding_passes(review, repo):
    review("C1")
    repo.commit({"app.py": AFTER + "# fixed\n"})
    state = review(fixed_ids=("C1",)).state
    assert state.get_finding("C1").status == "fixed"
    assert get_exit_code(state, "major") == 0


def test_prompt_names_changed_and_removed_files(review, repo, harness):
    review()
    repo.commit({"new.py": "new = 2\n", "long.py": LINES})
    session = review()
    diff = (session.review_directory / "material/since-previous.diff").read_text()
    assert "  new.py\nNo longer in scope:\n  long.py\n" in harness.get_prompts("codex")[0]
    assert "-new = 1\n+new = 2\n" in diff
    assert "-guard()\n" in diff


def test_reverted_file_gets_a_page(review, repo):
    review()
    repo.git("rm", "new.py")
    repo.commit({"long.py": LINES})
    assert list_paged_files(review()) == ["long.py", "new.py"]


def test_changed_lock_file_calls_the_agents(review, repo, harness):
    review()
    repo.commit({"uv.lock": "version = 1\n"})
    review()
    assert len(harness.get_prompts("codex")) == 1


def test_diff_since_the_previous_review_omits_a_hidden_file(review, repo):
    review()
    repo.git("mv", "new.py", ".env")
    repo.commit({"app.py": AFTER + "# more\n"})
    assert "new = 1" not in (review().review_directory / "material/since-previous.diff").read_text()


def test_failed_review_passes_on_only_its_finding_numbers(review, repo, harness):
    first = review()
    repo.commit({"new.py": "new = 2\n"})
    harness.before_reply = lambda side, request: "no reply" if side == "local" else None
    assert review("C1").state.outcome == "failed"
    harness.before_reply = lambda side, request: None
    session = review()
    assert session.state.start.previous_review_id == first.state.start.id
    assert list_paged_files(session) == ["new.py"]
    assert session.state.findings == {}
    assert "`id`: C2 first" in harness.get_prompts("codex")[0]


@pytest.mark.parametrize("is_recheck", [False, True])
def test_file_that_one_agent_did_not_read_gets_a_page(review, repo, harness, is_recheck):
    repo.commit({f"z{index}.py": "".join(f"v{index}_{line} = {line:045}\n" for line in range(450)) for index in (1, 2)})
    harness.select_pages = lambda side, paths: [path for path in paths if side == "local" or "002" not in path.name]
    first = review()
    harness.select_pages = lambda side, paths: paths
    session = review(previous_directory=first.review_directory if is_recheck else None)
    assert list_paged_files(session) == sorted(first.state.start.reading_plan.pages[1].files)
    assert session.state.outcome == "consensus"


def test_no_coverage_is_inherited_from_an_agent_that_had_not_finished(review, repo, harness):
    harness.before_reply = lambda side, request: create_reply(done=False) if side == "codex" else None
    assert review(max_rounds=2).state.outcome == "unresolved"
    harness.before_reply = lambda side, request: None
    advance_main(repo, {"upstream.py": "x = 1\n"})
    assert list_paged_files(review()) == ["app.py", "long.py", "new.py"]


def test_full_review_inherits_nothing_but_continues_the_numbering(review, harness):
    review("C1")
    session = review(is_full=True)
    assert session.state.start.previous_review_id is None
    assert list_paged_files(session) == ["app.py", "long.py", "new.py"]
    assert "`id`: C2 first" in harness.get_prompts("codex")[0]


def test_other_options_give_a_full_review(review):
    review()
    state = review(task="Check the locking.").state
    assert state.start.previous_review_id is None
    assert "had other options" in state.notices[0]


@pytest.mark.parametrize("scope", [{"commit": "HEAD"}, {"base": "main", "paths": ("app.py",)}, {"paths": ("app.py",)}])
def test_other_scope_does_not_continue_the_branch(review, scope):
    review("C1")
    assert review(scope=scope).state.start.previous_review_id is None


@pytest.mark.parametrize("arguments", [("--detach",), ("-b", "other")])
def test_detached_head_and_other_branch_form_no_chain(review, repo, arguments):
    review()
    repo.git("checkout", *arguments)
    repo.commit({"new.py": "new = 2\n"})
    assert review().state.start.previous_review_id is None


@pytest.mark.parametrize("merge_option", ["--no-ff", "--squash"])
def test_reused_branch_name_inherits_nothing(review, repo, merge_option):
    review("C1")
    repo.git("checkout", "main")
    repo.git("merge", merge_option, "feature")
    repo.commit(message="Merge the feature")
    repo.git("checkout", "-B", "feature")
    repo.commit({"app.py": AFTER + "# unrelated\n"}, "Start other work")
    state = review().state
    assert state.findings == {}
    assert "no longer has the work" in state.notices[0]


def test_fresh_clone_without_the_old_head_continues(review, repo, tmp_path):
    old_head = review("C1").state.start.scope.head
    advance_main(repo, {"long.py": "import os\n" + LINES})
    repo.commit({"app.py": "import os\n" + AFTER})
    clone = repo.clone(tmp_path / "clone")
    shutil.rmtree(repo.path)
    clone.path.rename(repo.path)
    session = review(scope={"base": "main"})
    assert repo.git("cat-file", "-t", old_head, check=False) == ""
    assert list_paged_files(session) == ["app.py"]
    assert session.state.get_finding("C1").citation.line == 3


def test_missing_objects_mean_that_every_file_changed(review, repo):
    first = review("C1")
    repo.git("commit", "--amend", "--message=Reword")
    repo.commit({"new.py": "new = 2\n"})
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    shutil.rmtree(first.review_directory / "store/objects/pack")
    session = review()
    assert list_paged_files(session) == ["app.py", "long.py", "new.py"]
    assert session.state.get_finding("C1").status == "agreed"


@pytest.mark.parametrize("name", ["journal.jsonl", "store/record.json"])
def test_damaged_review_gives_a_full_review_with_a_notice(review, repo, name):
    (review().review_directory / name).write_text("damaged\n")
    repo.commit({"new.py": "new = 2\n"})
    session = review()
    assert list_paged_files(session) == ["app.py", "long.py", "new.py"]
    assert "is damaged" in session.state.notices[0]


def test_branch_review_continues_a_recheck(review, repo):
    first = review("C1")
    repo.commit({"app.py": AFTER + "# fixed\n"})
    recheck = review(fixed_ids=("C1",), previous_directory=first.review_directory)
    repo.commit({"new.py": "new = 2\n"})
    session = review()
    assert session.state.start.previous_review_id == recheck.state.start.id
    assert list_paged_files(session) == ["new.py"]


@pytest.mark.parametrize("command", ["rebase", "merge"])
@pytest.mark.parametrize("is_uncommitted", [False, True])
def test_recheck_does_not_review_upstream_files(review, repo, command, is_uncommitted):
    if is_uncommitted:
        repo.write({"app.py": AFTER + "# draft\n"})
    first = review("C1")
    repo.commit({"app.py": AFTER + "# fixed\n"})
    advance_main(repo, {"upstream.py": "x = 1\n"}, command)
    session = review(previous_directory=first.review_directory)
    assert session.state.start.scope.files == first.state.start.scope.files
    assert list_paged_files(session) == ["app.py"]
    assert json.loads(render_json_report(session.state))["recheck_of"] == first.state.start.id


def test_recheck_keeps_its_base_if_the_target_has_the_work(review, repo):
    first = review("C1")
    repo.git("branch", "--force", "main", "feature")
    repo.write({"app.py": AFTER + "# fixed\n"})
    assert review(previous_directory=first.review_directory).state.start.scope.base == first.state.start.scope.base
