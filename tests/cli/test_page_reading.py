"""Whole reviews on the real CLIs, in which a scripted model obtains markers without a page's text."""

import pytest

from support.environment import SCRIPTING_MODEL
from support.model_server import Reply, Run, Tool
from support.reviewers import Reviewers, parse_required_line

FIRST_CALLS = {
    "search": lambda path: Run(f"grep read-marker {path}"),
    "script": lambda path: Tool(
        "exec", f'text((await tools.exec_command({{cmd: "cat {path}"}})).output.match(/.read-marker.*/g).join())'
    ),
    "truncation": lambda path: Run(f"cat {path}; yes | head -c 18000"),
}


@pytest.mark.parametrize("method", FIRST_CALLS)
def test_codex_is_sent_back_until_every_line_has_arrived(cli, server, method):
    lines = [f"total_{number} = compute_total({number})" for number in range(650)]
    cli.repo.write({"totals.py": "\n".join(lines) + "\n"})
    cli.environment.configure_codex(model=SCRIPTING_MODEL)
    reviewers, first_outputs = Reviewers(), []

    def choose_action(request):
        if request.api == "messages" or first_outputs:
            return reviewers(request)
        if not request.tool_outputs:
            return FIRST_CALLS[method](parse_required_line(request.prompt)["read"][0])
        first_outputs.extend(request.tool_outputs)
        return Reply(reviewers.create_answer(request.prompt, first_outputs))

    server.script = choose_action
    report = cli.run_json_command("--headless", exit_code=0)
    assert first_outputs[0].count("[read-marker: ") == 3
    assert not all(line in first_outputs[0] for line in lines)
    assert report["coverage"]["complete"]
    for api in ("responses", "messages"):
        last_text = [request for request in server.requests if request.api == api][-1].text
        assert [line for line in lines if line not in last_text] == []
