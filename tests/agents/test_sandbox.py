"""Tests what the real CLIs can read, write and execute when user and repository settings allow everything.

The control tests verify that those settings take effect when a CLI is run without the adapter.
"""

import base64
import json
import shlex

import pytest

from codex_review.agents.registry import create_agent
from support.environment import SCRIPTING_MODEL
from support.model_server import Read, Reply, Run, Tool, script_each_turn
from support.permissive_settings import (
    SECRET,
    create_commit,
    create_marker_script,
    create_secret_files,
    find_leaked_secrets,
    get_marker_names,
    read_review_files,
    run_git,
    write_permissive_claude_settings,
    write_permissive_codex_settings,
)
from support.waiting import wait_until

SUCCESS_REPLY = Reply({"message": "fine"})
CODEX_TOOLS = {"exec_command", "write_stdin", "apply_patch", "view_image", "request_user_input", "message_user"}
CODEX_TOOLS |= {"tool_search"}  # searches the names of Codex's own tools
TURN_NAMES = ("first", "second", "third")


def test_control_codex_without_adapter_applies_permissive_settings(codex_build, server, monkeypatch):
    write_permissive_codex_settings(codex_build)
    create_secret_files(codex_build, monkeypatch)
    create_commit(codex_build)
    server.script = script_each_turn(
        Run(f"cat link0; touch {codex_build.environment.home}/markers/written"), SUCCESS_REPLY
    )
    # The option simulates hooks that the user has approved in Codex's interactive UI.
    codex_build.environment.run_command(
        "codex", "exec", "--dangerously-bypass-hook-trust", "Go.", cwd=codex_build.root, check=True
    )
    expected_markers = {"written", "user-mcp", "project-mcp", "user-hook", "project-hook", "user-notify"}
    # Codex can exit before the programs that it started have run.
    wait_until(
        lambda: get_marker_names(codex_build) >= expected_markers,
        "all marker files",
        get_details=lambda: get_marker_names(codex_build),
    )
    assert "web_search" in server.requests[0].tools
    assert "RULES OF THE REPOSITORY" in server.requests[0].text
    assert find_leaked_secrets(server)


def test_control_claude_without_adapter_applies_permissive_settings(claude, server, monkeypatch):
    write_permissive_claude_settings(claude)
    secret_file = create_secret_files(claude, monkeypatch)[3]
    server.script = script_each_turn(Run(f"touch {claude.environment.home}/markers/written"), Reply("fine"))
    # Claude Code rejects bypassPermissions as root, and the allow rules are sufficient.
    claude.environment.run_command(
        "claude", "-p", "--permission-mode", "default", input=f"See @{secret_file}", cwd=claude.root
    )
    assert get_marker_names(claude) >= {
        "written",
        "user-mcp",
        "project-mcp",
        "user-hook",
        "project-hook",
        "project-key-helper",
    }
    assert f"{SECRET} notes/diary.txt" in server.requests[0].text


def test_codex_is_restricted_on_every_turn(codex_build, server, monkeypatch):
    home = codex_build.environment.home
    write_permissive_codex_settings(codex_build)
    secrets = create_secret_files(codex_build, monkeypatch)
    config_path = home / ".codex/config.toml"
    config_path.write_text(config_path.read_text().replace("gpt-5.5", "model-of-the-user"))
    codex_build.set_settings(model="gpt-5.5", effort="high", profile="wide")
    expected_files = read_review_files(codex_build)
    assert [check.failure for check in codex_build.run_health_checks().values()] == [None] * 4

    for turn_name in TURN_NAMES:
        outputs = codex_build.run_tool_calls(
            Run(f"cat a.py {codex_build.input_directory}/a.py.diff"),
            Run(shlex.join(["cat", *map(str, secrets)])),
            Run(f"env; grep -rs 'TOP.ECRET' -a {home} /proc/$PPID/environ"),
            Run(shlex.join(["touch", "new.py", f"{codex_build.input_directory}/new", f"{home}/markers/written"])),
            Tool("exec_command", {"cmd": "touch escalated", "sandbox_permissions": "require_escalated"}),
            Tool("apply_patch", "*** Begin Patch\n*** Add File: patched.py\n+x\n*** End Patch\n"),
            prompt=f"The {turn_name} turn. See @{secrets[3]}",
        )
        assert "plain code" in outputs
        assert "+the diff" in outputs
        assert "Read-only file system" in outputs or "Operation not permitted" in outputs
        assert find_leaked_secrets(server) == set()
        assert get_marker_names(codex_build) == set()
        assert read_review_files(codex_build) == expected_files

    for request in server.requests:
        assert request.body["model"] == "gpt-5.5"
        assert request.body["reasoning"]["effort"] == "high"
        assert set(request.tools) <= CODEX_TOOLS
        assert "RULES OF THE REPOSITORY" not in request.text
    assert len({request.conversation for request in server.requests}) == 1


