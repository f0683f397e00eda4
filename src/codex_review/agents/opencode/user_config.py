"""Reads the user's providers and choice of model. No other setting, such as a plugin, reaches a review."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from codex_review.agents.event_parser import JsonObject, get_array, get_object, get_string
from codex_review.agents.failures import create_failure
from codex_review.agents.registry import OPENCODE

_PROVIDER_KEYS = ("provider", "providers", "enabled_providers", "disabled_providers")
_FILE_NAMES = ("opencode.json", "opencode.jsonc")
_JSON_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(_JSON_STRING + r"|//[^\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(_JSON_STRING + r"|,(?=\s*[\]}])")


def get_xdg_directory(variable: str, default: str) -> Path:
    """Return OpenCode's subdirectory of `variable`. `default` is relative to the home directory."""
    return Path(os.environ.get(variable) or Path.home() / default, "opencode").absolute()


def load_user_config() -> JsonObject:
    """Merge the user's config files as OpenCode does. Raises AgentFailure if one is unreadable or invalid."""
    config: JsonObject = {}
    for path in _list_config_files():
        try:
            config = _merge_objects(config, _parse_config(path.read_text(encoding="utf-8-sig"), path.parent))
        except FileNotFoundError, NotADirectoryError:
            continue
        except (OSError, ValueError) as error:
            detail = f"cannot load {path}: {error}"
            raise create_failure(OPENCODE.program, "crashed", detail, remedy="Fix that file.") from None
    try:
        return _merge_objects(config, _parse_config(os.environ.get("OPENCODE_CONFIG_CONTENT", ""), Path.cwd()))
    except ValueError as error:
        detail = f"cannot load OPENCODE_CONFIG_CONTENT: {error}"
        raise create_failure(OPENCODE.program, "crashed", detail, remedy="Fix that variable.") from None


def get_provider_settings(config: JsonObject) -> JsonObject:
    return {key: config[key] for key in _PROVIDER_KEYS if key in config}


def find_selected_model(config: JsonObject) -> str:
    """Return the configured PROVIDER/MODEL, else the most recently selected one, else ""."""
    default_agent = get_object(get_object(config, "agent"), get_string(config, "default_agent") or "build")
    if model := get_string(default_agent, "model") or get_string(config, "model"):
        return model
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        state = json.loads((get_xdg_directory("XDG_STATE_HOME", ".local/state") / "model.json").read_bytes())
        recent_model = get_array(state, "recent")[0]
        return f"{recent_model['providerID']}/{recent_model['modelID']}"
    return ""


def _list_config_files() -> Iterator[Path]:
    """Yield the files in order of increasing precedence."""
    directory = get_xdg_directory("XDG_CONFIG_HOME", ".config")
    yield from (directory / name for name in ("config.json", *_FILE_NAMES))
    if custom_file := os.environ.get("OPENCODE_CONFIG"):
        yield Path(custom_file).absolute()
    yield from (Path.home() / ".opencode" / name for name in _FILE_NAMES)
    if custom_directory := os.environ.get("OPENCODE_CONFIG_DIR"):
        yield from (Path(custom_directory, name).absolute() for name in _FILE_NAMES)


def _parse_config(text: str, directory: Path) -> JsonObject:
    """Parse JSONC. `{env:NAME}` is substituted, and the path in `{file:PATH}` is resolved against `directory`."""

    def resolve_file_reference(match: re.Match[str]) -> str:
        path = Path.home() / match[1][2:] if match[1].startswith("~/") else directory / match[1]
        return f"{{file:{json.dumps(str(path))[1:-1]}}}"

    text = _COMMENT.sub(r"\1", text)
    text = re.sub(r"\{env:([^}]+)\}", lambda match: os.environ.get(match[1], ""), text)
    text = re.sub(r"\{file:([^}]+)\}", resolve_file_reference, text)
    config = json.loads(_TRAILING_COMMA.sub(r"\1", text).strip() or "{}")
    if not isinstance(config, dict):
        raise ValueError("expected a JSON object")
    return config


def _merge_objects(base: JsonObject, overrides: JsonObject) -> JsonObject:
    return base | {
        key: _merge_objects(get_object(base, key), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
    }
