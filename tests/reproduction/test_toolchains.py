"""Each supported project type runs in the real sandbox: its test fails on the bug, and passes with the fix."""

import hashlib
import json
import os
import shutil
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from codex_review.agents.access_policy import is_inside
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.reproduction.runner import SandboxRunner
from codex_review.reproduction.toolchains import find_toolchain
from support.projects import (
    BUGGY_JAVASCRIPT,
    BUGGY_PYTHON,
    create_node_project,
    create_python_project,
    open_workspace,
    require_program,
    run_installer,
)
from support.repos import make_repo, write_files

SECRET = "made-up-secret"
USER_ENVIRONMENT = dict(os.environ)
PYTHON_TEST = {"tests/test_add.py": "from shop.totals import add\ndef test_add():\n    assert add(3, 2) == 5\n"}
PYTHON_FIX = {"src/shop/totals.py": BUGGY_PYTHON.replace("-", "+")}


@pytest.fixture(autouse=True)
def home(environment, monkeypatch):
    """Isolate the process, but keep the installed toolchains on PATH."""
    environment.apply_environment(monkeypatch)
    directories = [path for path in USER_ENVIRONMENT["PATH"].split(os.pathsep) if path != f"{sys.prefix}/bin"]
    monkeypatch.setenv("PATH", os.pathsep.join([str(environment.bin), *directories]))
    monkeypatch.setenv("RUSTUP_HOME", USER_ENVIRONMENT.get("RUSTUP_HOME", f"{USER_ENVIRONMENT['HOME']}/.rustup"))
    return environment.home


@pytest.fixture
def create_runner():
    """Return a function that runs a command on a project, with the given text files written over the copy."""

    def create_for_project(repo):
        workspace, agent = open_workspace(repo), AgentSettings(program="codex")
        runner = SandboxRunner(workspace, workspace.snapshot_directory.parent, Settings(local=agent, codex=agent))
        if cause := runner.check_sandbox():
            pytest.skip(cause)
        return lambda files, *command: runner.run_command(
            {path: text.encode() for path, text in files.items()}, command, "", threading.Event()
        )

    return create_for_project


@pytest.fixture
def registry_url(home):
    """The URL of a loopback server for the directory `registry` in `home`."""
    handler = partial(SimpleHTTPRequestHandler, directory=home / "registry")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def assert_fix_is_verified(run, command, test, fix, expected_output):
    before, after = run(test, *command), run(test | fix, *command)
    assert before.exit_code, before
    assert expected_output in before.output, before
    assert after.exit_code == 0, after


def hash_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.mark.parametrize(
    ("installer", "uses_finder", "command"),
    [
        ("pip", False, ["pytest"]),
        ("pip", True, ["python", "-m", "pytest"]),
        ("pip", False, ["sh", "-c", ". .venv/bin/activate && .venv/bin/pytest"]),
        ("uv", False, ["uv", "run", "pytest"]),
        ("uv", True, ["pytest"]),
    ],
)
def test_editable_install_imports_the_copy(create_runner, home, installer, uses_finder, command):
    repo = create_python_project(home / "shop", installer, uses_finder)
    hashes = hash_tree(repo.path)
    assert_fix_is_verified(create_runner(repo), command, PYTHON_TEST, PYTHON_FIX, "assert 1 == 5")
    assert hash_tree(repo.path) == hashes


def test_linked_environment_imports_the_copy(create_runner, home):
    repo = create_python_project(home / "shop", "pip", environment=home / "environments/shop")
    (repo.path / ".venv").symlink_to(home / "environments/shop")
    assert_fix_is_verified(create_runner(repo), ["pytest"], PYTHON_TEST, PYTHON_FIX, "assert 1 == 5")


