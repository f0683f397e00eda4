"""The summary format, inline comments and suggestion blocks, for scripted debates."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from codex_review.debate.reply import Edit
from codex_review.report.comments import MAX_BODY_LENGTH, render_inline_comment
from codex_review.report.escaping import escape_inline
from codex_review.report.suggestion import find_suggestion, format_suggestion
from codex_review.report.summary_report import render_summary_report
from codex_review.reproduction.edits import ChangedFile
from codex_review.reproduction.unified_diff import format_file_diff
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position
from support.evidence_samples import EDIT, create_sample_evidence, create_tested_recheck, set_evidence
from support.markdown_checks import FRAGMENTS, list_tokens

OLD_LINES = [f"line {number}" for number in range(1, 41)]
ALLOWED_HTML = ("<details>\n<summary>Reasoning</summary>", "</details>")


def create_debate(count=1, **fields):
    ids = [f"C{number}" for number in range(1, count + 1)]
    debate = Debate().submit_blind_reviews(codex=[create_finding(id, **fields) for id in ids])
    return debate.submit_cross_examination(local=map(create_position, ids))


def create_fixed_state(new_lines, line=20, path="app.py", **evidence_fields):
    """Return a state in which the approved edits of C1 turn OLD_LINES into `new_lines`."""
    edit = EDIT | {"path": path}
    debate = create_debate(line=line).submit_reply("local", contracts=[create_draft("C1", edits=[edit])])
    debate.submit_evidence("C1", "none").submit_reply("codex", contract_positions=[create_judgement("C1")])
    old_content, new_content = ("".join(f"{text}\n" for text in lines).encode() for lines in (OLD_LINES, new_lines))
    diff = format_file_diff(ChangedFile(path, old_content, new_content)).decode()
    evidence = create_sample_evidence("fix_verified", edits=(Edit(**edit),), edits_diff=diff, **evidence_fields)
    state = set_evidence(debate, C1=evidence).state
    finding = state.findings["C1"]
    citation = finding.citation.model_copy(update={"code": "\n".join(OLD_LINES)})
    return replace(state, findings={"C1": replace(finding, records=(replace(finding.records[0], citation=citation),))})


def assert_inert(markdown):
    assert len(markdown) <= MAX_BODY_LENGTH
    assert not re.search(r"^/[a-z_]+(?!\S)", markdown, re.MULTILINE)
    is_in_link = False
    for token in list_tokens(markdown):
        assert token.type not in ("image", "html_inline")
        assert token.type != "html_block" or token.content.strip() in ALLOWED_HTML
        assert token.type != "fence" or not token.info.startswith("suggestion")
        is_in_link = token.nesting > 0 if token.tag == "a" else is_in_link
        if token.type == "text" and not is_in_link:
            assert not re.search(r"(?<![A-Za-z0-9])(@[A-Za-z0-9]|(?<!&)#\d+\b)", token.content)


def test_summary_has_a_row_for_each_finding_and_reasoning_for_those_without_a_comment():
    summary = render_summary_report(create_debate(2).state, inline_ids={"C1"})
    assert "| **C1** Problem C1 | major | `app.py:2` | agreed | untested |" in summary
    assert "Why C1." not in summary
    assert "Why C2." in summary.partition("<details>")[2]


def test_summary_labels_the_findings_of_the_previous_review():
    debate = create_tested_recheck()
    for side in debate.next_sides:
        debate.submit_reply(side, positions=[create_position("C1"), create_position("C2", "invalid")])
    summary = render_summary_report(debate.state)
    assert "| agreed, still open | stored test still fails |" in summary
    assert "| fixed | stored test now passes |" in summary


def test_summary_of_many_long_findings_fits_and_counts_the_omitted_ones():
    state = create_debate(title="`" * 150, why="a < b " * 600).state
    finding = state.findings["C1"]
    findings = {f"C{n}": replace(finding, records=(replace(finding.records[0], id=f"C{n}"),)) for n in range(1, 301)}
    summary = render_summary_report(replace(state, findings=findings))
    assert_inert(summary)
    row_count, explanation_count = summary.count("\n| **C"), summary.count("\n#### C")
    assert f"{300 - row_count} table rows, {300 - explanation_count} explanations." in summary
    assert "\n\n</details>" in summary


@pytest.mark.parametrize("seed", range(60))
def test_agent_text_stays_text_in_every_field(seed):
    fragments = [*FRAGMENTS, " Fixes #12 ", "\n```suggestion\n", "\n/merge\n"]
    text = "x" + "".join(random.Random(seed).choices(fragments, k=25))
    debate = create_debate(title=text, why=text, path=text)
    state = set_evidence(debate, C1=create_sample_evidence("reproduced", text)).state
    summary = render_summary_report(state)
    assert_inert(summary)
    assert_inert(render_inline_comment(state, state.findings["C1"], "gitlab"))
    assert [token.content for token in list_tokens(summary) if token.type == "inline"][11] == "reproduced"


@pytest.mark.parametrize("reference", ["#12", "acme/shop#12", "GH-12", "https://example.com/acme/shop/issues/12"])
def test_issue_reference_becomes_a_code_span(reference):
    assert escape_inline(f"Fixes {reference}.") == f"Fixes `{reference}`."


def test_local_paths_are_removed(monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: Path("/home/_ann_"))
    text = "/projects/shop/app.py reads /home/_ann_/data, not /projects/shopping"
    state = set_evidence(create_debate(title=text, why=text), C1=create_sample_evidence("reproduced", text)).state
    for markdown in (render_summary_report(state), render_inline_comment(state, state.findings["C1"], "github")):
        assert "./app.py reads ~/data, not /projects/shopping" in markdown
        assert "ann" not in markdown
        assert "/projects/shop/" not in markdown


@pytest.mark.parametrize("seed", range(60))
def test_applying_a_suggestion_equals_applying_the_edits(seed):
    generator = random.Random(seed)
    line = generator.choice([1, 20, 40])
    new_lines = list(OLD_LINES)
    indexes = generator.sample(range(max(line - 10, 0), min(line + 9, 40)), 2)
    for index in sorted(indexes, reverse=True):
        removed_count = generator.randrange(2)
        new_lines[index : index + removed_count] = ["new"] * generator.randrange(1 - removed_count, 3)
    state = create_fixed_state(new_lines, line)
    suggestion = find_suggestion(state, state.findings["C1"])
    start, end = suggestion.start_line, suggestion.end_line
    assert start <= line <= end
    assert [*OLD_LINES[: start - 1], *suggestion.replacement_lines, *OLD_LINES[end:]] == new_lines


@pytest.mark.parametrize(("forge", "language"), [("github", "suggestion"), ("gitlab", "suggestion:-1+0")])
def test_suggestion_block_has_the_syntax_of_the_forge_and_a_longer_fence(forge, language):
    state = create_fixed_state([*OLD_LINES[:18], "```", *OLD_LINES[19:]])
    suggestion = find_suggestion(state, state.findings["C1"])
    assert format_suggestion(suggestion, forge) == f"````{language}\n```\nline 20\n````"


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("new", {"edits_error": "The test still fails."}),
        ("new", {"line": 2}),
        ("new", {"path": "other.py"}),
        ("key = '[redacted]'", {}),
        ("\ufffd", {}),
        ("/merge", {}),
        ("open('/projects/shop/data')", {}),
    ],
)
def test_no_suggestion_for_failed_distant_or_altered_edits(text, fields):
    state = create_fixed_state([*OLD_LINES[:19], text, *OLD_LINES[20:]], **fields)
    assert find_suggestion(state, state.findings["C1"]) is None
