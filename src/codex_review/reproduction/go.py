"""Gives Go its toolchain, the downloaded modules and a build cache that has the compiled standard library.

The user's GOCACHE stays unreadable: it has the embedded files and the test output of every project.
"""

import hashlib
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from codex_review.agents.access_policy import expand_deny_paths
from codex_review.reproduction.programs import query_program

_QUERIED_VARIABLES = ("GOROOT", "GOVERSION", "GOMODCACHE", "GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED")
_KEPT_FLAGS = ("-tags=", "-mod=")
"""Other flags, such as -ldflags and -exec, can have secrets or paths outside the sandbox."""
_PRECOMPILED_PACKAGES = (
    "compress/gzip", "crypto/rand", "database/sql", "embed", "encoding/csv", "encoding/json", "encoding/xml",
    "html/template", "io/ioutil", "log", "net/http/httptest", "os/exec", "os/signal", "regexp", "testing/quick",
    "text/tabwriter",
)  # fmt: skip
_BUILD_TIMEOUT = 300
_POLL_INTERVAL = 0.05
_build_lock = threading.Lock()


@dataclass(frozen=True)
class GoInstallation:
    executable: Path
    version: str
    environment: dict[str, str]
    readable_paths: tuple[Path, ...]


def find_installation(program: Path, working_directory: Path) -> GoInstallation | None:
    """Return the toolchain that `program` selects in `working_directory` without a download, else its own."""
    command = (str(program), "env", "-json", *_QUERIED_VARIABLES)
    output = query_program(command, working_directory, {"GOPROXY": "off"})
    try:
        values = json.loads(output or query_program(command, Path("/"), {"GOTOOLCHAIN": "local"}))
    except ValueError:
        return None
    root, module_cache = Path(values["GOROOT"]), Path(values["GOMODCACHE"])
    environment = {name: values[name] for name in ("GOROOT", "GOMODCACHE", "GOEXPERIMENT", "CGO_ENABLED")}
    environment["GOFLAGS"] = " ".join(flag for flag in values["GOFLAGS"].split() if flag.startswith(_KEPT_FLAGS))
    # `cache/vcs` has git repositories, whose remote URLs can have credentials.
    module_paths = expand_deny_paths(module_cache, [module_cache / "cache/vcs"]) if module_cache.is_absolute() else ()
    return GoInstallation(root / "bin/go", values["GOVERSION"], environment, (root, root.resolve(), *module_paths))


def create_build_cache(
    installation: GoInstallation, directory: Path, cancel_event: threading.Event | None
) -> list[Path]:
    """Create a writable GOCACHE at `directory` with links to the shared entries, and return the paths to allow.

    The first call for an installation compiles those entries. If that fails, `directory` starts empty.
    """
    key = json.dumps([installation.version, installation.environment], sort_keys=True)
    shared_cache = user_cache_path("codex-review").resolve() / f"go-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    with suppress(OSError):
        if not shared_cache.is_dir():
            _compile_standard_library(installation, shared_cache, cancel_event or threading.Event())
    for subdirectory in shared_cache.glob("??"):
        (directory / subdirectory.name).mkdir(parents=True)
        for entry in subdirectory.iterdir():
            (directory / subdirectory.name / entry.name).symlink_to(entry)
    return [shared_cache]


def _compile_standard_library(installation: GoInstallation, shared_cache: Path, cancel_event: threading.Event) -> None:
    """Test an empty module that imports common packages. No code of the project is involved."""
    while not _build_lock.acquire(timeout=_POLL_INTERVAL):
        if cancel_event.is_set():
            return
    try:
        if shared_cache.is_dir():
            return
        shared_cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=shared_cache.parent) as name:
            directory = Path(name)
            (directory / "go.mod").write_text("module precompile\n")
            imports = "".join(f'import _ "{package}"\n' for package in _PRECOMPILED_PACKAGES)
            (directory / "precompile_test.go").write_text(f"package precompile\n{imports}")
            (directory / "tmp").mkdir()
            environment = installation.environment | {
                "PATH": os.defpath,
                "HOME": name,
                "TMPDIR": f"{name}/tmp",
                "GOCACHE": f"{name}/cache",
                "GOPROXY": "off",
                "GOTOOLCHAIN": "local",
                "GOWORK": "off",
            }
            if _run_build([str(installation.executable), "test", "."], directory, environment, cancel_event):
                (directory / "cache").rename(shared_cache)
    finally:
        _build_lock.release()


def _run_build(command: list[str], cwd: Path, environment: dict[str, str], cancel_event: threading.Event) -> bool:
    """Return whether `command` exited with 0 before `cancel_event` and the timeout."""
    deadline, null = time.monotonic() + _BUILD_TIMEOUT, subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=cwd, env=environment, stdin=null, stdout=null, stderr=null, start_new_session=True
    ) as process:
        try:
            while process.poll() is None and time.monotonic() < deadline and not cancel_event.wait(_POLL_INTERVAL):
                pass
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode == 0