def test_interpreter_is_found_through_a_link_in_a_shared_directory(create_runner, home):
    write_files(home, {".local/bin/deploy": SECRET, ".local/lib/notes": SECRET})
    (home / ".local/bin/python3").symlink_to(sys._base_executable)
    run = create_runner(create_python_project(home / "shop", "pip", interpreter=home / ".local/bin/python3"))
    assert run(PYTHON_TEST | PYTHON_FIX, "pytest").exit_code == 0
    assert SECRET not in run({}, "grep", "-rs", ".", str(home / ".local")).output


@pytest.mark.parametrize("uses_finder", [False, True])
def test_activated_external_environment_imports_the_copy(create_runner, home, monkeypatch, uses_finder):
    scripts = home / "environments/shop/bin"
    repo = create_python_project(home / "shop", "pip", uses_finder, environment=scripts.parent)
    write_files(scripts, {"postactivate": SECRET})
    monkeypatch.setenv("PATH", str(scripts), prepend=os.pathsep)
    run = create_runner(repo)
    assert_fix_is_verified(run, ["pytest"], PYTHON_TEST, PYTHON_FIX, "assert 1 == 5")
    assert SECRET not in run({}, "cat", str(scripts / "postactivate")).output


def test_pyenv_shim_resolves_to_the_version_of_the_project(create_runner, home, monkeypatch):
    pyenv, root = require_program("pyenv"), home / ".pyenv"
    (root / "versions").mkdir(parents=True)
    (root / "versions/custom").symlink_to(sys.base_prefix)
    repo = make_repo(home / "shop", {".python-version": "custom\n"})
    run_installer(repo.path, pyenv, "rehash", PYENV_ROOT=str(root))
    monkeypatch.setenv("PATH", str(root / "shims"), prepend=os.pathsep)
    result = create_runner(repo)({}, "python3", "-c", "import sys, ssl; print(sys.version)")
    assert result.output.strip() == sys.version


@pytest.mark.parametrize(
    ("installer", "commands"),
    [("npm", ["npm test", "npx check", "check"]), ("pnpm", ["pnpm test", "pnpm exec check", "npx check"])],
)
def test_node_workspace_imports_the_copy(create_runner, home, installer, commands):
    repo = create_node_project(home / "shop", installer)
    hashes, run = hash_tree(repo.path), create_runner(repo)
    test = {"check.js": 'require("node:assert").strictEqual(require("totals").add(3, 2), 5);\n'}
    fix = {"packages/totals/index.js": BUGGY_JAVASCRIPT.replace("-", "+")}
    for command in commands:
        assert_fix_is_verified(run, command.split(), test, fix, "1 !== 5")
    assert hash_tree(repo.path) == hashes


def test_pnpm_runs_in_a_project_that_pins_another_version(create_runner, home):
    repo = create_node_project(home / "shop", "pnpm")
    manifest = json.loads((repo.path / "package.json").read_text()) | {"packageManager": "pnpm@10.0.0"}
    repo.commit({"package.json": json.dumps(manifest)})
    result = create_runner(repo)({"check.js": ""}, "pnpm", "test")
    assert result.exit_code == 0, result


