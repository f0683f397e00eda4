import os
import subprocess
import sys

import pytest

from codex_review.reproduction.project_copy import create_project_copy, estimate_copy_bytes
from support.projects import open_workspace
from support.repos import make_repo, write_files

SECRET = "made-up-secret"
SITE_PACKAGES = ".venv/lib/python3.15/site-packages"


@pytest.fixture
def repo(tmp_path):
    gitignore = "node_modules\nvendor/\n.venv/\nbuild/\n*.so\n_version.py\n*.local\n"
    return make_repo(tmp_path / "shop", {".gitignore": gitignore, "src/shop/a.py": "one = 1\n"})


@pytest.fixture
def create_copy(tmp_path):
    def copy_project(repo, name="copy"):
        create_project_copy(open_workspace(repo), tmp_path / name)
        return tmp_path / name

    return copy_project


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())


def write_environment(directory, project, script_directory=None):
    """Write the files that an editable install of `project` leaves in the environment at `directory`."""
    packages = SITE_PACKAGES.removeprefix(".venv/")
    files = {
        "pyvenv.cfg": "home = /usr/bin\n",
        "bin/tool": f"#!{script_directory or directory}/bin/python\nprint('started')\n",
        f"{packages}/shop.pth": f"{project}/src\n{project}-other/src\n",
        f"{packages}/__editable___shop_finder.py": f"MAPPING = {{'shop': '{project}/src/shop'}}\n",
        f"{packages}/shop-1.dist-info/direct_url.json": f'{{"url": "file://{project}"}}',
    }
    write_files(directory, files)
    (directory / "bin/tool").chmod(0o755)
    (directory / "bin/python").symlink_to(sys._base_executable)


def test_copy_has_the_snapshot_the_dependencies_and_the_generated_files(repo, create_copy):
    names = ["node_modules/lib/index.js", "src/shop/_version.py", "src/shop/fast.abi3.so", "vendor/lib/a.php"]
    repo.write(dict.fromkeys(names, "text"))
    assert list_files(create_copy(repo)) == sorted([".gitignore", "src/shop/a.py", *names])


@pytest.mark.parametrize(
    "path",
    [
        *("settings.local", "build/_version.py", ".env", "node_modules/.cache/a.js", "node_modules/.vite/a.js"),
        *("node_modules/lib/.npmrc", "node_modules/.pnpm/a@1/node_modules/a/.env", "vendor/lib/.git/config"),
        *(".venv/bin/activate", ".venv/bin/postactivate", ".venv/bin/.env", ".venv/pip.conf", f"{SITE_PACKAGES}/.env"),
    ],
)
def test_private_file_is_not_copied(repo, create_copy, path):
    write_environment(repo.path / ".venv", repo.path)
    repo.write({path: SECRET})
    (repo.path / path).chmod(0o755)
    copy = create_copy(repo)
    assert [name for name in list_files(copy) if SECRET.encode() in (copy / name).read_bytes()] == []


def test_link_with_the_name_of_a_generated_file_is_not_copied(repo, create_copy):
    repo.write({"settings.local": SECRET})
    (repo.path / "src/shop/_version.py").symlink_to(repo.path / "settings.local")
    assert not os.path.lexists(create_copy(repo) / "src/shop/_version.py")


def test_write_to_the_copy_leaves_the_original_unchanged(repo, create_copy):
    repo.write({"node_modules/lib/index.js": "original"})
    (create_copy(repo) / "node_modules/lib/index.js").write_text("changed")
    assert (repo.path / "node_modules/lib/index.js").read_text() == "original"


def test_editable_install_refers_to_the_copy(repo, create_copy):
    write_environment(repo.path / ".venv", repo.path)
    copy = create_copy(repo)
    assert (copy / SITE_PACKAGES / "shop.pth").read_text() == f"{copy}/src\n{repo.path}-other/src\n"
    assert f"'{copy}/src/shop'" in (copy / SITE_PACKAGES / "__editable___shop_finder.py").read_text()
    assert f'"file://{copy}"' in (copy / SITE_PACKAGES / "shop-1.dist-info/direct_url.json").read_text()


def test_install_path_through_a_symbolic_link_refers_to_the_copy(repo, create_copy, tmp_path):
    (tmp_path / "alias").symlink_to(repo.path)
    write_environment(repo.path / ".venv", tmp_path / "alias")
    copy = create_copy(repo)
    assert (copy / SITE_PACKAGES / "shop.pth").read_text().startswith(f"{copy}/src\n")


