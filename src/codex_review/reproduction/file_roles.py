"""Distinguishes tests and the configuration of test runners from the code under test."""

import json
import re
import tomllib
from pathlib import PurePosixPath

_TEST_PATH = re.compile(
    r"""(^|/)(
        ([Tt]ests?|__tests__|__mocks__|__snapshots__|testdata)/.+
        | (test_[^/]+|conftest)\.py | (tests?|[^/]+[._-](tests?|spec))\.(py|[cm]?[jt]sx?|go|rs|rb|exs|dart|c|cc|cpp|sh)
        | [^/]+Tests?\.(java|kt|cs|php|swift)
    )\Z""",
    re.VERBOSE,
)
_RUNNER_CONFIGURATION_PATH = re.compile(
    r"""(^|/)(
        conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | (site|user)customize\.py | [^/]+\.pth
        | (pytest|unittest)(\.py|/__(init|main)__\.py)
        | (jest|vitest|vite|ava|karma|playwright|babel)\.(config|conf|setup|workspace)[^/]* | setupTests\.\w+
        | \.(mocharc|babelrc|taprc)[^/]* | \.cargo/config(\.toml)? | nextest\.toml | go\.work
        | (GNUm|M|m)akefile | [Jj]ustfile | \.rspec | Rakefile | phpunit\.xml[^/]*
    )\Z""",
    re.VERBOSE,
)
# For each manifest, the dotted keys that configure the test runner.
_RUNNER_KEYS = {
    "package.json": ("scripts", "config", "jest", "mocha", "ava", "tap", "babel"),
    "pyproject.toml": ("tool.pytest", "tool.tox", "tool.hatch.envs", "tool.poe", "tool.pdm.scripts"),
    "Cargo.toml": ("test", "lib.test", "lib.harness", "package.autotests", "profile", "workspace.default-members"),
}
_SETUP_CFG_SECTION = re.compile(rb"^\[(?:tool:pytest|tox:tox|testenv)\b.*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_RUST_TEST_MODULE = re.compile(rb"^#\[cfg\(test\)\]\s*mod \w+(?:;|.*?(?:^\}|\Z))", re.MULTILINE | re.DOTALL)


def is_test_path(path: str) -> bool:
    """Return whether the name of `path`, or of one of its directories, follows a convention for tests."""
    return _TEST_PATH.search(path) is not None


def is_runner_configuration_changed(path: str, old_content: bytes, new_content: bytes) -> bool:
    if _RUNNER_CONFIGURATION_PATH.search(path):
        return True
    file_name = PurePosixPath(path).name
    if file_name == "setup.cfg":
        return _SETUP_CFG_SECTION.findall(old_content) != _SETUP_CFG_SECTION.findall(new_content)
    try:
        return _read_runner_settings(file_name, old_content) != _read_runner_settings(file_name, new_content)
    except ValueError, RecursionError:
        return True


def revert_test_changes(path: str, old_content: bytes, new_content: bytes) -> bytes:
    """Return `old_content` for a test file, else `new_content` with the Rust test modules of `old_content`."""
    if is_test_path(path):
        return old_content
    old_modules = _RUST_TEST_MODULE.findall(old_content)
    if not path.endswith(".rs") or old_modules == _RUST_TEST_MODULE.findall(new_content):
        return new_content
    remaining_modules = iter(old_modules)
    content = _RUST_TEST_MODULE.sub(lambda _: next(remaining_modules, b""), new_content)
    return b"\n".join([content, *remaining_modules])


def _read_runner_settings(file_name: str, content: bytes) -> list[object]:
    """Return the value of each of the `_RUNNER_KEYS` of `file_name`. Raises ValueError if `content` is malformed."""
    if file_name not in _RUNNER_KEYS:
        return []
    document = json.loads(content or b"{}") if file_name.endswith(".json") else tomllib.loads(content.decode())
    values = []
    for dotted_key in _RUNNER_KEYS[file_name]:
        value = document
        for key in dotted_key.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        values.append(value)
    return values
