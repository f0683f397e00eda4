"""The supported agent programs. Everything that differs between them is a field of `BackendSpec`.

The argument parser imports this module, so it refers to the backend packages by name and loads them on first use.
"""

__lazy_modules__ = ["codex_review.agents.protocol", "pkgutil", "shutil"]

import importlib.util
import os
import pkgutil
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from codex_review.agents.protocol import Agent, AgentConfig
from codex_review.debate.types import SCRIPTED_PROGRAM
from codex_review.errors import InvalidInputError

_MODEL_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:/@+-]*"
_UUID_PATTERN = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_OPENCODE_CONFIG_FILES = ("config.json", "opencode.json", "opencode.jsonc")


@dataclass(frozen=True)
class UserPath:
    """The path `$variable/suffix`, or `~/default/suffix` if the environment variable is unset or empty."""

    variable: str
    default: str
    suffix: str = ""
    private_entries: tuple[str, ...] = ()
    """The logins and transcripts in the directory, which `--expose` refuses even by name. "." is all of it."""

    def resolve_path(self) -> Path:
        return Path(os.environ.get(self.variable) or Path.home() / self.default, self.suffix).resolve()


@dataclass(frozen=True, kw_only=True)
class BackendSpec:
    program: str
    """The name of the executable. It is also the value of `--local`, and is stored in journals."""
    display_name: str
    adapter_factory: str
    """A `module:name` reference to a callable that takes an `AgentConfig` and returns an `Agent`."""
    install_command: str
    login_command: str
    api_key_variable: str
    config_directory: UserPath
    data_paths: tuple[UserPath, ...] = ()
    """The other paths that can contain credentials or transcripts."""
    effort_levels: tuple[str, ...]
    """Empty if the CLI has no option for the reasoning effort."""
    model_pattern: str = _MODEL_PATTERN
    """Must not match a value that starts with `-`, because the model is passed as a command-line argument."""
    model_format: str = "a letter or digit, followed by letters, digits and . _ : / @ + -"
    """Describes `model_pattern` in error messages."""
    conversation_id_pattern: str = _UUID_PATTERN
    """A CLI would interpret any other ID as a conversation name or an option."""
    skills_directory: str | None = None
    """Relative to the home directory. None means `skills` in the config directory."""
    bundling_package: str | None = None
    """An optional Python package that contains the executable as `bin/<program>`."""
    interactive_prompt_option: str | None = None
    """The option that takes the first prompt of an interactive session. None for a positional argument."""
    interactive_environment_factory: str | None = None
    """Like `interactive_options_factory`, for a callable that returns environment variables."""
    interactive_options_factory: str | None = None
    """A `module:name` reference to a callable that takes a file's path and returns the options that allow reading it.

    None if an interactive session can read any file.
    """

    def find_executable(self) -> Path | None:
        """Return the executable on the PATH, else the one in `bundling_package`, else None."""
        if path := shutil.which(self.program, path=os.pathsep.join(get_search_path())):
            return Path(path)
        package = importlib.util.find_spec(self.bundling_package) if self.bundling_package else None
        if package is None or package.origin is None:
            return None
        bundled_path = Path(package.origin).parent / "bin" / self.program
        return bundled_path if bundled_path.is_file() else None

    def get_config_directory(self) -> Path:
        return self.config_directory.resolve_path()

    def get_skills_directory(self) -> Path:
        return Path.home() / self.skills_directory if self.skills_directory else self.get_config_directory() / "skills"

    def validate_model(self, model: str) -> str:
        """Return `model`. Raises ValueError if it does not match `model_pattern`."""
        if not re.fullmatch(self.model_pattern, model):
            raise ValueError(f"expected {self.model_format}")
        return model

    def validate_effort(self, effort: str) -> str:
        """Return `effort` in lowercase. Raises ValueError if it is not in `effort_levels`.

        Raises InvalidInputError if the CLI has no such option, since no other value would be valid.
        """
        if not self.effort_levels:
            raise InvalidInputError(
                f"{self.display_name} has no option for the reasoning effort. "
                "Remove --local-effort, or local_effort in config.toml."
            )
        if effort.lower() not in self.effort_levels:
            raise ValueError(f"expected one of {', '.join(self.effort_levels)}")
        return effort.lower()

    def build_interactive_command(self, brief_file: Path) -> list[str]:
        """Return the command that starts an ordinary session, with the user's own permissions, on `brief_file`.

        Some CLIs can only grant access to a whole directory, so `brief_file` must be alone in its directory.
        """
        path = brief_file.resolve()
        argv = [str(self.find_executable() or self.program)]
        if self.interactive_prompt_option:
            argv.append(self.interactive_prompt_option)
        argv.append(f"Read the brief in the file {path} and follow it.")
        if self.interactive_options_factory:
            argv += pkgutil.resolve_name(self.interactive_options_factory)(path)
        return argv

    def build_interactive_environment(self, brief_file: Path) -> dict[str, str]:
        """Return the variables that the command of `build_interactive_command` needs in addition to the user's."""
        factory = self.interactive_environment_factory
        return pkgutil.resolve_name(factory)(brief_file.resolve()) if factory else {}


