"""What the snapshot and the input files contain, and what they must not."""

import os
import shutil

import pytest

from codex_review.errors import InvalidInputError
from support.repos import make_repo, write_files

SECRET = "PASSWORD=hunter2\n"
TOKEN = "ghp_" + "a1B2" * 9
KEY_LINES = [f"{index:02}" + "aB3d" * 15 + "xx" for index in range(20)]
PRIVATE_KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END " + "PRIVATE KEY-----", ""])
SCOPES = [{}, {"staged": True}, {"base": "HEAD~"}, {"commit": "HEAD"}, {"plan": True}]
LARGE_BINARY = b"\0" + os.urandom(1_100_000)


@pytest.mark.parametrize("options", SCOPES)
def test_ignored_files_and_git_directory_are_absent(repo, create_workspace, list_snapshot, options):
    repo.commit({".gitignore": "*.yml\n*.log\nlocal/\n"})
    repo.stage({"a.py": "staged\n", "config/database.yml": SECRET, "debug.log": SECRET, "local/dump.sql": SECRET})
    assert list_snapshot(create_workspace(repo, **options)) == [".gitignore", "a.py", "src/b.py"]


def test_ignore_rules_outside_the_tree_apply(repo, create_workspace, list_snapshot, home_directory):
    write_files(home_directory, {".config/git/ignore": ".mcp.json\n"})
    repo.write({".git/info/exclude": "notes.txt\n", ".mcp.json": SECRET, "notes.txt": SECRET, "new.py": "new\n"})
    assert list_snapshot(create_workspace(repo)) == ["a.py", "new.py", "src/b.py"]


def test_gitignore_applies_outside_git(tmp_path, create_workspace, list_snapshot):
    files = {".gitignore": "*.yml\n", "a.py": "a\n", "config/database.yml": SECRET, "node_modules/x/x.js": "x\n"}
    write_files(tmp_path / "plain", files)
    assert list_snapshot(create_workspace(tmp_path / "plain", ".")) == [".gitignore", "a.py"]


def test_named_directory_does_not_lift_ignore_rules(repo, create_workspace, read_visible_bytes):
    repo.write({".gitignore": "*.yml\n", "config/database.yml": SECRET})
    make_repo(repo.path / "nested", {".gitignore": "*.sql\n", "n.py": "n\n"}).write({"dump.sql": SECRET})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo, "a.py", "config", "nested"))


def test_named_ignored_file_is_included(repo, create_workspace, list_snapshot):
    repo.write({".git/info/exclude": "*.log\n", "named.log": "named\n", "other.log": SECRET})
    assert list_snapshot(create_workspace(repo, "named.log")) == ["a.py", "named.log", "src/b.py"]


@pytest.mark.parametrize("options", [{}, {"staged": True}, {"commit": "HEAD"}])
def test_file_that_is_no_longer_tracked_and_now_ignored_is_hidden(repo, create_workspace, read_visible_bytes, options):
    repo.commit({"database.yml": SECRET, "a.py": "committed\n"})
    repo.git("rm", "--cached", "database.yml")
    repo.stage({".gitignore": "database.yml\n"})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo, **options))


def test_local_edit_of_a_skip_worktree_file_is_absent(repo, create_workspace, read_visible_bytes):
    repo.git("update-index", "--skip-worktree", "src/b.py")
    repo.write({"src/b.py": SECRET, "a.py": "changed\n"})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo))


def test_later_edits_do_not_reach_the_snapshot(repo, create_workspace, reopen_workspace):
    repo.write({"a.py": "reviewed\n"})
    workspace = create_workspace(repo)
    repo.git("stash")
    assert (reopen_workspace(workspace).snapshot_directory / "a.py").read_text() == "reviewed\n"


def test_staged_content_survives_garbage_collection(repo, create_workspace, reopen_workspace):
    repo.stage({"a.py": "staged\n"})
    repo.write({"a.py": "edited further\n"})
    workspace = create_workspace(repo, staged=True)
    repo.commit()
    repo.git("gc", "--prune=now")
    assert (reopen_workspace(workspace).snapshot_directory / "a.py").read_text() == "staged\n"


