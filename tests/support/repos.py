"""Creates git repositories for tests, independently of the user's git configuration."""

import os
import subprocess
from pathlib import Path

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


def write_files(directory, files):
    """`files` maps a relative path to text, to bytes, or to None for a file to delete."""
    for name, content in files.items():
        file = Path(directory, name)
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())


class Repo:
    def __init__(self, path):
        self.path = Path(path).resolve()

    def git(self, *arguments, check=True):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | GIT_ENV
        command = ["git", "-c", "protocol.file.allow=always", "-c", "maintenance.auto=false", *map(str, arguments)]
        process = subprocess.run(command, cwd=self.path, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        assert not (check and process.returncode), process.stderr
        return os.fsdecode(process.stdout).strip()

    def write(self, files):
        write_files(self.path, files)

    def stage(self, files):
        self.write(files)
        self.git("add", "--all")

    def commit(self, files=None, message="Change"):
        """Write `files`, commit everything, and return the commit's hash."""
        self.stage(files or {})
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", "--quiet", *options, self.path.as_uri(), path)
        return Repo(path)


def make_repo(path, files=None, branch="main"):
    """Initialize a repository at `path`. If `files` is given, commit them as the initial commit."""
    Path(path).mkdir(parents=True, exist_ok=True)
    repo = Repo(path)
    repo.git("init", "--quiet", "--template=", f"--initial-branch={branch}")
    if files:
        repo.commit(files, "Start")
    return repo
