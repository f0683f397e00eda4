"""A branch from push to push, on the real agent CLIs with a scripted model."""

from support.reviewers import AFTER, Reviewers


def test_branch_is_followed_through_a_fix_and_a_rebase(cli, server):
    repo = cli.repo
    repo.git("checkout", "-b", "feature")
    repo.commit({"new.py": "new = 1\n"}, "Add the feature")
    first = cli.run_json_command()
    repo.commit({"app.py": AFTER + "# fixed\n"})
    server.script = Reviewers(rejected_ids=tuple(finding["id"] for finding in first["findings"]))
    second = cli.run_json_command(exit_code=0)
    assert second["previous_review"] == first["id"]
    assert second["coverage"]["inherited"] == ["new.py"]
    assert {finding["status"] for finding in second["findings"]} == {"fixed"}

    repo.git("checkout", "main")
    repo.commit({"upstream.py": "x = 1\n"})
    repo.git("rebase", "main", "feature")
    request_count = len(server.requests)
    assert "Pages: none" in cli.run_command("--dry-run", exit_code=0).stdout
    assert cli.run_json_command(exit_code=0)["previous_review"] == second["id"]
    assert len(server.requests) == request_count

    assert cli.run_json_command("--full", exit_code=0)["previous_review"] is None
    assert len(server.requests) > request_count


def test_identical_run_is_reused_under_its_own_threshold(cli, server):
    review_id = cli.run_json_command("--fail-on", "never", exit_code=0)["id"]
    request_count = len(server.requests)
    assert f"Review {review_id} would be reused" in cli.run_command("--dry-run", exit_code=0).stdout
    assert f"Reusing review {review_id}" in cli.run_command(exit_code=1).stderr
    assert cli.run_command("--quiet", exit_code=1).stdout.startswith(f"Review {review_id} (reused): ")
    assert len(server.requests) == request_count
