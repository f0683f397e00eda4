"""A temporary home directory in which the real agent CLIs connect only to the scripted model server."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest


def _get_package_path(package, *parts):
    return Path(importlib.util.find_spec(package).origin).parent.joinpath(*parts)


CODEX = _get_package_path("codex_cli_bin", "bin", "codex")
CLAUDE = _get_package_path("claude_agent_sdk", "_bundled", "claude")
CODEX_BUILDS = [
    CODEX,
    *(Path(path) for path in os.environ.get("CODEX_REVIEW_TEST_CODEX", "").split(os.pathsep) if path),
]
"""The development dependency, followed by the executables in CODEX_REVIEW_TEST_CODEX."""

OPTIONAL_PROGRAMS = {name: shutil.which(name) for name in ("gemini", "node", "opencode", "rg")}
"""Located at import, before a test replaces the PATH."""

SCRIPTING_MODEL = "gpt-6.1-sol"
"""A current Codex model. Unlike gpt-5.5, it calls its tools from JavaScript."""

API_KEY = "made-up-key-for-the-scripted-server"


class IsolatedEnvironment:
    """`env` inherits no variable. Its PATH has the system directories and `bin`, with codex, claude and codex-review.

    Retries are disabled in both CLIs, so a failed request fails the turn immediately.
    """

    def __init__(self, directory, url):
        self.url = url
        self.home = directory.resolve() / "home"
        self.bin = directory.resolve() / "bin"
        temporary_directory = directory.resolve() / "tmp"
        for path in (self.home / ".codex", self.home / ".claude", self.bin, temporary_directory):
            path.mkdir(parents=True)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "TMPDIR": str(temporary_directory),
            "LANG": "C.UTF-8",
            "SCRIPTED_API_KEY": API_KEY,
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
        self.install_program("codex", CODEX)
        self.install_program("claude", CLAUDE)
        self.install_program("codex-review", Path(sys.executable).with_name("codex-review"))
        self.write_file(
            ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        self.configure_codex()

    def install_program(self, name, program):
        """Link `program` into `bin` as `name`. If `program` is None, only remove the existing link."""
        (self.bin / name).unlink(missing_ok=True)
        if program:
            (self.bin / name).symlink_to(program)

    def require_programs(self, *names):
        """Link each of `names`, which are keys of OPTIONAL_PROGRAMS, into `bin`. Skip the test if one is missing."""
        for name in names:
            if not OPTIONAL_PROGRAMS[name]:
                pytest.skip(f"{name} is not installed.")
            self.install_program(name, OPTIONAL_PROGRAMS[name])

    def write_file(self, path, text):
        """Write `text` to `path`, which is relative to the home directory. Return the absolute path."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def configure_codex(self, toml="", retries=0, model="gpt-5.5"):
        """Replace the user's config.toml. `toml` can contain top-level keys, followed by tables."""
        self.write_file(
            ".codex/config.toml",
            f'model = "{model}"\nmodel_provider = "scripted"\n{toml}\n'
            "[analytics]\nenabled = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{self.url}/v1"\nwire_api = "responses"\n'
            f'env_key = "SCRIPTED_API_KEY"\nrequest_max_retries = 0\nstream_max_retries = {retries}\n',
        )

    def configure_claude(self, settings):
        """Replace the user's settings.json."""
        self.write_file(".claude/settings.json", json.dumps(settings))

    def run_command(self, *argv, cwd=None, input="", timeout=120, check=False):
        """Run `argv` to completion and return the CompletedProcess, with stdout and stderr as text."""
        return subprocess.run(
            [str(argument) for argument in argv],
            cwd=cwd or self.home,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=check,
        )

    def apply_environment(self, monkeypatch):
        """Replace `os.environ` with `env` for one test, for code that starts agents from the test process."""
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)


def list_processes(environment):
    """Return the command lines of the running processes whose HOME is `environment.home`."""
    processes = psutil.process_iter(["environ", "cmdline"])
    return [
        process.info["cmdline"]
        for process in processes
        if (process.info["environ"] or {}).get("HOME") == str(environment.home)
    ]