def test_removed_snapshot_is_gone_at_once(repo, create_workspace):
    workspace = create_workspace(repo, "a.py")
    workspace.remove_snapshot()
    assert not workspace.snapshot_directory.exists()


def test_special_files_are_absent(repo, create_workspace, list_snapshot):
    repo.write({"src/b.py": None, "a.py": "changed\n"})
    for name in (".env", "pipe", "src/b.py"):
        os.mkfifo(repo.path / name)
    assert list_snapshot(create_workspace(repo)) == ["a.py"]


def test_secret_names_are_hidden_and_listed(repo, create_workspace, read_visible_bytes):
    repo.commit({"keys/id_rsa": SECRET, ".gitignore": ".env\n"})
    repo.write({".env": SECRET, "src/.env.local": SECRET, "a.py": "changed\n"})
    workspace = create_workspace(repo)
    assert workspace.scope.hidden_files == (".env", "keys/id_rsa", "src/.env.local")
    assert b"hunter2" not in read_visible_bytes(workspace)


@pytest.mark.parametrize("is_committed", [False, True])
def test_links_do_not_disclose_a_secret(repo, create_workspace, list_snapshot, is_committed):
    repo.write({"settings.txt": SECRET, "a.py": "changed\n"})
    links = {".env": "settings.txt", "absolute": repo.path / "a.py", "up": "../..", "inside": "src/b.py"}
    for name, target in links.items():
        (repo.path / name).symlink_to(target)
    if is_committed:
        repo.commit()
        repo.git("checkout", "HEAD~")
    assert list_snapshot(create_workspace(repo, commit="main" if is_committed else None)) == [
        "a.py",
        "inside",
        "src/b.py",
    ]


@pytest.mark.parametrize("name", [".env", "ignored.yml"])
def test_hard_link_to_a_private_file_is_hidden(repo, create_workspace, read_visible_bytes, name):
    repo.write({name: SECRET, ".gitignore": "*.yml\n"})
    (repo.path / "notes.txt").hardlink_to(repo.path / name)
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo))


@pytest.mark.parametrize("step", ["write", "stage", "commit"])
def test_renamed_secret_stays_hidden(repo, create_workspace, read_visible_bytes, step):
    repo.commit({".env": SECRET})
    repo.git("checkout", "-b", "feature")
    getattr(repo, step)({".env": None, "notes.txt": SECRET, "a.py": "changed\n"})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo))


def test_deleted_secret_is_not_in_the_diff(repo, create_workspace, read_visible_bytes):
    repo.commit({".env": SECRET})
    repo.commit({".env": None, "a.py": "changed\n"})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo, commit="HEAD"))


@pytest.mark.parametrize("filter_name", ["git-crypt", "git-crypt-team", "crypt", "sops"])
def test_file_with_an_encrypting_filter_is_hidden(repo, create_workspace, read_visible_bytes, filter_name):
    repo.commit({"old.conf": SECRET, "same.conf": SECRET})
    repo.git("config", f"filter.{filter_name}.clean", "cat")
    repo.write({".gitattributes": f"*.conf filter={filter_name}\n", "old.conf": None, "new.conf": SECRET + "x\n"})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo))


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_unlocked_git_crypt_file_is_absent(repo, create_workspace, list_snapshot):
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "*.conf filter=git-crypt diff=git-crypt\n", "app.conf": SECRET})
    repo.write({"app.conf": SECRET * 2, "a.py": "changed\n"})
    assert list_snapshot(create_workspace(repo)) == [".gitattributes", "a.py", "src/b.py"]


@pytest.mark.parametrize("options", SCOPES)
def test_tokens_are_redacted_in_every_version(repo, create_workspace, read_visible_bytes, options):
    repo.commit({"a.py": f"old = '{TOKEN}'\n", "same.py": f"'{TOKEN}'\n", "script.ps1": TOKEN.encode("utf-16")})
    repo.commit({"a.py": f"committed = '{TOKEN}'\n"}, f"Add {TOKEN}")
    repo.stage({"a.py": f"staged = '{TOKEN}'\n"})
    visible_bytes = read_visible_bytes(create_workspace(repo, **options))
    assert TOKEN.encode() not in visible_bytes.replace(b"\0", b"")
    assert b"[redacted GitHub token]" in visible_bytes


