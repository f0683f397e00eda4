"""Reads the user's config.toml. Configuration is never read from a reviewed repository."""

__lazy_modules__ = ["tomllib"]

import tomllib
from argparse import ArgumentTypeError, Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from codex_review.cli.options import SETTING_OPTIONS
from codex_review.engine.options import SettingsOverrides
from codex_review.errors import InvalidInputError


def get_config_path() -> Path:
    return user_config_path("codex-review") / "config.toml"


def read_config() -> dict[str, Any]:
    """Return the validated settings by their names in SETTING_OPTIONS. A missing file has no settings."""
    path = get_config_path()
    config: dict[str, Any] = {}
    for key, value in _read_toml(path).items():
        name = key.lower().replace("-", "_")
        if name not in SETTING_OPTIONS:
            raise InvalidInputError(f"{path}: {key!r} is not a setting. Valid settings: {', '.join(SETTING_OPTIONS)}.")
        if name in config:
            raise InvalidInputError(f"{path}: {name} is set twice.")
        try:
            config[name] = _convert_value(SETTING_OPTIONS[name], value)
        except ArgumentTypeError as error:
            raise InvalidInputError(f"{path}: {key}: {error}.") from None
    return config


def create_overrides(values: Mapping[str, Any]) -> SettingsOverrides:
    """Select the fields of SettingsOverrides from `values`: the parsed arguments or the result of read_config()."""
    return SettingsOverrides(**{field.name: values.get(field.name) for field in fields(SettingsOverrides)})


def resolve_theme(arguments: Namespace) -> str:
    return str(arguments.theme or read_config().get("theme", "dark"))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError, NotADirectoryError:
        return {}
    except UnicodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInputError(
            f'{path} is not valid TOML: {error}. Strings must be quoted, as in effort = "high".'
        ) from None


def _convert_value(option: Mapping[str, Any], value: object) -> object:
    """Apply the argparse `type` and `choices` of `option` to the TOML `value`. Raises ArgumentTypeError."""
    if option.get("action") == "append":
        if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            raise ArgumentTypeError(f'{value!r} is not a list of strings, such as ["docs/", "*.snap"]')
        return value
    if "action" in option:
        if not isinstance(value, bool):
            raise ArgumentTypeError(f"{value!r} is not a boolean: expected true or false, without quotes")
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ArgumentTypeError(f"{value!r} is not a string or a number")
    converted_value = option.get("type", str)(str(value).strip())
    if "choices" in option and converted_value not in option["choices"]:
        raise ArgumentTypeError(f"{value!r} is not one of {', '.join(option['choices'])}")
    return converted_value
