import json

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from codex_review.debate import events as ev
from codex_review.report.brief import get_implementable_contracts, render_implementation_brief
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position

MARKDOWN_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP_FRAGMENTS = [
    "\n", "\n\n", " ", "    ", "\t", "`", "``", "```", "````py", "~~~", "# ", "## Verdict", "---", "===", "- ", "1. ",
    "> ", "</details>", "<img src=x>", "<!--", "![a](http://x/y.png)", "[a]: http://x", "[a]", "@someone", "\\", "|",
    "*", "_", "&#64;", "word", "支付", "+ ", "\xa0",
]  # fmt: skip


def create_finished_state(text):
    """Return a finished review with `text` in every field that an agent or the user writes."""
    finding_fields = {"title": f"t {text}", "why": f"{text} w", "path": text, "quote": text}
    list_fields = {name: [text] for name in ("files", "decisions", "edge_cases")}
    draft_fields = {"title": text, "approach": f"{text} a", "sketch": f"{text} s", "test": text, **list_fields}
    debate = Debate(max_rounds=3, contract_rounds=1, task=f"{text} t").submit_reply("local", message=text)
    debate.submit_reply(
        "codex",
        message=text,
        findings=[create_finding(f"C{number}", **finding_fields) for number in (1, 2, 3, 4)],
        questions=[text],
    )
    positions = [
        create_position("C1"),
        create_position("C2"),
        *(create_position(id, "invalid", reason=f"{text} r") for id in ("C3", "C4")),
    ]
    debate.submit_reply("local", positions=positions).submit_reply(
        "local", contracts=[create_draft("C1", **draft_fields), create_draft("C2", **draft_fields)]
    )
    judgements = [create_judgement("C1"), create_judgement("C2", "counter", reason=f"{text} r", sketch=text)]
    debate.submit_reply(
        "codex", positions=[create_position("C3"), create_position("C4")], contract_positions=judgements
    )
    debate.record_pause_or_finish()
    return (
        debate.record_events(ev.Ruled(id="C4", severity=None, reason=text), ev.Concluded())
        .record_pause_or_finish()
        .state
    )


def parse_structure(markdown):
    """Return the headings and HTML blocks. Assert that there is no hidden URL, image, inline HTML or @mention."""
    tokens = MARKDOWN_PARSER.parse(markdown)
    inline_tokens = [child for token in tokens for child in token.children or ()]
    assert not {"image", "html_inline"} & {child.type for child in inline_tokens}
    assert all(child.markup == "autolink" for child in inline_tokens if child.type == "link_open")
    assert not any(" @someone" in f" {child.content}" for child in inline_tokens if child.type == "text")
    return [token.tag or token.content for token in tokens if token.type in ("heading_open", "html_block")]


def test_markdown_report_has_the_documented_headings():
    assert [
        line for line in render_markdown_report(create_finished_state("x")).splitlines() if line.startswith("#")
    ] == [
        "## Codex Review — No Full Consensus: 2 serious findings to fix, 1 unanswered question",
        "### Summary",
        "### Findings (Agreed)",
        "#### Major",
        "### Implementation Contracts (Agreed)",
        "#### C1: x",
        "### Unresolved",
        "### Discussion Log",
    ]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(MARKUP_FRAGMENTS), max_size=10).map("".join))
def test_untrusted_text_does_not_change_the_markdown_structure(text):
    untrusted_state, baseline_state = create_finished_state(text), create_finished_state("x")
    assert parse_structure(render_markdown_report(untrusted_state)) == parse_structure(
        render_markdown_report(baseline_state)
    )
    assert parse_structure(
        render_implementation_brief(untrusted_state, get_implementable_contracts(untrusted_state))
    ) == ["h1", "h2"]


def test_sarif_contains_agreed_and_unresolved_findings():
    [run] = json.loads(render_sarif_report(create_finished_state("文档/a b.py")))["runs"]
    assert [(result["properties"]["id"], result["properties"]["status"]) for result in run["results"]] == [
        ("C1", "agreed"),
        ("C2", "agreed"),
        ("C3", "unresolved"),
    ]
    location = run["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "%E6%96%87%E6%A1%A3/a%20b.py"
    assert location["region"] == {"startLine": 2}


def test_sarif_of_a_stopped_review_is_a_failed_run():
    [run] = json.loads(render_sarif_report(Debate().record_events(ev.Stopped()).state))["runs"]
    assert "results" not in run
    assert run["invocations"][0]["executionSuccessful"] is False


def test_code_in_a_contract_is_rendered_verbatim():
    draft_fields = {"approach": 'Match r"\\d+" in *args.', "test": "def test():\n    assert mean([], 0) < 1"}
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1")])
    debate.submit_reply("local", positions=[create_position("C1")]).submit_reply(
        "local", contracts=[create_draft("C1", **draft_fields)]
    )
    state = debate.submit_reply("codex", contract_positions=[create_judgement("C1")]).record_pause_or_finish().state
    brief = render_implementation_brief(state, get_implementable_contracts(state))
    assert draft_fields["approach"] in brief
    assert draft_fields["test"] in brief
    assert draft_fields["test"] in render_markdown_report(state)
