"""The directories, environment and config that confine OpenCode. It runs plugins from every directory it searches."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from codex_review.agents.event_parser import JsonObject
from codex_review.agents.failures import create_failure
from codex_review.agents.opencode.user_config import get_xdg_directory
from codex_review.agents.process import Command, capture_output
from codex_review.agents.registry import OPENCODE

TOOLS = ("read", "grep", "glob")
_INHERITED_OPENCODE_VARIABLES = (
    "OPENCODE_API_KEY",
    "OPENCODE_AUTH_CONTENT",
    "OPENCODE_DB",
    "OPENCODE_ENABLE_EXPERIMENTAL_MODELS",
    "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX",
    "OPENCODE_MODELS_PATH",
)
_DISABLED_FEATURES = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")


def isolate_command(command: Command, directory: Path, config_text: str) -> Command:
    """Return `command` with its working, home and config directories in `directory`."""
    cwd = directory / "cwd"
    environment = _filter_environment(command.env) | {
        "PWD": str(cwd),  # takes precedence over the working directory of the process
        "XDG_CONFIG_HOME": str(directory / "config"),
        "OPENCODE_TEST_HOME": str(directory / "home"),  # otherwise ~/.opencode/tool/*.js runs
        "OPENCODE_CONFIG_CONTENT": config_text,
        "npm_config_offline": "true",  # OpenCode installs packages for a provider and in a writable config directory
        "npm_config_fetch_retries": "0",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _DISABLED_FEATURES},
    }
    return replace(command, cwd=cwd, env=environment)


def create_directories(directory: Path, command: Command) -> None:
    """Create what `isolate_command` refers to, with git in the environment of `command`. Raises AgentFailure.

    OpenCode loads the plugins of every ancestor up to the git root, so the working directory must be one.
    """
    cwd = directory / "cwd"
    for path in (cwd, directory / "home", directory / "config"):
        path.mkdir(parents=True, exist_ok=True)
    (directory / "config/opencode").mkdir(mode=0o555, exist_ok=True)
    git_command = replace(command, cwd=cwd, env=_filter_environment(command.env))
    init_result, _ = capture_output(replace(git_command, argv=["git", "init", "--quiet", "--template="]))
    result, git_root = capture_output(replace(git_command, argv=["git", "rev-parse", "--show-toplevel"]))
    if git_root != str(cwd.resolve()):
        detail = f"git does not recognize {cwd} as a repository, so the plugins of its ancestors would run"
        raise create_failure(OPENCODE.program, "sandbox", detail, init_result.stderr or result.stderr)


def build_permissions(readable_directories: Sequence[Path]) -> JsonObject:
    """The last matching rule applies, so the key order is significant."""
    # Unless it is denied by this exact pattern, OpenCode allows the truncated outputs of all its sessions.
    tool_output_pattern = str(get_xdg_directory("XDG_DATA_HOME", ".local/share") / "tool-output/*")
    allowed_patterns = {f"{directory}/*": "allow" for directory in readable_directories}
    return {
        "*": "deny",
        **{tool: {"*": "allow"} for tool in TOOLS},
        "external_directory": {"*": "deny", **allowed_patterns, tool_output_pattern: "deny"},
        "doom_loop": "allow",  # otherwise four identical tool calls fail the turn
    }


def format_config(provider_settings: JsonObject, review_settings: JsonObject) -> str:
    """Return the JSON of both. OpenCode substitutes `{file:PATH}` and `{env:NAME}` only in `provider_settings`."""
    fixed_settings = {"snapshot": False, "lsp": False, "formatter": False, "share": "disabled"}
    text = json.dumps(fixed_settings | review_settings)
    text = text.replace("{file:", r"\u007bfile:").replace("{env:", r"\u007benv:")
    if not provider_settings:
        return text
    return f"{json.dumps(provider_settings, ensure_ascii=False)[:-1]}, {text[1:]}"


def _filter_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if name in _INHERITED_OPENCODE_VARIABLES or not name.upper().startswith(("OPENCODE_", "GIT_"))
    }