def test_linked_environment_is_copied_and_left_unchanged(repo, create_copy, tmp_path):
    environment = tmp_path / "environments/shop"
    write_environment(environment, repo.path)
    (repo.path / ".venv").symlink_to(environment)
    contents = {name: (environment / name).read_bytes() for name in list_files(environment)}
    copy = create_copy(repo)
    assert str(copy / ".venv/bin/python") in (copy / ".venv/bin/tool").read_text()
    assert {name: (environment / name).read_bytes() for name in list_files(environment)} == contents


def test_environment_of_the_main_worktree_imports_the_copy_of_a_linked_worktree(repo, create_copy, tmp_path):
    write_environment(repo.path / ".venv", repo.path)
    repo.git("worktree", "add", "--quiet", tmp_path / "feature")
    (tmp_path / "feature/.venv").symlink_to(repo.path / ".venv")
    copy = create_copy(tmp_path / "feature")
    assert (copy / SITE_PACKAGES / "shop.pth").read_text().startswith(f"{copy}/src\n")


@pytest.mark.parametrize("name", ["Application Support", "long" * 60])
def test_script_starts_if_the_copy_path_is_invalid_in_a_shebang(repo, create_copy, name):
    write_environment(repo.path / ".venv", repo.path)
    (repo.path / ".venv/pyvenv.cfg").write_text(f"home = {sys.base_prefix}/bin\n")
    assert subprocess.check_output([create_copy(repo, name) / ".venv/bin/tool"], env={}) == b"started\n"


def test_absolute_paths_in_pnpm_shims_and_links_refer_to_the_copy(repo, create_copy):
    repo.write({"node_modules/.bin/tool": f'NODE_PATH="{repo.path}/node_modules/a:{repo.path}/node_modules"\n'})
    (repo.path / "node_modules/shop").symlink_to(repo.path / "src/shop")
    copy = create_copy(repo)
    assert (copy / "node_modules/.bin/tool").read_text() == f'NODE_PATH="{copy}/node_modules/a:{copy}/node_modules"\n'
    assert (copy / "node_modules/shop").readlink() == copy / "src/shop"


def test_linked_file_is_not_rewritten(repo, create_copy, tmp_path):
    write_files(tmp_path, {"outside.pth": f"{repo.path}/src\n"})
    write_environment(repo.path / ".venv", repo.path)
    (repo.path / SITE_PACKAGES / "outside.pth").symlink_to(tmp_path / "outside.pth")
    create_copy(repo)
    assert (tmp_path / "outside.pth").read_text() == f"{repo.path}/src\n"


def test_snapshot_takes_precedence_over_a_dependency_directory(repo, tmp_path):
    repo.write({"node_modules/lib/index.js": "installed", "node_modules/lib/other.js": "installed"})
    workspace = open_workspace(repo)
    write_files(workspace.snapshot_directory, {"node_modules/lib/index.js": "reviewed"})
    create_project_copy(workspace, tmp_path / "copy")
    contents = {path.name: path.read_text() for path in (tmp_path / "copy/node_modules/lib").iterdir()}
    assert contents == {"index.js": "reviewed", "other.js": "installed"}


def test_dependency_directory_is_not_written_through_a_link_of_the_snapshot(repo, tmp_path):
    repo.write({"web/node_modules/lib/index.js": "installed"})
    workspace = open_workspace(repo)
    (workspace.snapshot_directory / "web").symlink_to(repo.path / "src")
    create_project_copy(workspace, tmp_path / "copy")
    assert list_files(repo.path / "src") == ["shop/a.py"]


def test_named_pipe_does_not_block_the_copy(repo, create_copy):
    repo.write({"node_modules/.bin/tool": "text"})
    os.mkfifo(repo.path / "node_modules/.bin/pipe")
    assert (create_copy(repo) / "node_modules/.bin/tool").read_text() == "text"


def test_estimate_counts_dependencies_but_no_build_cache(repo):
    repo.write({"node_modules/lib/index.js": "x" * 1_000_000, "node_modules/.cache/a.js": "x" * 1_000_000})
    assert 1_000_000 < estimate_copy_bytes(open_workspace(repo)) < 1_100_000
