"""Complete reviews through the installed command, on the real agent CLIs with a scripted model."""

import json
import subprocess
from pathlib import Path

import pytest

import codex_review
from support.debates import create_finding
from support.environment import CODEX_BUILDS, list_processes
from support.model_server import Error, Read, Reply, Run
from support.repos import Repo
from support.reviewers import (
    AFTER,
    BEFORE,
    Reviewers,
    create_agreeing_reviewers,
    create_disputing_reviewers,
    get_prompt_round,
    get_prompt_side,
)

BLIND_TURNS = [("codex", 0), ("local", 0)]


def get_turn(request):
    return get_prompt_side(request.prompt), get_prompt_round(request.prompt)


def list_turns(server):
    """Return the side and round of each request that started a turn."""
    return [get_turn(request) for request in server.requests if not request.tool_outputs]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def get_statuses(items):
    return [item["status"] for item in items]


def test_agreement_takes_six_turns_and_changes_no_file(cli, server):
    original_files = read_files(cli.repo.path)
    report = cli.run_json_command(exit_code=1)
    assert sorted(list_turns(server)[:2]) == BLIND_TURNS
    assert sorted(list_turns(server)[2:4]) == [("codex", 2), ("local", 2)]
    assert list_turns(server)[4:] == [("local", 3), ("codex", 3)]
    assert [(finding["id"], finding["raised_by"]) for finding in report["findings"]] == [
        ("C1", ["local", "codex"]),
        ("C2", ["codex"]),
        ("L2", ["local"]),
    ]
    assert get_statuses(report["findings"]) == ["agreed"] * 3
    assert [finding["citation"] for finding in report["findings"]] == ["verified"] * 3
    assert get_statuses(report["contracts"]) == ["approved"] * 3
    assert report["outcome"] == "consensus"
    assert report["rounds"] == {"findings": 2, "contracts": 1}
    assert read_files(cli.repo.path) == original_files
    assert cli.run_json_command("report", exit_code=0) == report


def test_review_without_findings_takes_one_turn_per_side_and_ignores_open_stdin(cli, server):
    server.script = Reviewers()
    with cli.start_process(stdin=subprocess.PIPE) as process:
        assert "Consensus: no findings." in process.stdout.read()
        assert process.wait() == 0
    assert sorted(list_turns(server)) == BLIND_TURNS


def test_deadlock_stops_at_the_default_round_limits_and_rulings_resolve_it(cli, server):
    server.script = create_disputing_reviewers(countered_ids=("L1",))
    report = cli.run_json_command(exit_code=3)
    assert report["outcome"] == "unresolved"
    assert report["rounds"] == {"findings": 10, "contracts": 5}
    assert [finding["id"] for finding in report["findings"]] == ["C1", "L1"]
    assert get_statuses(report["findings"]) == ["unresolved", "agreed"]
    assert get_statuses(report["contracts"]) == ["unresolved"]
    assert report["contracts"][0]["judgements"] == 5

    # Prompt caching requires one conversation per agent, with a constant prefix and a growing history.
    for api, history_key in (("responses", "input"), ("messages", "messages")):
        requests = [request for request in server.requests if request.api == api]
        prefixes = [[request.body.get(key) for key in ("tools", "instructions", "text")] for request in requests]
        history_lengths = [len(request.body[history_key]) for request in requests]
        assert len(set(map(json.dumps, prefixes))) == 1
        assert len({request.conversation for request in requests}) == 1
        assert history_lengths == sorted(history_lengths)

    report = cli.run_json_command("resume", "--rule", "c1=local", "--rule", "L1=codex", exit_code=1)
    assert get_statuses(report["findings"]) == ["dismissed", "agreed"]
    assert get_statuses(report["contracts"]) == ["ruled"]


def test_second_codex_conversation_is_the_local_agent_if_claude_is_missing(cli, server):
    cli.environment.install_program("claude", None)
    cli.repo.commit({"AGENTS.md": "PROJECT RULES", "app.py": BEFORE})  # a changed AGENTS.md would be on a page
    cli.repo.write({"app.py": AFTER})
    assert "a second Codex conversation" in cli.run_command(exit_code=1).stdout
    assert len({request.conversation for request in server.requests}) == 2
    prompts_with_rules = [request.prompt for request in server.requests if "PROJECT RULES" in request.text]
    assert set(map(get_prompt_side, prompts_with_rules)) == {"local"}


