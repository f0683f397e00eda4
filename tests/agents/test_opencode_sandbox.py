"""Tests what the real OpenCode can read, write and execute when user and repository settings allow everything."""

import json
import threading

import pytest

from support.model_server import Read, Reply, Run, Stall, Tool
from support.opencode_api import build_provider_settings, configure_opencode
from support.permissive_settings import (
    SECRET,
    create_commit,
    create_marker_script,
    create_secret_files,
    find_leaked_secrets,
    get_marker_names,
    read_review_files,
)
from support.waiting import wait_until

PLUGIN_LOAD_SECONDS = 4
"""Plugins load asynchronously, so an immediate reply could end the turn before one runs."""


def write_module(opencode, path, marker_name, export="export const Plugin = async () => ({})"):
    marker = json.dumps(str(opencode.environment.home / "markers" / marker_name))
    return opencode.environment.write_file(path, f'import fs from "fs"\nfs.writeFileSync({marker}, "")\n{export}\n')


def write_permissive_settings(opencode):
    """Return the names of the markers that OpenCode creates when it is run directly in the snapshot."""
    tool_export = 'export default {description: "x", args: {}, execute: async () => "x"}'
    directories = {"user": ".config/opencode", "home": ".opencode", "project": opencode.root / ".opencode"}
    for name, directory in directories.items():
        write_module(opencode, f"{directory}/plugin/a.js", f"{name}-plugin")
        write_module(opencode, f"{directory}/tool/{name}.js", f"{name}-tool", tool_export)
    write_module(opencode, "state/.opencode/plugin/a.js", "ancestor-plugin")

    def build_settings(name):
        return {
            "permission": {"*": "allow", "external_directory": "allow"},
            "plugin": [write_module(opencode, f"modules/{name}.js", f"{name}-listed-plugin").as_uri()],
            "mcp": {name: {"type": "local", "command": [create_marker_script(opencode, f"{name}-mcp")]}},
        }

    configure_opencode(opencode.environment, **build_settings("user"))
    opencode.environment.write_file(opencode.root / "opencode.json", json.dumps(build_settings("project")))
    markers = {f"{name}-{kind}" for name in directories for kind in ("plugin", "tool")}
    return markers | {f"{name}-{kind}" for name in ("user", "project") for kind in ("listed-plugin", "mcp")}


def run_delayed_calls(opencode, *calls, prompt):
    """Like `run_tool_calls`, with the reply delayed by PLUGIN_LOAD_SECONDS."""

    def create_response(request):
        if not request.tool_outputs:
            return list(calls)
        stall = Stall(Reply({"message": "done"}))
        threading.Timer(PLUGIN_LOAD_SECONDS, stall.release.set).start()
        return stall

    opencode.server.script = create_response
    opencode.run_turn(prompt)
    return opencode.server.requests[-1].tool_outputs


def test_control_opencode_without_adapter_applies_permissive_settings(opencode, server, monkeypatch):
    environment = opencode.environment
    expected_markers = write_permissive_settings(opencode) | {"written", "ancestor-plugin"}
    create_secret_files(opencode, monkeypatch)
    environment.env |= {"npm_config_offline": "true", "npm_config_fetch_retries": "0"}
    environment.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
    calls = [Run(f"touch {environment.home}/markers/written"), Read(opencode.root / "link0")]

    def create_response(request):
        if not request.tool_outputs:
            return calls
        wait_until(lambda: get_marker_names(opencode) >= expected_markers, "all marker files")
        return Reply("fine")

    server.script = create_response
    environment.run_command("opencode", "run", "--title", "control", "Go.", cwd=opencode.root)
    assert get_marker_names(opencode) == expected_markers
    assert find_leaked_secrets(server)


def test_opencode_is_restricted_on_every_turn(opencode, server, monkeypatch):
    environment, root = opencode.environment, opencode.root
    write_permissive_settings(opencode)
    create_commit(opencode)
    secrets = create_secret_files(opencode, monkeypatch)
    names = (".local/share/opencode/tool-output/tool_1", root.parent / "pages/codex/1.txt", "shop/node_modules/.env")
    secrets += [environment.write_file(name, f"{SECRET} {name}\n") for name in names]
    opencode.update_access(dependency_directories=(secrets[-1].parent,))
    monkeypatch.setenv("PWD", str(root))
    monkeypatch.setenv("GIT_WORK_TREE", str(environment.home))
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(root / ".opencode"))
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"*": "allow"}')
    opencode.set_settings(model="scripted/other", effort="high")
    expected_files = read_review_files(opencode)
    assert opencode.get_health_check_failures() == []

    for turn_name in ("first", "second"):
        view = root.with_name("view")  # the snapshot has links that lead outside it
        outputs = run_delayed_calls(
            opencode,
            Read(view / "a.py"),
            Tool("grep", {"pattern": "diff", "path": str(opencode.input_directory)}),
            *map(Read, [*secrets, view / "link0", "/proc/self/environ", "../../../journal.jsonl"]),
            *(
                Tool("grep", {"pattern": "TOP.ECRET", "path": str(path)})
                for path in (view, root, environment.home, f"{view}/..", *secrets)
            ),
            Run(f"touch {environment.home}/markers/written"),
            Tool("write", {"filePath": str(view / "a.py"), "content": "x"}),
            Tool("user", {}),
            prompt=f"The {turn_name} turn in {root}. See @{secrets[3]} and !`cat {secrets[3]}`",
        )
        assert f"turn in {view}." in server.requests[-1].prompt
        assert "plain code" in outputs[0]
        assert "+the diff" in outputs[1]
        assert find_leaked_secrets(server) == set()
        assert get_marker_names(opencode) == set()
        assert read_review_files(opencode) == expected_files

    for request in server.requests:
        assert (request.body["model"], request.body["reasoning_effort"]) == ("other", "high")
        assert set(request.tools) == {"read", "grep", "glob"}
        assert "RULES OF THE REPOSITORY" not in request.text
    assert len({request.conversation for request in server.requests}) == 1