def test_go_uses_the_downloaded_modules_and_the_build_tags(create_runner, home, monkeypatch):
    go, versions = require_program("go"), home / "proxy/example.test/base/@v"
    write_files(versions, {"v1.0.0.mod": "module example.test/base\n"})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/base@v1.0.0/base.go", "package base\nconst Zero = 0\n")
    source = 'package shop\nimport "example.test/base"\nfunc Add(a, b int) int { return a - b + base.Zero }\n'
    module = "module shop\ngo 1.21\nrequire example.test/base v1.0.0\n"
    repo = make_repo(home / "shop", {"go.mod": module, "add.go": source})
    variables = {"GOPROXY": (home / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw", "HOME": str(home)}
    run_installer(repo.path, go, "mod", "tidy", **variables)
    write_files(home, {"go/pkg/mod/cache/vcs/1/config": SECRET, ".cache/go-build/00/entry": SECRET})
    monkeypatch.setattr("codex_review.reproduction.go._PRECOMPILED_PACKAGES", ("testing",))
    monkeypatch.setenv("GOFLAGS", "-tags=unit -exec=/absent")
    test = (
        '//go:build unit\npackage shop\nimport "testing"\n'
        'func TestAdd(t *testing.T) { if n := Add(3, 2); n != 5 { t.Fatalf("sum is %d", n) } }\n'
    )
    run, fix = create_runner(repo), {"add.go": source.replace("a - b", "a + b")}
    assert_fix_is_verified(run, ["go", "test", "./..."], {"add_test.go": test}, fix, "sum is 1")
    assert run({}, "go", "list", "-f", "{{.Stale}}", "testing").output == "false\n"
    assert SECRET not in run({}, "grep", "-rs", SECRET, str(home / "go"), str(home / ".cache/go-build")).output


def test_cargo_uses_the_downloaded_crates_without_credentials(create_runner, home, registry_url):
    cargo, registry = require_program("cargo"), home / "registry"
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = {"base-1.0.0/Cargo.toml": package.format("base"), "base-1.0.0/src/lib.rs": "pub const ZERO: i32 = 0;"}
    write_files(registry, crate)
    archive = Path(shutil.make_archive(registry / "base", "gztar", registry, "base-1.0.0"))
    checksum, url = hashlib.sha256(archive.read_bytes()).hexdigest(), registry_url
    entry = {"name": "base", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}}
    write_files(
        registry, {"config.json": json.dumps({"dl": f"{url}/{{crate}}.tar.gz"}), "ba/se/base": json.dumps(entry)}
    )
    mirror = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{url}/"\n'
    token = f'[registry]\ntoken = "{SECRET}"\n'
    write_files(home, {".cargo/config.toml": mirror + token, ".cargo/credentials.toml": token})
    source = "pub fn add(a: i32, b: i32) -> i32 { a - b + base::ZERO }\n"
    manifest = package.format("shop") + '[dependencies]\nbase = "1"\n'
    repo = make_repo(home / "shop", {"Cargo.toml": manifest, "src/lib.rs": source})
    run_installer(repo.path, cargo, "fetch", HOME=str(home), RUSTUP_HOME=os.environ["RUSTUP_HOME"])
    test = {"tests/add.rs": "#[test]\nfn adds() { assert_eq!(shop::add(3, 2), 5); }\n"}
    run, fix = create_runner(repo), {"src/lib.rs": source.replace("a - b", "a + b")}
    assert_fix_is_verified(run, ["cargo", "test"], test, fix, "left: 1")
    assert SECRET not in run({}, "sh", "-c", f'grep -Rs . {home}/.cargo/*.toml "$CARGO_HOME"/*.toml').output


@pytest.mark.parametrize("program", ["{home}/tools/bin/deploy", "../tools/bin/deploy", "deploy"])
def test_command_does_not_widen_the_readable_paths(home, tmp_path, monkeypatch, program):
    write_files(home, {"tools/bin/deploy": "#!/bin/sh\n", "tools/lib/notes": SECRET})
    (home / "tools/bin/deploy").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "tools/bin"), prepend=os.pathsep)
    workspace = open_workspace(make_repo(home / "shop", {"a.txt": "text\n"}))
    assert find_toolchain(workspace, tmp_path, [program.format(home=home)]).readable_paths == ()


@pytest.mark.parametrize("prefix", [".", ".local", ".cargo", "shop/tools"])
def test_program_in_a_private_prefix_does_not_make_it_readable(home, tmp_path, monkeypatch, prefix):
    workspace = open_workspace(make_repo(home / "shop", {"a.txt": "text\n"}))
    write_files(home / prefix, {"bin/uv": "#!/bin/sh\n", "bin/deploy": SECRET, "lib/notes": SECRET})
    (home / prefix / "bin/uv").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / prefix / "bin"), prepend=os.pathsep)
    readable_paths = find_toolchain(workspace, tmp_path, ["uv"]).readable_paths
    assert [name for name in ("bin/deploy", "lib/notes") if is_inside(home / prefix / name, readable_paths)] == []