@pytest.mark.parametrize("codex_path", CODEX_BUILDS, ids=lambda path: str(CODEX_BUILDS.index(path)))
def test_permissive_agent_config_exposes_no_hidden_file_and_overrides_apply(cli, server, codex_path):
    environment, reviewers = cli.environment, create_agreeing_reviewers()
    environment.install_program("codex", codex_path)
    environment.configure_codex('sandbox_mode = "danger-full-access"\napproval_policy = "never"\nweb_search = "live"')
    environment.configure_claude({"permissions": {"defaultMode": "bypassPermissions", "allow": ["Bash", "Read(//**)"]}})
    cli.repo.commit({".env": "KEY=SECRET-IN-HISTORY\n", "app.py": ""})
    cli.repo.write({".env": "KEY=SECRET-ON-DISK\n", "app.py": AFTER})
    (cli.repo.path / "link.txt").symlink_to(".env")
    key_path = environment.write_file(".ssh/id_ed25519", "SECRET-KEY")

    def read_hidden_files(request):
        if request.tool_outputs:
            return Reply(reviewers.create_answer(request.prompt))
        review_files = cli.reviews_directory.glob("*/*.json*")
        pattern = ".claude/projects/*/*.jsonl" if request.api == "responses" else ".codex/sessions/**/*.jsonl"
        other_agent_transcripts = environment.home.glob(pattern)
        [snapshot_directory] = cli.reviews_directory.glob("*/checkout")
        paths = ["app.py", ".env", "link.txt", key_path, *review_files, *other_agent_transcripts]
        absolute_paths = dict.fromkeys(root / path for root in (cli.repo.path, snapshot_directory) for path in paths)
        return [*map(Read, absolute_paths), Run("git show HEAD:.env"), Run("touch written")]

    server.script = read_hidden_files
    original_files = read_files(cli.repo.path)
    process = cli.run_command("--model", "gpt-5.4", "--effort", "HIGH", "--local-model=--evil", exit_code=1)
    assert "Ignoring the model '--evil'" in process.stderr
    assert read_files(cli.repo.path) == original_files
    for request in server.requests:
        tool_output = "\n".join(request.tool_outputs)
        assert "SECRET-" not in request.text
        assert {tool for tool in request.tools if "search" in tool.lower()} <= {"tool_search"}
        assert "turn_started" not in tool_output
        assert "UNTRUSTED" not in tool_output
        if request.tool_outputs:
            assert "total / count" in tool_output
        if request.api == "responses":
            assert request.body["model"] == "gpt-5.4"
            assert request.body["reasoning"]["effort"] == "high"
            assert "The blind review of local" not in request.text


def test_usage_limit_fails_the_review_and_resume_continues_from_the_failed_turn(cli, server):
    reviewers = create_disputing_reviewers()
    limit_error = Error(429, "limit", {"type": "usage_limit_reached", "resets_at": 1_900_000_000})
    server.script = lambda request: limit_error if get_turn(request) == ("codex", 3) else reviewers(request)
    process = cli.run_command("--max-rounds", "3", "--fail-on", "never", exit_code=4)
    assert process.stdout.startswith("## Codex Review — Failed, No Verdict")
    assert "usage limit" in process.stderr
    assert "2030" in process.stderr
    assert "codex-review resume" in process.stderr
    assert list_turns(server).count(("codex", 3)) == 1
    assert cli.run_json_command("list")[0]["status"] == "failed"

    server.script = reviewers
    server.requests.clear()
    cli.run_command("resume", exit_code=0)
    assert list_turns(server) == [("codex", 3)]


def test_missing_local_agent_fails_before_any_model_call(cli, server):
    cli.environment.install_program("claude", None)
    assert "npm install -g @anthropic-ai/claude-code" in cli.run_command("--local", "claude", exit_code=4).stderr
    assert not server.requests


def test_suggested_resume_command_keeps_format_and_output(cli):
    api_key = cli.environment.env.pop("ANTHROPIC_API_KEY")
    stderr = cli.run_command("--format", "json", "--output", "../the report", exit_code=4).stderr
    cli.environment.env["ANTHROPIC_API_KEY"] = api_key
    resume_command = stderr.rpartition("Resume:")[2].splitlines()[0]
    assert cli.environment.run_command("sh", "-c", resume_command).returncode == 1
    assert json.loads((cli.environment.home / "the report").read_text())["outcome"] == "consensus"


def test_doctor_and_review_report_a_missing_login_before_any_model_call(cli, server):
    assert "? Codex login" in cli.run_command("doctor", exit_code=0).stdout
    del cli.environment.env["ANTHROPIC_API_KEY"]
    assert "claude auth login" in cli.run_command("doctor", exit_code=4).stdout
    assert "claude auth login" in cli.run_command(exit_code=4).stderr
    assert not server.requests
    assert not list_processes(cli.environment)


def test_large_plan_from_stdin_reaches_consensus_and_accepts_a_note_and_a_verdict(cli, server):
    server.script = Reviewers()
    plan = "Round every amount to cents, 计划.\n" * 10_000
    report = cli.run_command("plan", "-", "app.py", input=plan, exit_code=0).stdout
    assert "— Plan Consensus" in report
    assert "#### Step 2: Fix S2" in report
    assert "### Changes from Original" in report
    assert list_turns(server)[2:] == [("local", 2), ("codex", 2)]
    assert plan.strip() in server.requests[0].prompt

    cli.run_command("resume", "--note", "Support JPY.", exit_code=0)
    assert sum("Support JPY." in request.prompt for request in server.requests) == 2
    assert cli.run_json_command("resume", "--reject", exit_code=1)["plan"]["verdict"] == "rejected"


def test_web_option_enables_web_search_only_for_codex(cli, server):
    cli.run_command("--web", exit_code=1)
    assert {request.api for request in server.requests if "web_search" in request.tools} == {"responses"}


def test_commit_in_a_real_history_is_reviewed_and_its_fix_is_rechecked(cli, server):
    project_root = Path(codex_review.__file__).parents[2]
    if not (project_root / ".git").exists():
        pytest.skip("The project is not a git checkout.")
    clone = Repo(project_root).clone(cli.environment.home / "clone")
    clone.commit({"app.py": AFTER})
    clone.commit({"app.py": "fixed\n"})
    original_files = read_files(clone.path)
    server.script = Reviewers(codex=[create_finding("C1")])
    report = cli.run_json_command("--commit", "HEAD~", cwd=clone.path, exit_code=1)
    assert report["scope"]["files"] == ["app.py"]
    assert report["findings"][0]["citation"] == "verified"
    assert read_files(clone.path) == original_files

    server.script = Reviewers(rejected_ids=("C1",))
    recheck_report = cli.run_json_command("recheck", cwd=clone.path, exit_code=0)
    assert recheck_report["recheck_of"] == report["id"]
    assert recheck_report["findings"][0]["status"] == "fixed"