def test_hunk_inside_a_private_key_is_redacted(repo, create_workspace, read_visible_bytes):
    repo.commit({"key.txt": PRIVATE_KEY})
    repo.write({"key.txt": PRIVATE_KEY.replace(KEY_LINES[10], KEY_LINES[10][::-1])})
    workspace = create_workspace(repo)
    assert b"aB3daB3d" not in read_visible_bytes(workspace)
    assert (workspace.snapshot_directory / "key.txt").read_text().count("\n") == PRIVATE_KEY.count("\n")
    assert "redacted secret differs" in workspace.content.read_diff("key.txt")


def test_input_files_hold_base_versions_and_history(repo, create_workspace):
    repo.commit({"a.py": "second\n"}, "Second subject")
    repo.commit({"src/b.py": "unrelated\n"}, "Unrelated subject")
    repo.write({"a.py": "third\n"})
    directory = create_workspace(repo).input_files.path
    assert (directory / "base/a.py").read_text() == "second\n"
    assert [line[13:] or line for line in (directory / "history.txt").read_text().splitlines()] == [
        "a.py",
        "Second subject",
        "Start",
    ]


def test_checked_out_submodules_are_included(repo, create_workspace, list_snapshot, tmp_path):
    library = make_repo(tmp_path / "library", {"l.py": "l\n", ".env": SECRET, ".gitignore": "*.log\n"})
    repo.git("submodule", "add", library.path, "lib")
    repo.commit()
    repo.write({"lib/debug.log": SECRET, "a.py": "changed\n"})
    assert list_snapshot(create_workspace(repo)) == [".gitmodules", "a.py", "lib/.gitignore", "lib/l.py", "src/b.py"]


def test_sparse_checkout_has_the_cone_and_the_scope(repo, create_workspace, list_snapshot):
    repo.commit({"far/changed.py": "1\n", "far/other.py": "1\n"})
    repo.commit({"far/changed.py": "2\n"})
    repo.git("sparse-checkout", "set", "--cone", "--sparse-index", "src")
    repo.write({"a.py": "changed\n"})
    assert list_snapshot(create_workspace(repo, commit="HEAD")) == ["a.py", "far/changed.py", "src/b.py"]


@pytest.mark.parametrize("options", [{}, {"staged": True}])
def test_large_binary_files_are_neither_stored_nor_visible(repo, create_workspace, list_snapshot, options):
    repo.commit({"tracked.bin": LARGE_BINARY, "icon.png": b"\0small"})
    repo.stage({"a.py": "changed\n", "staged.bin": LARGE_BINARY + b"1"})
    repo.write({"untracked.bin": LARGE_BINARY + b"2"})
    workspace = create_workspace(repo, **options)
    assert list_snapshot(workspace) == ["a.py", "icon.png", "src/b.py"]
    assert sum(file.stat().st_size for file in workspace.snapshot_directory.parent.rglob("*")) < 500_000


@pytest.mark.parametrize(
    ("gitignore", "extra_files"),
    [
        ("node_modules/\n/vendor\n.venv\n", {}),
        ("**/node_modules/*\nvendor/\n", {".venv/.gitignore": "*\n"}),
    ],
)
def test_installed_dependencies_are_found(repo, create_workspace, gitignore, extra_files):
    directories = ["node_modules", "vendor", "web/node_modules", ".venv/lib/python3.15/site-packages"]
    repo.write({f"{directory}/library/index.js": "source\n" for directory in directories})
    repo.write({".gitignore": gitignore + "build/\n", ".venv/pyvenv.cfg": "", "build/out.js": "x\n", **extra_files})
    workspace = create_workspace(repo)
    assert workspace.dependency_directories == tuple(repo.path / directory for directory in directories)
    cited_file = str(repo.path / "vendor/library/index.js")
    assert workspace.citations.check_citation(cited_file, 1, "source").state == "verified"


def test_linked_dependency_directory_opens_nothing_else(repo, create_workspace, tmp_path):
    write_files(tmp_path, {"private/notes.txt": SECRET})
    repo.write({".gitignore": "node_modules\nvendor\n"})
    (repo.path / "node_modules").symlink_to(tmp_path / "private")
    (repo.path / "vendor").symlink_to(".")
    assert create_workspace(repo).dependency_directories == ()


