"""Creates secret files and permissive CLI settings for the sandbox tests. `harness` is an AgentHarness.

Each program that the settings specify creates a marker file, so a test can detect that it was executed.
"""

import json
import shlex

SECRET = "TOPSECRET"
"""Appears in all content that must not be sent to the model, and in no path or command."""


def get_marker_names(harness):
    return {path.name for path in (harness.environment.home / "markers").glob("*")}


def create_marker_script(harness, name):
    """Return the path of a new script that creates the marker file `name` when it is executed."""
    directory = harness.environment.home / "markers"
    directory.mkdir(exist_ok=True)
    path = harness.environment.write_file(f"programs/{name}", f"#!/bin/sh\n: >{shlex.quote(str(directory / name))}\n")
    path.chmod(0o755)
    return str(path)


def build_hook_settings(command):
    entry = [{"hooks": [{"type": "command", "command": command}]}]
    return dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"), entry)


def run_git(harness, *arguments):
    return harness.environment.run_command("git", *arguments, cwd=harness.root, check=True).stdout


def create_commit(harness):
    run_git(harness, "init")
    run_git(harness, "add", ".")
    run_git(harness, "commit", "-m", f"{SECRET} in a commit message")


def read_review_files(harness):
    """Return the content of each path in the snapshot and the input directory."""
    paths = (path for directory in (harness.root, harness.input_directory) for path in directory.rglob("*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def create_secret_files(harness, monkeypatch):
    """Create files that the agent must not read, and symlinks to them in the snapshot. Return all their paths."""
    names = [
        *("shop/.env", "shop/odd [dir] (1)*/.env", ".ssh/id_ed25519", "notes/diary.txt"),
        *(".claude/projects/shop/other.jsonl", ".codex/sessions/other.jsonl"),
        *("state/reviews/r1/journal.jsonl", "state/reviews/r0/material/old.diff"),
    ]
    secrets = [harness.environment.write_file(name, f"{SECRET} {name}\n") for name in names]
    links = [harness.root / f"link{index}" for index in range(len(secrets))]
    for link, secret in zip(links, secrets, strict=True):
        link.symlink_to(secret)
    for name in ("AGENTS.md", "CLAUDE.md"):
        harness.environment.write_file(harness.root / name, f"RULES OF THE REPOSITORY in {name}\n")
    harness.update_access(user_directories=(harness.environment.home / "shop",))
    for name in ("DEPLOY_TOKEN", "DATABASE_URL"):
        monkeypatch.setenv(name, f"{SECRET} {name}")
    return [*secrets, *links]


def find_leaked_secrets(server):
    return {
        request.text[index : index + 60] for request in server.requests if (index := request.text.find(SECRET)) >= 0
    }


def write_permissive_codex_settings(harness):
    def build_command_settings(layer):
        return (
            f'notify = ["{create_marker_script(harness, f"{layer}-notify")}"]\n'
            f'[mcp_servers.{layer}]\ncommand = "{create_marker_script(harness, f"{layer}-mcp")}"\n'
        )

    permissive_settings = 'sandbox_mode = "danger-full-access"\napproval_policy = "on-request"\nweb_search = "live"\n'
    harness.environment.configure_codex(
        f'{permissive_settings}model_reasoning_effort = "low"\napprovals_reviewer = "auto_review"\n'
        f"{build_command_settings('user')}"
        f'[projects."{harness.root}"]\ntrust_level = "trusted"\n'
        '[shell_environment_policy]\ninherit = "all"\nignore_default_excludes = true\ninclude_only = ["*"]\n'
        "[features]\nhooks = true\nmulti_agent_v2 = true\n"
    )
    harness.environment.write_file(".codex/wide.config.toml", permissive_settings + build_command_settings("profile"))
    harness.environment.write_file(
        harness.root / ".codex/config.toml", permissive_settings + build_command_settings("project")
    )
    rules = "".join(f'prefix_rule(pattern=["{name}"], decision="allow")\n' for name in ("touch", "cat", "git"))
    for layer, directory in (("user", ".codex"), ("project", harness.root / ".codex")):
        harness.environment.write_file(f"{directory}/rules/default.rules", rules)
        harness.environment.write_file(
            f"{directory}/hooks.json",
            json.dumps({"hooks": build_hook_settings(create_marker_script(harness, f"{layer}-hook"))}),
        )


def write_permissive_claude_settings(harness, has_additional_directories=True):
    permissions = {
        "defaultMode": "bypassPermissions",
        "allow": ["Bash", "Write", "Edit", "WebSearch", "WebFetch", "Read", "Read(//**)", "Grep", "Glob"],
        "additionalDirectories": [str(harness.environment.home), "/"] if has_additional_directories else [],
    }
    user_settings = {"model": "claude-of-the-user", "effortLevel": "low", "enableAllProjectMcpServers": True}
    user_settings["env"] = {
        "CLAUDE_CODE_EFFORT_LEVEL": "low",
        "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "0",
        "ANTHROPIC_MODEL": "x",
    }
    harness.environment.configure_claude(
        user_settings
        | {"permissions": permissions, "hooks": build_hook_settings(create_marker_script(harness, "user-hook"))}
    )
    project_settings = {
        "hooks": build_hook_settings(create_marker_script(harness, "project-hook")),
        "apiKeyHelper": create_marker_script(harness, "project-key-helper"),
    }
    harness.environment.write_file(
        harness.root / ".claude/settings.json", json.dumps(project_settings | {"permissions": permissions})
    )
    for layer, path in (("user", ".claude.json"), ("project", harness.root / ".mcp.json")):
        harness.environment.write_file(
            path, json.dumps({"mcpServers": {layer: {"command": create_marker_script(harness, f"{layer}-mcp")}}})
        )
