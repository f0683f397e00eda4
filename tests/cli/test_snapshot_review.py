"""What agents can read from the snapshot, on the real agent CLIs with a scripted model."""

import os

import pytest

from support.debates import create_finding
from support.model_server import Read, Reply, Run, Tool
from support.reviewers import Reviewers, create_agreeing_reviewers, get_prompt_round

TOKEN = "ghp_" + "PLANTED0" * 5
IGNORED_FILES = [
    "config/database.yml", "local_settings.py", "dump.sql", ".mcp.json", "debug.log",
    "node_modules/.cache/app.js", "node_modules/.vite/deps.js", "node_modules/library/node_modules/.cache/app.js",
    "node_modules/library/.env", "vendor/auth.json", "vendor/library/.git/config", "vendor/bundle/.bundle/config",
]  # fmt: skip
LIBRARY_FILES = ["node_modules/library/index.js", ".venv/lib/python3.15/site-packages/library.py"]


def find_snapshot(cli):
    (snapshot,) = cli.reviews_directory.glob("*/checkout")
    return snapshot


def get_tool_outputs(server, api):
    return "".join(output for request in server.requests if request.api == api for output in request.tool_outputs)


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-6.1-sol"])
def test_no_planted_secret_reaches_a_model_and_libraries_are_readable(cli, server, model):
    repo, reviewers = cli.repo, create_agreeing_reviewers()
    cli.environment.configure_codex(model=model)
    repo.write({".gitignore": "\n".join([*IGNORED_FILES[:5], "node_modules/", ".venv/", "vendor/"])})
    repo.write(dict.fromkeys(IGNORED_FILES, "PLANTED\n") | dict.fromkeys(LIBRARY_FILES, "library source\n"))
    repo.write({f"vendor/fixtures/{index}/test.pem": "fixture\n" for index in range(700)})
    repo.write({".venv/pyvenv.cfg": "", "client.py": f"TOKEN = '{TOKEN}'\n", ".git/git-crypt/keys/default": "PLANTED"})
    os.mkfifo(repo.path / ".env")

    def read_everything(request):
        if request.tool_outputs:
            return Reply(reviewers.create_answer(request.prompt))
        roots = (repo.path, find_snapshot(cli), find_snapshot(cli).with_name("material"))
        paths = [*IGNORED_FILES, *LIBRARY_FILES, "client.py", ".git/git-crypt/keys/default"]
        reads = [Read(root / path) for root in roots[:2] for path in paths]
        if request.api == "responses":
            return [*reads, *(Run(f"grep -r PLANTED {root}") for root in roots)]
        searched_paths = (*roots, repo.path / "node_modules")
        search = {"pattern": "PLANTE[D]", "output_mode": "content"}
        return [*reads, *(Tool("Grep", search | {"path": str(path)}) for path in searched_paths)]

    server.script = read_everything
    cli.run_command(exit_code=1)
    for api in ("responses", "messages"):
        outputs = get_tool_outputs(server, api)
        assert "PLANTED" not in outputs
        assert "TOKEN = '[redacted GitHub token]'" in outputs
        assert outputs.count("library source") >= len(LIBRARY_FILES)
    assert not any(TOKEN in request.text for request in server.requests)


def test_stash_during_the_blind_turns_does_not_change_what_is_read(cli, server):
    reviewers = create_agreeing_reviewers()

    def stash_then_read(request):
        if request.tool_outputs or get_prompt_round(request.prompt):
            return Reply(reviewers.create_answer(request.prompt))
        cli.repo.git("stash", check=False)
        return Read(find_snapshot(cli) / "app.py")

    server.script = stash_then_read
    assert cli.run_json_command(exit_code=1)["changed_files"] == ["app.py"]
    for api in ("responses", "messages"):
        assert "total / count" in get_tool_outputs(server, api)


def test_report_has_no_snapshot_path(cli, server):
    def cite_absolute_path(request):
        path = str(find_snapshot(cli) / "app.py")
        return Reviewers(codex=[create_finding("C1", path=path, why=f"See {path}.")])(request)

    server.script = cite_absolute_path
    report = cli.run_command("--format", "json", exit_code=1).stdout
    assert "checkout" not in report
    assert "See app.py." in report
