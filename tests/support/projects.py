"""Small projects with one bug each, installed offline by the real package managers."""

import importlib.metadata
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.repos import make_repo

BUGGY_PYTHON = "def add(a, b):\n    return a - b\n"
BUGGY_JAVASCRIPT = "exports.add = (a, b) => a - b;\n"

# An in-tree build backend needs no download. Its two modes match the editable wheels of hatchling and setuptools.
_BUILD_BACKEND = """
import os, zipfile

FINDER = '''
import importlib.util, sys
MAPPING = {{"shop": {!r}}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
'''

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    files = {
        "shop-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n",
        "shop-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "shop-1.dist-info/entry_points.txt": "[console_scripts]\\npytest = shop.cli:run_pytest\\n",
        "shop.pth": os.path.abspath("src"),
    }
    if USES_FINDER:
        files["shop.pth"] = "import __editable___shop_finder"
        files["__editable___shop_finder.py"] = FINDER.format(os.path.abspath("src/shop"))
    files["shop-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in [*files, "shop-1.dist-info/RECORD"])
    with zipfile.ZipFile(f"{wheel_directory}/shop-1-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return "shop-1-py3-none-any.whl"
"""


def require_program(name):
    """Return the path of `name`, or skip the test."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed.")


def run_installer(cwd, *command, **variables):
    """Run `command` with a temporary HOME next to the project at `cwd`."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(cwd.parent / "installer-home"), **variables}
    result = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def create_python_project(path, installer, uses_finder=False, environment=".venv", interpreter=None):
    """Install `shop` as editable with `installer`, "pip" or "uv", and add this process's pytest to `environment`."""
    files = {
        ".gitignore": ".venv/\n__pycache__/\n_version.py\nuv.lock\n",
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": f"USES_FINDER = {uses_finder}\n{_BUILD_BACKEND}",
        "src/shop/__init__.py": "from shop._version import VERSION\n",
        "src/shop/_version.py": "VERSION = 1\n",
        "src/shop/cli.py": "import pytest\nrun_pytest = pytest.main\n",
        "src/shop/totals.py": BUGGY_PYTHON,
    }
    repo, environment = make_repo(path, files), path / environment
    interpreter = interpreter or sys._base_executable
    if installer == "uv":
        command = (require_program("uv"), "sync", "--offline", "--python", interpreter)
        run_installer(path, *command, UV_PROJECT_ENVIRONMENT=str(environment))
    else:
        run_installer(path, interpreter, "-m", "venv", "--without-pip", environment)
        pip_wheel = next(Path(importlib.util.find_spec("ensurepip").origin).parent.glob("_bundled/pip-*.whl"), None)
        if not pip_wheel:
            pytest.skip("This Python has no bundled pip.")
        options = ("--no-index", "--no-build-isolation", "--editable", ".")
        run_installer(path, environment / "bin/python", pip_wheel / "pip", "install", *options)
    site_packages = next(environment.glob("lib/*/site-packages"))
    for distribution in map(
        importlib.metadata.distribution, ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
    ):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            source = distribution.locate_file(name)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, site_packages / name)
    return repo


def create_node_project(path, installer):
    """Install a workspace package `totals`, and a packed dependency whose `check` command runs `check.js`."""
    require_program(installer)
    dependencies = {"totals": "workspace:*" if installer == "pnpm" else "*", "check": "file:check-1.0.0.tgz"}
    manifest = {"name": "shop", "scripts": {"test": "check"}, "dependencies": dependencies}
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps(manifest | ({"workspaces": ["packages/*"]} if installer == "npm" else {})),
        "packages/totals/package.json": '{"name": "totals", "version": "1.0.0"}',
        "packages/totals/index.js": BUGGY_JAVASCRIPT,
        "package/package.json": '{"name": "check", "version": "1.0.0", "bin": "cli.js"}',
        "package/cli.js": '#!/usr/bin/env node\nrequire(process.cwd() + "/check.js");\n',
    }
    repo = make_repo(path, files | ({"pnpm-workspace.yaml": "packages: [packages/*]\n"} if installer == "pnpm" else {}))
    run_installer(path, "tar", "czf", "check-1.0.0.tgz", "package")
    run_installer(path, installer, "install", "--offline")
    repo.commit()
    return repo


def open_workspace(project):
    """Build the snapshot of all of `project`, a Repo or a Path, in a new review directory next to it."""
    path = getattr(project, "path", project)
    (path.parent / "reviews").mkdir(exist_ok=True)
    review_directory = Path(tempfile.mkdtemp(dir=path.parent / "reviews"))
    workspace = Workspace.create_for_review(ScopeRequest(path, (".",)), review_directory)
    workspace.create_snapshot_directory()
    workspace.build_snapshot()
    return workspace
