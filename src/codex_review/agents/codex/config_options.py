"""Serializes config values as Codex's `-c key=value` options."""

import json
from collections.abc import Mapping, Sequence

type TomlValue = str | bool | int | Sequence[TomlValue] | Mapping[str, TomlValue]


def build_config_options(values: Mapping[str, TomlValue]) -> list[str]:
    """The keys of `values` are dotted config keys."""
    return [argument for key, value in values.items() for argument in ("-c", f"{key}={_format_toml(value)}")]


def _format_toml(value: TomlValue) -> str:
    if isinstance(value, str | int):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML, unlike JSON, forbids DEL
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_format_toml(key)}={_format_toml(item)}" for key, item in value.items()) + "}"
    return "[" + ",".join(map(_format_toml, value)) + "]"
