"""A clone that pushes to the mock of a forge, is reviewed by scripted agents and runs `publish`."""

import shutil

from codex_review.cli.main import main
from support.debates import create_finding
from support.review_harness import ReviewHarness
from support.reviewers import AFTER, Reviewers

FIXED = AFTER.replace("total / count", "total / (count or 1)")
LIBRARY = "".join(f"value_{number} = {number}\n" for number in range(1, 41))
SECRET = "ghp_" + "a1B2" * 9


class Project:
    """A clone on the branch of the mock's request, which changes line 2 of app.py."""

    def __init__(self, directory, forge, environment, capfd):
        self.forge, self.environment, self._capfd = forge, environment, capfd
        self.harness = ReviewHarness(directory)
        self.repo = self.harness.repo = forge.repo.clone(directory / "clone")
        forge.connect_clone(self.repo, environment)
        self.repo.git("checkout", "-b", "feature")
        self.push_files({"app.py": AFTER})

    def push_files(self, files):
        self.repo.commit(files)
        self.push_branch()

    def push_branch(self):
        self.repo.git("push", "--force", self.forge.repo.path, "HEAD:refs/heads/feature")

    def run_review(self, *findings, reviewer_options=(), **options):
        self.harness.reviewers = Reviewers(codex=list(findings), **dict(reviewer_options))
        session = self.harness.run_review(**options)
        assert session.state, session.error
        return session

    def run_independent_review(self, *findings):
        """Review without the stored reviews, as another machine does."""
        shutil.rmtree(self.environment.home / ".local/state")
        return self.run_review(*findings)

    def run_publish(self, *arguments, exit_code=0):
        """Return stdout, followed by stderr."""
        actual_exit_code = main(["publish", *arguments])
        output = "".join(self._capfd.readouterr())
        assert actual_exit_code == exit_code, output
        return output

    def assert_refusal(self, cause, *arguments):
        assert cause in self.run_publish("--yes", *arguments, exit_code=2)
        assert not self.forge.write_times


def create_library_finding(finding_id, number, path="library.py", **fields):
    return create_finding(finding_id, "minor", path=path, line=number, quote=f"value_{number} = {number}", **fields)