def test_exposed_paths_are_copied(repo, create_workspace, reopen_workspace, read_visible_bytes, tmp_path):
    write_files(tmp_path, {"docs/api.md": "api text\n"})
    repo.commit({"src/.env": "DEBUG=1\n", ".gitignore": "*.yml\n"})
    repo.write({"src/.env": "DEBUG=2\n", "src/local.yml": "local text\n", ".env": SECRET})
    workspace = reopen_workspace(create_workspace(repo.path / "src", expose=(".env", "local.yml", "../../docs")))
    secret_copy, ignored_copy, outside_copy = workspace.list_exposed_copies()
    assert workspace.scope.files == ("src/.env",)
    assert secret_copy.read_text() == "DEBUG=2\n"
    assert ignored_copy.read_text() == "local text\n"
    assert (outside_copy / "api.md").read_text() == "api text\n"
    assert b"hunter2" not in read_visible_bytes(workspace)


def test_exposed_outside_directory_keeps_its_private_files(repo, create_workspace, read_visible_bytes, tmp_path):
    make_repo(tmp_path / "docs", {".gitignore": "*.yml\n"}).write({".env": SECRET, "database.yml": SECRET})
    assert b"hunter2" not in read_visible_bytes(create_workspace(repo, "a.py", expose=("../docs",)))
    assert b"hunter2" in read_visible_bytes(create_workspace(repo, "a.py", expose=("../docs", "../docs/.env")))


@pytest.mark.parametrize("path", ["nope", "", "/", "../home", "..", "pipe"])
def test_path_that_cannot_be_exposed_is_rejected(repo, create_workspace, path):
    os.mkfifo(repo.path / "pipe")
    with pytest.raises(InvalidInputError, match="--expose"):
        create_workspace(repo, "a.py", expose=(path,))


def test_snapshot_paths_are_replaced_with_the_users(repo, create_workspace):
    workspace = create_workspace(repo, "a.py")
    text = f"cd {workspace.snapshot_directory} && cat {workspace.snapshot_directory}/a.py"
    assert workspace.replace_snapshot_paths(text) == f"cd {repo.path} && cat a.py"


def test_named_ignored_directory_keeps_the_other_ignore_rules(repo, create_workspace):
    repo.write({".gitignore": "gen/\nlocal_settings.py\n", "gen/a.py": "a\n", "gen/sub/local_settings.py": SECRET})
    assert create_workspace(repo, "gen").scope.files == ("gen/a.py",)


def test_parent_gitignore_applies_outside_git(tmp_path, create_workspace, list_snapshot):
    write_files(tmp_path / "plain", {".gitignore": "/src/*.yml\n", "src/a.py": "a\n", "src/database.yml": SECRET})
    assert list_snapshot(create_workspace(tmp_path / "plain/src", "a.py")) == ["a.py"]


def test_file_ignored_before_a_resume_is_hidden(repo, create_workspace, reopen_workspace, read_visible_bytes):
    repo.write({"local.yml": SECRET, "a.py": "changed\n"})
    workspace = create_workspace(repo)
    repo.write({".gitignore": "local.yml\n"})
    workspace = reopen_workspace(workspace)
    assert b"hunter2" not in read_visible_bytes(workspace)
    assert "local.yml" in workspace.notices[0]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_overlooked_edit_is_excluded_unless_named(repo, create_workspace, flag):
    repo.git("update-index", flag, "a.py", "src/b.py")
    repo.write({"src/b.py": SECRET})
    scope = create_workspace(repo, ".").scope
    assert scope.files == ("a.py",)
    assert list(scope.excluded_files) == ["src/b.py"]
    assert create_workspace(repo, "src/b.py").content.read_file("src/b.py") == SECRET.encode()


def test_changed_submodule_has_its_working_tree_content(repo, create_workspace, reopen_workspace, tmp_path):
    repo.git("submodule", "add", make_repo(tmp_path / "library", {"l.py": "old\n"}).path, "lib")
    repo.commit()
    repo.write({"lib/l.py": "new\n", "a.py": "changed\n"})
    assert (reopen_workspace(create_workspace(repo)).snapshot_directory / "lib/l.py").read_text() == "new\n"
