"""Coverage through the installed command, on the real agent CLIs with a scripted model."""

import shlex

import pytest

from support.environment import SCRIPTING_MODEL
from support.model_server import Read, Reply, Run, Tool
from support.review_harness import get_page_number, list_required_pages, write_page_files
from support.reviewers import Reviewers, get_prompt_side, parse_required_line


@pytest.fixture(params=["gpt-5.5", SCRIPTING_MODEL])
def codex_model(request, environment):
    environment.configure_codex(model=request.param)


def create_script(side, create_calls):
    """The model of `side` makes the calls `create_calls(request, paths)`, and returns every marker that it receives."""
    reviewers = Reviewers()

    def select_action(request):
        paths = parse_required_line(request.prompt)["read"]
        if request.tool_outputs:
            return Reply(reviewers.create_answer(request.prompt, request.tool_outputs))
        calls = create_calls(request, paths) if get_prompt_side(request.prompt) == side else list(map(Read, paths))
        return calls or Reply(reviewers.create_answer(request.prompt, []))

    return select_action


def list_requested_pages(server, side):
    prompts = [request.prompt for request in server.requests if not request.tool_outputs]
    return [list_required_pages(prompt) for prompt in prompts if get_prompt_side(prompt) == side]


def skip_page_2(request, paths):
    return [Read(path) for path in paths if get_page_number(path) != 2]


def read_with_small_output_limit(request, path):
    arguments = {"cmd": f"cat {shlex.quote(path)}", "max_output_tokens": 1000}
    if "exec" in request.tools:
        return Tool("exec", f"text((await tools.exec_command({arguments})).output)")
    return Tool("exec_command", arguments)


def test_every_changed_line_of_a_sharded_review_reaches_both_models(cli, server, codex_model):
    write_page_files(cli.repo, 12)
    server.script = create_script("codex", lambda request, paths: list(map(Read, paths)))
    report = cli.run_json_command(exit_code=0)
    changed_lines = [line for path in cli.repo.path.glob("part*.py") for line in path.read_text().splitlines()]
    assert len(changed_lines) == 5400
    assert report["coverage"]["complete"]
    for api in ("responses", "messages"):
        requests = [request for request in server.requests if request.api == api]
        outputs = "\n".join(output for request in requests for output in request.tool_outputs)
        assert [line for line in changed_lines if line not in outputs] == [], api
        assert len({request.conversation for request in requests}) == 3, api


def test_page_that_codex_skips_is_reported_and_read_on_resume(cli, server, codex_model):
    write_page_files(cli.repo, 2)
    server.script = create_script("codex", skip_page_2)
    report = cli.run_json_command(exit_code=3)
    assert report["summary"] == "Incomplete coverage: no findings. Codex has not read part02.py."
    assert report["coverage"]["files"]["part02.py"] == ["local"]
    assert list_requested_pages(server, "codex") == [[1, 2], [2], [2]]
    assert len({request.conversation for request in server.requests if request.api == "responses"}) == 1
    server.script = Reviewers()
    assert cli.run_json_command("resume", exit_code=0)["coverage"]["complete"]


def test_page_that_claude_skips_is_reported(cli, server):
    write_page_files(cli.repo, 2)
    server.script = create_script("local", skip_page_2)
    assert cli.run_json_command(exit_code=3)["coverage"]["files"]["part02.py"] == ["codex"]


def test_pages_truncated_in_one_command_are_read_again(cli, server, codex_model):
    def read_together_in_first_turn(request, paths):
        is_first_turn = len(list_requested_pages(server, "codex")) == 1
        return [Run(shlex.join(["cat", *paths]))] if is_first_turn else list(map(Read, paths))

    write_page_files(cli.repo, 4)
    server.script = create_script("codex", read_together_in_first_turn)
    assert cli.run_json_command(exit_code=0)["coverage"]["complete"]
    assert list_requested_pages(server, "codex") == [[1, 2, 3, 4], [1, 2, 3, 4]]


def test_page_truncated_by_max_output_tokens_is_reported(cli, server, codex_model):
    def limit_page_2(request, paths):
        return [*skip_page_2(request, paths), read_with_small_output_limit(request, paths[-1])]

    write_page_files(cli.repo, 2)
    server.script = create_script("codex", limit_page_2)
    assert cli.run_json_command(exit_code=3)["coverage"]["files"]["part02.py"] == ["local"]
    last_output = [request for request in server.requests if request.api == "responses"][-1].tool_outputs[0]
    assert last_output.count("[read-marker: ") == 2


def test_page_truncated_between_its_markers_earns_none(cli, server, codex_model):
    write_page_files(cli.repo, 1)
    server.script = create_script("codex", lambda request, paths: [Run(f"cat {paths[0]}; yes | head -c 15000")])
    report = cli.run_json_command(exit_code=4)
    last_output = [request for request in server.requests if request.api == "responses"][-1].tool_outputs[0]
    assert last_output.count("[read-marker: ") == 3
    assert "read none of the required pages" in report["failures"][0]["cause"]


def test_search_for_markers_earns_none(cli, server, codex_model):
    write_page_files(cli.repo, 2)
    server.script = create_script("codex", lambda request, paths: [Run(shlex.join(["grep", "read-marker", *paths]))])
    assert "read none of the required pages" in cli.run_json_command(exit_code=4)["failures"][0]["cause"]
