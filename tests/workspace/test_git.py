"""A review does not modify the user's repository, and git configuration does not affect it."""

import os

import pytest

from codex_review.errors import InvalidInputError

SCOPE_OPTIONS = ({}, {"staged": True}, {"base": "HEAD~"}, {"commit": "HEAD"}, {"plan": True})


@pytest.fixture
def dirty_repo(repo):
    repo.commit({"文.py": "committed\n", ".gitattributes": "*.py diff=x filter=x\n"})
    repo.stage({"a.py": "staged\n"})
    repo.write({"a.py": "edited further\n", "new/c.py": "new\n"})
    return repo


def read_file_states(directory):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()}


def test_review_does_not_modify_the_repository(dirty_repo, create_workspace, reopen_workspace):
    os.utime(dirty_repo.path / "src/b.py", (1, 1))
    expected_states = read_file_states(dirty_repo.path)
    for options in SCOPE_OPTIONS:
        workspace = reopen_workspace(create_workspace(dirty_repo, **options))
        assert workspace.citations.check_citation("src/b.py", 1, "b = 1").state == "verified"
    assert read_file_states(dirty_repo.path) == expected_states


def test_git_configuration_and_hook_environment_do_not_affect_the_input_files(
    dirty_repo, create_workspace, read_input_text, home_directory, monkeypatch
):
    def collect_results():
        return [
            (workspace.scope, read_input_text(workspace))
            for workspace in (create_workspace(dirty_repo, **options) for options in SCOPE_OPTIONS)
        ]

    expected = collect_results()
    (home_directory / ".gitconfig").write_text(
        "[diff]\nnoprefix=true\ncontext=0\nrenames=false\nrelative=true\n[color]\nui=always\n"
        "[core]\nquotepath=true\nabbrev=5\n[status]\nshowUntrackedFiles=no\nshowStash=true\n[format]\npretty=oneline\n"
    )
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_EXTERNAL_DIFF"):
        monkeypatch.setenv(name, str(home_directory / "elsewhere"))
    assert collect_results() == expected


def test_configured_hooks_and_drivers_are_not_executed(dirty_repo, create_workspace, home_directory):
    program = home_directory / "hooks/reference-transaction"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\ntouch {home_directory}/ran\n")
    program.chmod(0o755)
    for hook in ("post-checkout", "post-index-change"):
        (program.parent / hook).symlink_to(program)
    command_keys = (
        "diff.external",
        "diff.x.textconv",
        "diff.x.command",
        "filter.x.smudge",
        "gpg.program",
        "core.fsmonitor",
    )
    for config_option in ("--local", f"--file={home_directory}/.gitconfig"):
        for key, value in (dict.fromkeys(command_keys, program) | {"core.hooksPath": program.parent}).items():
            dirty_repo.git("config", config_option, key, value)
    for options in SCOPE_OPTIONS:
        create_workspace(dirty_repo, **options)
    assert not (home_directory / "ran").exists()


def test_partial_clone_does_not_fetch_missing_objects(repo, create_workspace, tmp_path):
    repo.commit({"a.py": "changed\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none")
    expected_states = read_file_states(clone.path)
    with pytest.raises(InvalidInputError, match="partial clone"):
        create_workspace(clone, commit="HEAD")
    assert read_file_states(clone.path) == expected_states
    clone.write({"a.py": "again\n"})
    assert create_workspace(clone).scope.files == ("a.py",)
