"""Creates the working directory, options and environment variables that confine Gemini CLI.

Gemini CLI runs the hooks of its working directory, so that directory is a private one and not the snapshot. It can
also read the transcripts of every session in that directory, so each conversation has its own.
"""

import json
import re
import uuid
from pathlib import Path

from codex_review.agents.access_policy import validate_paths
from codex_review.agents.protocol import AgentConfig
from codex_review.errors import translate_storage_errors
from codex_review.filesystem import write_file_atomically

TOOLS = ("read_file", "grep_search", "glob", "list_directory")

_POLICY_PATH = ".gemini/review-policy.toml"  # relative, because --admin-policy splits its value at commas
_POLICY = f"""\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = {json.dumps(TOOLS)}
decision = "allow"
priority = 950
"""
_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "ide": {"enabled": False},
    "mcp": {"serverCommand": ""},
    "tools": {"core": TOOLS, "discoveryCommand": "", "callCommand": "", "sandbox": False},
    "general": {"checkpointing": {"enabled": False}, "plan": {"enabled": False}, "devtools": False},
    "experimental": {
        "enableAgents": False,
        "autoMemory": False,
        "contextManagement": False,  # replaces a large tool output, such as a page, with a summary
        "generalistProfile": False,  # implies contextManagement
        "gemmaModelRouter": {"enabled": False},  # starts a local model server
    },
}
_CONTEXT_SETTINGS = {
    "memoryBoundaryMarkers": [],  # otherwise an @ import in a GEMINI.md reaches up to the nearest .git
    "includeDirectoryTree": False,
    "fileFiltering": {"respectGitIgnore": False, "respectGeminiIgnore": False},
}
# Variables are overridden and not removed, because Gemini CLI loads an unset one from the user's .env file.
_ENVIRONMENT_OVERRIDES = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # the settings of an untrusted working directory are ignored
    "GEMINI_RESTRICTED_MODE": "false",  # "true" makes every working directory untrusted
    "GEMINI_CLI_NO_RELAUNCH": "true",
    "GEMINI_CLI_IDE_WORKSPACE_PATH": "",  # an IDE's terminal sets it, and its directories become readable
    "GEMINI_SANDBOX": "false",  # takes precedence over tools.sandbox
    "GEMINI_SYSTEM_MD": "false",
    "GEMINI_WRITE_SYSTEM_MD": "false",
    "NO_BROWSER": "true",
    "RIPGREP_CONFIG_PATH": "",  # that file can enable --follow and --pre
}
_DIRECTORY_VARIABLE_PREFIX = "CODEX_REVIEW_READABLE_DIRECTORY_"
_FILE_REFERENCE = re.compile(r"(?<!\\)@")
_MEMORY_IMPORT = re.compile(r"(?<!\S)@")
_PREAMBLE = """\
The project root is {root}, and the user works in {cwd}. Your working directory has no project files, so give every \
tool an absolute path, including `dir_path` of grep_search and glob. In your reply, give paths from the project root.

In prompts and in these instructions, a backslash before an at sign is an escape that the original text does not \
have. Omit it from paths, quotes and code."""


def get_readable_directories(config: AgentConfig) -> list[Path]:
    """Dependency directories are omitted, because Gemini CLI cannot deny the caches and .env files inside them."""
    directories = list(dict.fromkeys([config.access.root, *config.access.input_directories]))
    validate_paths(config, directories)
    return directories


def get_working_directory(config: AgentConfig, session_id: str) -> Path:
    """Gemini CLI names the session's directory in its config directory after the last component."""
    return config.temporary_directory / f"codex-review-{session_id}"


def create_working_directory(config: AgentConfig, session_id: str) -> Path:
    directory = get_working_directory(config, session_id)
    # Settings expand $NAME once and have no escape for it, so a path with a dollar sign must come from a variable.
    references = [f"${name}" for name in _build_directory_variables(config)]
    settings = {**_SETTINGS, "context": {**_CONTEXT_SETTINGS, "includeDirectories": references}}
    preamble = _PREAMBLE.format(root=config.access.root, cwd=config.access.cwd)
    files = {
        ".gemini/settings.json": json.dumps(settings),
        _POLICY_PATH: _POLICY,
        "GEMINI.md": _MEMORY_IMPORT.sub(r"\\@", f"{preamble}\n\n{config.instructions}"),
    }
    with translate_storage_errors(f"write to {directory}"):
        (directory / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in files.items():
            write_file_atomically(directory / name, text.encode(errors="replace"))
    return directory


def build_confinement_options() -> list[str]:
    unused_server_name = uuid.uuid4().hex  # an empty list would allow every MCP server
    return [
        "--approval-mode", "default", "--admin-policy", _POLICY_PATH,
        "--extensions", "none", "--allowed-mcp-server-names", unused_server_name,
    ]  # fmt: skip


def build_environment_overrides(config: AgentConfig) -> dict[str, str]:
    # After an API error, Gemini CLI writes the whole conversation to a file in TMPDIR that other users can read.
    return _ENVIRONMENT_OVERRIDES | {"TMPDIR": str(config.temporary_directory)} | _build_directory_variables(config)


def escape_prompt(prompt: str) -> str:
    """Keep `@path` from attaching a file, and a leading `/` from running a command."""
    return ("\n" if prompt.startswith("/") else "") + _FILE_REFERENCE.sub(r"\\@", prompt)


def _build_directory_variables(config: AgentConfig) -> dict[str, str]:
    directories = get_readable_directories(config)
    return {f"{_DIRECTORY_VARIABLE_PREFIX}{index}": str(directory) for index, directory in enumerate(directories)}
