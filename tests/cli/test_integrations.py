"""`skill`."""

import pytest

from support.model_server import Reply


def test_edited_skill_is_overwritten_only_with_force(run_main, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    skill_path = tmp_path / "home/.claude/skills/codex-review/SKILL.md"
    assert run_main("skill", "claude").exit_code == 0
    skill_path.write_text("edited")
    assert run_main("skill", "claude").exit_code == 2
    assert skill_path.read_text() == "edited"
    run_main("skill", "claude", "--force")
    assert skill_path.read_text() == run_main("skill", "--print").stdout


@pytest.mark.parametrize(("program", "arguments"), [("claude", ["-p", "hi"]), ("codex", ["exec", "hi"])])
def test_agent_sends_the_installed_skill_to_its_model(cli, server, program, arguments):
    server.script = lambda request: Reply("Hello.")
    cli.run_command("skill", program, exit_code=0)
    cli.environment.run_command(program, *arguments, cwd=cli.repo.path, check=True)
    assert "Get a second opinion on code or on a plan" in server.requests[-1].text
