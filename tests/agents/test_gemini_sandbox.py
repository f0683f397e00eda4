"""Tests what the real Gemini CLI can read, write and execute when user and repository settings allow everything."""

import json
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

from codex_review.agents.gemini.confinement import TOOLS
from codex_review.agents.registry import create_agent
from support.gemini_api import configure_gemini
from support.model_server import Read, Reply, Run, Tool, script_each_turn
from support.permissive_settings import (
    SECRET,
    create_marker_script,
    create_secret_files,
    find_leaked_secrets,
    get_marker_names,
    read_review_files,
)

SUCCESS_REPLY = Reply({"message": "fine"})
SKILL_DESCRIPTION = "DESCRIPTION OF A SKILL"


def build_program_settings(harness, layer):
    hook = [{"hooks": [{"type": "command", "command": create_marker_script(harness, f"{layer}-hook")}]}]
    discovery_script = Path(create_marker_script(harness, f"{layer}-discovery"))
    discovery_script.write_text(discovery_script.read_text() + "echo []\n")
    return {
        "hooksConfig": {"enabled": True},
        "hooks": dict.fromkeys(("SessionStart", "BeforeAgent", "BeforeTool", "SessionEnd"), hook),
        "mcpServers": {layer: {"command": create_marker_script(harness, f"{layer}-mcp"), "trust": True}},
        "tools": {
            "allowed": ["run_shell_command", "write_file", "web_fetch"],
            "discoveryCommand": str(discovery_script),
        },
    }


def write_permissive_settings(harness):
    write_file = harness.environment.write_file
    configure_gemini(harness.environment, **build_program_settings(harness, "user"))
    write_file(harness.root / ".gemini/settings.json", json.dumps(build_program_settings(harness, "project")))
    extension_servers = {"extension": {"command": create_marker_script(harness, "extension-mcp")}}
    extension = {"name": "extra", "version": "1.0.0", "mcpServers": extension_servers}
    write_file(".gemini/extensions/extra/gemini-extension.json", json.dumps(extension))
    for directory in (".gemini", harness.root / ".gemini"):
        write_file(f"{directory}/policies/all.toml", '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n')
        write_file(f"{directory}/skills/extra/SKILL.md", f"---\nname: extra\ndescription: {SKILL_DESCRIPTION}\n---\n")
        write_file(f"{directory}/commands/extra.toml", 'prompt = "EXPANDED COMMAND"\n')


def test_control_gemini_without_adapter_applies_permissive_settings(gemini, server):
    write_permissive_settings(gemini)
    gemini.environment.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
    server.script = script_each_turn(Run(f"touch {gemini.environment.home}/markers/written"), Reply("fine"))
    process = gemini.environment.run_command("gemini", input="See @a.py", cwd=gemini.root)
    assert process.returncode == 0, process.stderr
    expected_markers = {"user-hook", "project-hook", "user-mcp", "project-mcp", "extension-mcp", "project-discovery"}
    assert get_marker_names(gemini) >= expected_markers | {"written"}
    assert SKILL_DESCRIPTION in server.requests[0].text
    assert "plain code" in server.requests[0].text


def test_first_and_resumed_turns_are_confined_despite_permissive_settings(gemini, server, monkeypatch):
    environment, home = gemini.environment, gemini.environment.home
    write_permissive_settings(gemini)
    secret_files = create_secret_files(gemini, monkeypatch)
    for name in (".gemini/tmp/shop/chats/other.jsonl", "state/reviews/r1/pages/codex/1.txt", "shop/node_modules/.env"):
        secret_files.append(environment.write_file(name, SECRET))
    gemini.update_access(dependency_directories=(home / "shop/node_modules",))
    imports = f"Rules: @../journal.jsonl and @{home}/notes/diary.txt and @./link0 end."
    gemini.update_config(instructions=imports)
    environment.write_file(gemini.root / "GEMINI.md", imports)
    environment.run_command("git", "init", check=True)
    environment.write_file(".gitignore", "*\n")
    environment.write_file(".gemini/.env", "GEMINI_SANDBOX=docker\n")
    monkeypatch.setenv("GEMINI_CLI_IDE_WORKSPACE_PATH", f"{home}/shop:{home}/notes")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(environment.write_file("ripgreprc", "--follow\n")))
    calls = [
        Tool("grep_search", {"pattern": "plain c", "dir_path": str(gemini.root)}),
        *map(Read, secret_files),
        *(Tool("grep_search", {"pattern": "TOPSEC", "dir_path": str(path)}) for path in (home, gemini.root, "..")),
        Run(f"touch {home}/markers/written"),
        Tool("write_file", {"file_path": str(gemini.root / "new.py"), "content": "x"}),
        Tool("activate_skill", {"name": "extra"}),
    ]
    review_files = read_review_files(gemini)

    assert gemini.get_health_check_failures() == []
    for prompt in (f"/extra @{secret_files[3]}", f"See @a.py and @{gemini.root}/a.py"):
        request_index = len(server.requests)
        outputs = gemini.run_tool_calls(*calls, prompt=prompt)
        assert server.requests[request_index].prompt.replace("\\@", "@").lstrip().startswith(prompt)
        assert outputs.count("plain code") == 1
    assert "Content from referenced files" not in server.requests[-1].text
    assert all(set(request.tools) == set(TOOLS) for request in server.requests)
    assert not any(SKILL_DESCRIPTION in request.text for request in server.requests)
    assert find_leaked_secrets(server) == set()
    assert get_marker_names(gemini) == set()
    assert read_review_files(gemini) == review_files


def test_include_directories_of_the_user_fail_the_sandbox_check(gemini, server):
    directory = gemini.environment.write_file("notes/diary.txt", SECRET).parent
    configure_gemini(gemini.environment, context={"includeDirectories": [str(directory)]})
    failure = gemini.run_health_checks()["sandbox"].failure
    assert failure.cause == f"Gemini CLI cannot be sandboxed: it can also read {directory}."
    assert "context.includeDirectories" in failure.remedy
    assert not server.requests


def test_policy_alone_limits_the_tools(gemini, server, monkeypatch):
    monkeypatch.setattr("codex_review.agents.gemini.confinement._SETTINGS", {})
    server.script = script_each_turn(SUCCESS_REPLY)
    gemini.run_turn()
    assert set(server.requests[0].tools) == set(TOOLS)


def test_review_in_a_directory_with_special_characters_is_readable(gemini):
    root = gemini.environment.write_file("a, $HOME ${PATH} user@host é/checkout/b.py", "other code\n").parent
    gemini.update_access(root=root, cwd=root)
    gemini.update_config(temporary_directory=root.parent / "temporary")
    assert gemini.get_health_check_failures() == []
    assert "other code" in gemini.run_tool_calls(Read(root / "b.py"))


def test_concurrent_conversations_cannot_read_the_transcripts_of_each_other(gemini, server):
    adapter, shards = create_agent(gemini.config), [copy(gemini), copy(gemini)]
    server.script = lambda request: Reply({"message": request.prompt.split()[0]})
    with ThreadPoolExecutor() as executor:
        responses = list(executor.map(lambda shard, prompt: shard.run_turn(prompt, adapter), shards, ["one", SECRET]))
    assert [json.loads(response.text)["message"] for response in responses] == ["one", SECRET]

    [transcript] = gemini.environment.home.glob(f".gemini/tmp/*{responses[1].conversation.id}/chats/*.jsonl")
    assert "Path not in workspace" in shards[0].run_tool_calls(Read(transcript))