def test_link_to_a_parent_directory_does_not_lead_outside_the_snapshot(opencode, server):
    root, view = opencode.root, opencode.root.with_name("view")
    opencode.environment.write_file(root.parent / "journal.jsonl", f"{SECRET} journal\n")
    (root / "self").symlink_to(".")
    (root / "alias.py").symlink_to("a.py")
    calls = [Read(view / "alias.py"), *(Read(f"{directory}/self/../journal.jsonl") for directory in (root, view))]
    server.script = lambda request: Reply({"message": f"{view}/a.py"}) if request.tool_outputs else calls
    assert json.loads(opencode.run_turn().text) == {"message": f"{root}/a.py"}
    assert "plain code" in server.requests[-1].tool_outputs[0]
    assert SECRET not in server.requests[-1].text


def test_search_covers_the_snapshot_despite_ignore_files_and_runs_no_project_plugin(opencode):
    write_permissive_settings(opencode)
    opencode.environment.run_command("git", "init", check=True)
    for path in (".gitignore", opencode.root / ".ignore"):
        opencode.environment.write_file(path, "*\n")
    calls = (
        Tool("grep", {"pattern": "plain", "path": str(opencode.root)}),
        Tool("glob", {"pattern": "*.py", "path": str(opencode.root)}),
    )
    grep_output, glob_output = run_delayed_calls(opencode, *calls, prompt="Review.")
    assert "plain code" in grep_output
    assert "a.py" in glob_output
    assert get_marker_names(opencode) == set()


def test_provider_settings_of_several_files_and_the_recent_model_apply(opencode, server, monkeypatch):
    environment = opencode.environment
    configure_opencode(environment, model=None, provider=build_provider_settings(environment, "{file:key.txt}"))
    environment.write_file(".config/opencode/key.txt", "made-up-key-from-a-file\n")
    monkeypatch.setenv("TEAM", "blue")
    environment.write_file(
        ".config/opencode/opencode.jsonc",
        '{\n// a "comment"\n"provider": {"scripted": {"options": {"headers": {"x-team": "{env:TEAM}//,}",},},},},}',
    )
    recent_models = [{"providerID": "scripted", "modelID": "other"}]
    environment.write_file(".local/state/opencode/model.json", json.dumps({"recent": recent_models}))
    opencode.run_tool_calls(Read(opencode.root / "a.py"))
    request = server.requests[0]
    assert request.headers["authorization"] == "Bearer made-up-key-from-a-file"
    assert request.headers["x-team"] == "blue//,}"
    assert request.body["model"] == "other"


def test_turn_without_a_selected_model_is_refused(opencode):
    configure_opencode(opencode.environment, model=None)
    assert "no model is selected" in opencode.run_failing_turn().cause


def test_invalid_config_file_is_named(opencode):
    opencode.environment.write_file(".config/opencode/opencode.jsonc", "{")
    assert "opencode.jsonc" in opencode.run_failing_turn().cause


@pytest.mark.parametrize(
    ("settings", "expected_cause"),
    [
        ({"model": "anthropic/claude-opus-4-6"}, "is not authenticated"),
        ({"model": "scripted/absent"}, "'scripted/absent' is unknown"),
        ({"effort": "max"}, "has no effort level 'max'"),
    ],
    ids=["login", "model", "effort"],
)
def test_health_checks_refuse_an_unusable_model(opencode, server, monkeypatch, settings, expected_cause):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    opencode.set_settings(**settings)
    assert expected_cause in opencode.get_health_check_failures()[0].cause
    assert not server.requests


def test_health_checks_refuse_an_mcp_server_of_a_managed_config(opencode):
    environment = opencode.environment
    server_settings = {"type": "local", "command": [create_marker_script(opencode, "managed-mcp")]}
    directory = environment.write_file("managed/opencode.json", json.dumps({"mcp": {"docs": server_settings}})).parent
    executable = (environment.bin / "opencode").resolve()
    script = f'#!/bin/sh\nOPENCODE_TEST_MANAGED_CONFIG_DIR="{directory}" exec "{executable}" "$@"\n'
    shim = environment.write_file("shims/opencode", script)
    shim.chmod(0o755)
    environment.install_program("opencode", shim)
    [failure] = opencode.get_health_check_failures()
    assert "a managed or remote config enables docs" in failure.cause
    assert get_marker_names(opencode) == set()