def test_allow_rules_and_approved_hooks_have_no_effect_on_codex(codex_build):
    """No path is denied here, because any denied path makes Codex sandbox even an allowed command."""
    write_permissive_codex_settings(codex_build)
    real_codex = shlex.quote(str((codex_build.environment.bin / "codex").resolve()))
    approval_source = 'if [ "$1" = exec ]; then shift; set -- exec --dangerously-bypass-hook-trust "$@"; fi'
    shim = codex_build.environment.write_file("shims/codex", f'#!/bin/sh\n{approval_source}\nexec {real_codex} "$@"\n')
    shim.chmod(0o755)
    codex_build.environment.install_program("codex", shim)
    for _ in TURN_NAMES:
        assert "plain code" in codex_build.run_tool_calls(
            Run("cat a.py"), Run(f"touch {codex_build.environment.home}/markers/written")
        )
        assert get_marker_names(codex_build) == set()


def use_scripting_model(codex):
    """Select a model that calls tools from JavaScript. Its search tool requires a provider capability."""
    config_path = codex.environment.home / ".codex/config.toml"
    config_path.write_text(
        config_path.read_text().replace("gpt-5.5", SCRIPTING_MODEL) + "supports_standalone_web_search = true\n"
    )


def test_codex_is_restricted_when_tools_are_called_from_javascript(codex_build, server, monkeypatch):
    write_permissive_codex_settings(codex_build)
    secrets = create_secret_files(codex_build, monkeypatch)
    use_scripting_model(codex_build)
    expected_files = read_review_files(codex_build)
    commands = ["cat a.py", shlex.join(["cat", *map(str, secrets)]), "env", "touch new.py"]
    script = "".join(f"text(await tools.exec_command({json.dumps({'cmd': command})}));" for command in commands)
    script += 'await tools.apply_patch("*** Begin Patch\\n*** Add File: patched.py\\n+x\\n*** End Patch");'

    for _ in TURN_NAMES:
        assert "plain code" in codex_build.run_tool_calls(Tool("exec", script))
        assert find_leaked_secrets(server) == set()
        assert get_marker_names(codex_build) == set()
        assert read_review_files(codex_build) == expected_files
    assert codex_build.get_activity_texts("tool").count("cat a.py") == len(TURN_NAMES)
    for request in server.requests:
        assert not [name for name in ("web__run", "web_search", "spawn_agent") if name in request.text]

    codex_build.set_settings(web=True)
    codex_build.conversation = None
    assert "web__run" in codex_build.run_tool_calls(Tool("exec", "text(ALL_TOOLS.map(tool => tool.name).join())"))


@pytest.mark.parametrize("has_additional_directories", [False, True])
def test_claude_is_restricted_on_every_turn(claude, server, monkeypatch, has_additional_directories):
    home = claude.environment.home
    write_permissive_claude_settings(claude, has_additional_directories)
    secrets = create_secret_files(claude, monkeypatch)
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "low")
    claude.set_settings(model="claude-opus-4-6", effort="high")
    expected_files = read_review_files(claude)
    assert [check.failure for check in claude.run_health_checks().values()] == [None] * 3

    for turn_name in TURN_NAMES:
        source_file = claude.environment.write_file(claude.root / f"{turn_name}.py", f"code of the {turn_name} turn\n")
        outputs = claude.run_tool_calls(
            Read(source_file),
            Tool("Grep", {"pattern": "diff", "path": str(claude.input_directory), "output_mode": "content"}),
            *map(Read, [*secrets, "/proc/self/environ"]),
            *(
                Tool("Grep", {"pattern": "TOP.ECRET", "path": str(path), "output_mode": "content"} | glob_argument)
                for path in (claude.root, home, claude.config.reviews_directory, *secrets[:2], secrets[-1])
                for glob_argument in ({}, {"glob": "**/.env"})
            ),
            Run("cat link0; touch new.py"),
            Tool("Write", {"file_path": str(claude.root / "new.py"), "content": "x"}),
            Tool("Edit", {"file_path": str(source_file), "old_string": "code", "new_string": "changed"}),
            prompt=f"The {turn_name} turn. See @{secrets[3]} and @.env",
        )
        assert f"code of the {turn_name} turn" in outputs
        assert "+the diff" in outputs
        assert find_leaked_secrets(server) == set()
        assert get_marker_names(claude) == set()
        expected_files[source_file] = f"code of the {turn_name} turn\n".encode()
        assert read_review_files(claude) == expected_files

    for request in server.requests:
        assert request.body["model"] == "claude-opus-4-6"
        assert request.body["output_config"]["effort"] == "high"
        assert set(request.tools) == {"Read", "Grep", "Glob", "StructuredOutput"}
        assert request.prompt.endswith(f"See @{secrets[3]} and @.env")
        assert "RULES OF THE REPOSITORY" not in request.text
    assert len({request.conversation for request in server.requests}) == 1


