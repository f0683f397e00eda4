"""Builds and tests the permission profile that limits Codex's read-only sandbox to the files of the review."""

import hashlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from codex_review.agents.access_policy import (
    compute_access_policy,
    estimate_profile_bytes,
    expand_deny_paths,
    get_outermost_paths,
    get_private_paths,
    is_inside,
    validate_paths,
)
from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.codex.config_options import TomlValue, build_config_options
from codex_review.agents.failures import create_failure, extract_error_message
from codex_review.agents.process import capture_output
from codex_review.agents.protocol import AgentConfig
from codex_review.agents.registry import CODEX

_PACKAGE_MANAGER_PREFIXES = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew", "/opt/local")
# Excludes var and etc, which contain the data and passwords of installed services.
_PREFIX_SUBDIRECTORIES = ("bin", "Cellar", "lib", "libexec", "opt", "share")
_PROGRAM_DIRECTORIES = (
    *(f"{prefix}/{name}" for prefix in _PACKAGE_MANAGER_PREFIXES for name in _PREFIX_SUBDIRECTORIES),
    "/nix/store",
    "/Library/Developer/CommandLineTools",
    "/Applications/Xcode.app",
)
_MINIMAL_DIRECTORIES = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/nix/store", "/run/current-system/sw"] + (
    ["/Applications", "/Library", "/System/Library", "/tmp", "/var/db", "/var/tmp"] if sys.platform == "darwin" else []
)
"""The directories that Codex's `:minimal` entry makes wholly or partly readable."""
_MAX_PROFILE_BYTES = 110_000

# $1 is the snapshot, $2 a readable test directory, and $3 a file outside all readable directories.
_SELF_TEST_SCRIPT = """
ls "$1" >/dev/null && read -r line <"$2/allowed" || echo "it cannot read the repository"
exec 2>/dev/null
(: >"$2/written") && echo "it can write files"
(read -r line <"$2/denied") && echo "it can read a hidden file"
(read -r line <"$3") && echo "it can read outside the repository"
echo done
"""
SELF_TEST_REMEDY = "Check that `codex sandbox -- ls` works" + (
    ": it needs unprivileged user namespaces, which containers, WSL 1 and AppArmor often forbid. On Ubuntu 24.04, load "
    "the AppArmor profile bwrap-userns-restrict, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
    if sys.platform == "linux"
    else ": it cannot start inside another sandbox."
)


