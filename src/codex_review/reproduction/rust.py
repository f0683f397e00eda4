"""Gives Cargo the downloaded crates without the user's CARGO_HOME, which has registry tokens."""

import json
import os
import re
import tomllib
from pathlib import Path

from codex_review.filesystem import decode_text, read_file

BUILD_ENVIRONMENT = {"CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_TERM_COLOR": "never"}
"""Each copy is built once, so incremental state and debug information only cost time."""

_DOWNLOAD_DIRECTORIES = ("registry/index", "registry/cache", "git/db")
"""Cargo extracts these into `registry/src` and `git/checkouts`, which stay writable for build scripts."""
_SOURCE_KEYS = ("replace-with", "registry", "index")
_URL_WITH_CREDENTIALS = re.compile(r"://[^/]*@")


def create_cargo_home(directory: Path) -> list[Path]:
    """Create a CARGO_HOME at `directory` that links to the user's downloads, and return the link targets."""
    user_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").resolve()
    directory.mkdir()
    targets = {name: (user_home / name).resolve() for name in _DOWNLOAD_DIRECTORIES if (user_home / name).is_dir()}
    for name, target in targets.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).symlink_to(target)
    (directory / "config.toml").write_text(_format_source_configuration(user_home), encoding="utf-8")
    return list(targets.values())


def _format_source_configuration(user_home: Path) -> str:
    """Return only the user's mirrors and registries, whose URLs determine the directory names of the downloads."""
    file = next((file for name in ("config.toml", "config") if (file := (user_home / name).resolve()).is_file()), None)
    try:
        configuration = tomllib.loads(decode_text((file and read_file(file.parent, file.name)) or b""))
        return "".join(
            f"{table}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"
            for table in ("source", "registries")
            for name, settings in configuration.get(table, {}).items()
            for key, value in settings.items()
            if key in _SOURCE_KEYS and not _URL_WITH_CREDENTIALS.search(str(value))
        )
    except tomllib.TOMLDecodeError, AttributeError:  # Cargo rejects this file too
        return ""