CLAUDE = BackendSpec(
    program="claude",
    display_name="Claude Code",
    adapter_factory="codex_review.agents.claude.backend:ClaudeAgent",
    install_command="npm install -g @anthropic-ai/claude-code@latest",
    login_command="claude auth login",
    api_key_variable="ANTHROPIC_API_KEY",
    config_directory=UserPath("CLAUDE_CONFIG_DIR", ".claude"),
    effort_levels=("low", "medium", "high", "xhigh", "max"),
    model_pattern=_MODEL_PATTERN + r"(\[1m\])?",
    interactive_options_factory="codex_review.agents.claude.permissions:build_interactive_options",
)
CODEX = BackendSpec(
    program="codex",
    display_name="Codex",
    adapter_factory="codex_review.agents.codex.backend:CodexAgent",
    install_command="npm install -g @openai/codex@latest",
    login_command="codex login",
    api_key_variable="CODEX_API_KEY",
    config_directory=UserPath("CODEX_HOME", ".codex"),
    effort_levels=("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"),
    skills_directory=".agents/skills",
    bundling_package="codex_cli_bin",
)
GEMINI = BackendSpec(
    program="gemini",
    display_name="Gemini CLI",
    adapter_factory="codex_review.agents.gemini.backend:GeminiAgent",
    install_command="npm install -g @google/gemini-cli@latest",
    login_command="gemini",
    api_key_variable="GEMINI_API_KEY",
    config_directory=UserPath(
        "GEMINI_CLI_HOME",
        "",
        ".gemini",
        (
            ".env",
            "gemini-credentials.json",
            "google_accounts.json",
            "history",
            "mcp-oauth-tokens.json",
            "oauth_creds.json",
            "tmp",
        ),
    ),
    effort_levels=(),
    interactive_prompt_option="-i",
    interactive_options_factory="codex_review.agents.brief_access:build_gemini_options",
)
OPENCODE = BackendSpec(
    program="opencode",
    display_name="OpenCode",
    adapter_factory="codex_review.agents.opencode.backend:OpenCodeAgent",
    install_command="npm install -g opencode-ai@latest",
    login_command="opencode auth login",
    api_key_variable="the provider's variable",
    config_directory=UserPath("XDG_CONFIG_HOME", ".config", "opencode", _OPENCODE_CONFIG_FILES),
    data_paths=(
        UserPath("XDG_DATA_HOME", ".local/share", "opencode", (".",)),
        UserPath("XDG_STATE_HOME", ".local/state", "opencode", (".",)),
        UserPath("OPENCODE_CONFIG_DIR", ".opencode", private_entries=_OPENCODE_CONFIG_FILES),
        UserPath("OPENCODE_CONFIG", ".opencode"),
    ),
    effort_levels=("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    model_pattern=r"[A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z0-9._:/@+~-]+",
    model_format="PROVIDER/MODEL, as listed by `opencode models`",
    conversation_id_pattern=r"ses_[A-Za-z0-9]{1,64}",
    interactive_prompt_option="--prompt",
    interactive_environment_factory="codex_review.agents.brief_access:build_opencode_environment",
)

BACKENDS = {backend.program: backend for backend in (CLAUDE, CODEX, GEMINI, OPENCODE)}


def get_backend(program: str) -> BackendSpec:
    """Raises InvalidInputError if `program` is not in BACKENDS."""
    if program not in BACKENDS:
        raise InvalidInputError(f"Unknown agent program {program!r}. Supported programs: {', '.join(BACKENDS)}.")
    return BACKENDS[program]


def get_display_name(program: str) -> str:
    """Fall back to `program` itself, so that a review stored by a version with more backends can be displayed."""
    if program == SCRIPTED_PROGRAM:
        return "scripted agent"
    return BACKENDS[program].display_name if program in BACKENDS else program


def get_default_local_program() -> str:
    """Return Claude Code if it is installed, else Codex. Only the user selects any other provider."""
    return (CLAUDE if CLAUDE.find_executable() else CODEX).program


def get_user_paths() -> list[UserPath]:
    return [path for backend in BACKENDS.values() for path in (backend.config_directory, *backend.data_paths)]


def get_config_directories() -> list[Path]:
    """Return the paths of every backend's settings, credentials and transcripts."""
    return list(dict.fromkeys(path.resolve_path() for path in get_user_paths()))


def get_private_entries() -> list[Path]:
    return [(path.resolve_path() / name).resolve() for path in get_user_paths() for name in path.private_entries]


def get_search_path() -> list[str]:
    """Return the absolute entries of PATH. A relative entry would find executables in the reviewed repository."""
    return [directory for directory in os.get_exec_path() if Path(directory).is_absolute()]


def create_agent(config: AgentConfig) -> Agent:
    """Return the adapter for `config.settings.program`. Raises InvalidInputError if there is none."""
    agent: Agent = pkgutil.resolve_name(get_backend(config.settings.program).adapter_factory)(config)
    return agent