class Sandbox:
    def __init__(self, config: AgentConfig, runner: CliRunner) -> None:
        self._config = config
        self._runner = runner
        # Codex merges profiles of the same name across config files, so the name must be unpredictable.
        self.profile_name = "review_" + hashlib.sha256(config.process_tag.encode()).hexdigest()[:16]
        self._program_paths = [find_codex_installation(runner), *find_program_directories()]

    def build_options(
        self, extra_readable_paths: Sequence[Path] = (), extra_denied_paths: Sequence[Path] = ()
    ) -> list[str]:
        readable_paths, denied_paths = self._compute_paths()
        # Codex interprets glob characters in a plain path entry. As the base of a "." entry, the path is literal.
        filesystem: dict[str, TomlValue] = {":minimal": "read"}
        filesystem |= {str(path): {".": "read"} for path in (*readable_paths, *extra_readable_paths)}
        filesystem |= {str(path): {".": "deny"} for path in (*denied_paths, *extra_denied_paths)}
        cwd = self._config.access.cwd
        return build_config_options(
            {
                "default_permissions": self.profile_name,
                f"permissions.{self.profile_name}": {"filesystem": filesystem},
                # A trusted project's .codex directory can start programs, and the user may trust any ancestor of cwd.
                "projects": {str(directory): {"trust_level": "untrusted"} for directory in (cwd, *cwd.parents)},
            }
        )

    def run_self_test(self, profile_options: Sequence[str]) -> str:
        """Test the real permission profile on temporary files. Raises AgentFailure if a restriction is not enforced."""
        access = self._config.access
        with tempfile.TemporaryDirectory(prefix="codex-review-") as directory_name:
            test_directory = Path(directory_name).resolve()
            readable_directory, outside_file = test_directory / "readable", test_directory / "outside"
            readable_directory.mkdir()
            for path in (readable_directory / "allowed", readable_directory / "denied", outside_file):
                path.write_text("text\n")
            is_outside_readable = is_inside(
                outside_file, [access.root, *access.input_directories, *get_minimal_directories()]
            )
            arguments = [
                *("sandbox", *profile_options),
                *self.build_options([readable_directory], [readable_directory / "denied"]),
                *("-C", str(access.cwd), "--include-managed-config", "-P", self.profile_name),
                *("--", "/bin/sh", "-c", _SELF_TEST_SCRIPT, "sh", str(access.root), str(readable_directory)),
                "" if is_outside_readable else str(outside_file),
            ]
            result, output = capture_output(self._runner.build_command(arguments))
        if output != "done":
            violations = ", ".join(output.splitlines()[:-1])
            detail = violations or f"the sandbox failed to start ({extract_error_message(result.stderr)})"
            raise create_failure(CODEX.program, "sandbox", detail, result.stderr, SELF_TEST_REMEDY)
        return "reads the repository, and cannot write, read hidden files or read outside it"

    def _compute_paths(self) -> tuple[list[Path], list[Path]]:
        """Return the paths to allow and to deny, from the current state of the file system."""
        system_directories = [*get_minimal_directories(), *self._program_paths]
        # Other private paths are unreadable without a rule.
        private_paths = [path for path in get_private_paths(self._config) if is_inside(path, system_directories)]
        policy = compute_access_policy(self._config, excluded_directories=private_paths)
        readable_paths = [*policy.readable_paths, *self._program_paths]
        # Codex starts its commands through symlinks in its tmp directory.
        allowed_paths = [*readable_paths, CODEX.get_config_directory() / "tmp"]
        private_denials = [denial for path in private_paths for denial in expand_deny_paths(path, allowed_paths)]
        private_denials += list_aliases(private_denials)
        denied_paths = get_outermost_paths([*policy.denied_paths, *private_denials])  # nested denials fail at startup
        validate_paths(self._config, denied_paths)
        if estimate_profile_bytes([*readable_paths, *denied_paths]) > _MAX_PROFILE_BYTES:
            detail = f"too many entries to deny in {', '.join(map(str, get_outermost_paths(private_paths)))}"
            remedy = "Install Codex, and set XDG_STATE_HOME, outside those directories."
            raise create_failure(CODEX.program, "sandbox", detail, remedy=remedy)
        return readable_paths, denied_paths


def find_codex_installation(runner: CliRunner) -> Path:
    """Return the directory of Codex's native binary and helper programs, which every sandboxed command needs."""
    executable = runner.executable.resolve()
    if _is_codex_package(executable.parent.parent):
        return executable.parent.parent
    # `executable` is a launcher script or a shim. Codex adds <package>/codex-path to the PATH of its commands.
    arguments = ["sandbox", "-P", ":read-only", "--", "/bin/sh", "-c", 'echo "$PATH"']
    _, search_path = capture_output(runner.build_command(arguments))
    candidates = (Path(entry).parent for entry in search_path.split(":") if entry.endswith("/codex-path"))
    return next((directory.resolve() for directory in candidates if _is_codex_package(directory)), executable)


def _is_codex_package(directory: Path) -> bool:
    return (directory / "codex-package.json").is_file() and not _contains_home_directory(directory)


def get_minimal_directories() -> list[Path]:
    return [Path(name).resolve() for name in _MINIMAL_DIRECTORIES]


def list_aliases(paths: Sequence[Path], readable_paths: Sequence[Path] = ()) -> list[Path]:
    """Return the other names of the real `paths` in the sandbox, such as /lib/a for /usr/lib/a.

    Codex mounts a readable symbolic link to a directory separately, and a denial of the real path does not cover it.
    """
    targets = {link: link.resolve() for link in (*map(Path, _MINIMAL_DIRECTORIES), *readable_paths)}
    return [
        link / path.relative_to(target)
        for link, target in targets.items()
        if link != target and sys.platform == "linux"
        for path in paths
        if is_inside(path, [target])
    ]


def find_program_directories() -> list[Path]:
    directories = (Path(name).resolve() for name in _PROGRAM_DIRECTORIES if Path(name).is_dir())
    return [directory for directory in directories if not _contains_home_directory(directory)]


def _contains_home_directory(directory: Path) -> bool:
    return Path.home().resolve().is_relative_to(directory)