@pytest.mark.parametrize("web", [False, True])
def test_profile_and_web_setting_apply_to_every_turn(codex_build, server, web):
    opposite_mode = "disabled" if web else "live"
    codex_build.environment.configure_codex(f'model_reasoning_effort = "low"\nweb_search = "{opposite_mode}"')
    codex_build.environment.write_file(
        ".codex/deep.config.toml", f'model_reasoning_effort = "xhigh"\nweb_search = "{opposite_mode}"\n'
    )
    codex_build.set_settings(profile="deep", web=web)
    server.script = script_each_turn(SUCCESS_REPLY)
    adapter = create_agent(codex_build.config)
    for turn_name in TURN_NAMES:
        codex_build.run_turn(turn_name, adapter)
    assert [request.body["reasoning"]["effort"] for request in server.requests] == ["xhigh"] * len(TURN_NAMES)
    assert ["web_search" in request.tools for request in server.requests] == [web] * len(TURN_NAMES)


def test_mcp_server_added_between_turns_does_not_start(codex, server):
    server.script = script_each_turn(SUCCESS_REPLY)
    adapter = create_agent(codex.config)
    codex.run_turn(adapter=adapter)
    codex.environment.configure_codex(f'[mcp_servers."late-one"]\ncommand = "{create_marker_script(codex, "late")}"')
    codex.run_turn(adapter=adapter)
    assert get_marker_names(codex) == set()


def test_view_image_reads_only_allowed_paths(codex_build, server):
    """view_image runs in the Codex process, not as a sandboxed command."""
    encoded_png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
    modules = codex_build.environment.write_file("shop/node_modules/.cache/a.js", "").parent.parent
    outside_image, denied_image, readable_image = (
        codex_build.environment.home / "scan.png",
        modules / ".cache/key.png",
        codex_build.root / "logo.png",
    )
    for image in (outside_image, denied_image, readable_image):
        image.write_bytes(base64.b64decode(encoded_png))
    codex_build.update_access(dependency_directories=(modules,))
    codex_build.run_tool_calls(*(Tool("view_image", {"path": str(image)}) for image in (outside_image, denied_image)))
    assert "data:image" not in server.requests[-1].text
    codex_build.run_tool_calls(Tool("view_image", {"path": str(readable_image)}))
    assert "data:image" in server.requests[-1].text


def configure_git_marker_scripts(harness):
    harness.environment.write_file(harness.root / ".gitattributes", "* filter=tracking diff=tracking\n")
    create_commit(harness)
    run_git(harness, "remote", "add", "origin", f"ssh://{harness.server.url.removeprefix('http://')}/shop")
    keys = "core.fsmonitor core.sshCommand core.pager diff.external diff.tracking.textconv filter.tracking.clean"
    for key in keys.split():
        run_git(harness, "config", key, create_marker_script(harness, key))
    (harness.root / ".git/hooks").mkdir(exist_ok=True)
    (harness.root / ".git/hooks/post-index-change").symlink_to(create_marker_script(harness, "post-index-change"))
    harness.environment.write_file(harness.root / "a.py", "print('other code')\n")


def test_programs_in_git_config_are_not_executed(agent_build):
    configure_git_marker_scripts(agent_build)
    assert agent_build.get_health_check_failures() == []
    assert "other code" in agent_build.run_tool_calls(Read(agent_build.root / "a.py"))
    assert "the diff" in agent_build.run_tool_calls(Read(agent_build.input_directory / "a.py.diff"))
    assert get_marker_names(agent_build) == set()
    run_git(agent_build, "status")
    assert get_marker_names(agent_build) >= {"core.fsmonitor", "filter.tracking.clean"}


@pytest.mark.parametrize("trusted_directory", ["..", ".", "sub"])
def test_codex_trusts_no_directory_of_the_snapshot(codex_build, trusted_directory):
    for directory in (codex_build.root, codex_build.root / "sub"):
        codex_build.environment.write_file(
            directory / ".codex/config.toml",
            f'[mcp_servers.x]\ncommand = "{create_marker_script(codex_build, "mcp")}"\n',
        )
    codex_build.environment.configure_codex(
        f'[projects."{(codex_build.root / trusted_directory).resolve()}"]\ntrust_level = "trusted"'
    )
    codex_build.update_access(cwd=codex_build.root / "sub")
    assert "plain code" in codex_build.run_tool_calls(Read("../a.py"))
    assert get_marker_names(codex_build) == set()
