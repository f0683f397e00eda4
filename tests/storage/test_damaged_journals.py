"""A modified journal either raises an error that names the cause, or opens and renders."""

import json
import os
from random import Random

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.progress import describe_latest_event
from codex_review.errors import InvalidInputError
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from codex_review.storage.journal import encode_journal, read_journal
from codex_review.storage.review_summary import summarize_review
from support.format1 import FIXTURE_DIRECTORY

MUTATION_COUNT = int(os.environ.get("CODEX_REVIEW_TEST_MUTATIONS", "200"))
REPLACEMENT_VALUES = [
    None,
    True,
    False,
    -1,
    0,
    1e400,
    10**400,
    "",
    "\ud800",
    "\x1b[2J",
    "C1",
    "PLAN",
    "C²",
    [],
    {},
    [[]],
]


def read_lines(mode, format_version):
    path = FIXTURE_DIRECTORY / f"{mode}.jsonl"
    return (path.read_bytes() if format_version == 1 else encode_journal(read_journal(path))).splitlines(keepends=True)


def replace_bytes(old, new):
    return lambda lines: [line.replace(old, new) for line in lines]


@pytest.mark.parametrize(
    ("modify", "expected_message"),
    [
        (lambda lines: [*lines[:3], b"{broken\n", *lines[4:]], "damaged at event 4"),
        (lambda lines: [*lines[:3], *lines[4:]], "event 4: sequence_number is 5, expected 4"),
        (lambda lines: [*lines[:2], *lines[1:]], "event 3: sequence_number is 2, expected 3"),
        (lambda lines: [lines[0], *lines], 'event 2: the first event, and no other, must have the type "started"'),
        (lambda lines: [lines[0], b'{"type":"finished"}\n'], 'event 2: expected an object with the key "delta"'),
        (replace_bytes(b'"format":2', b'"format":3'), "format 3.*Upgrade"),
        (replace_bytes(b'"status":"agreed"', b'"status":"fine"'), r"findings\.\w+\.status: expected one of .*'fine'"),
        (replace_bytes(b'"is_finished":true', b'"is_done":true'), "is_done: unknown key"),
        (replace_bytes(b'"is_finished":true', b'"is_finished":false'), "contradicts is_finished"),
        (replace_bytes(b'"prompt_state":', b'"prompt_state":9'), r"event 9\d+, which does not exist"),
        (replace_bytes(b'"id":"C1"', b'"id":"C7"'), r"findings\.C1 does not start with a record of that id"),
    ],
)
def test_damaged_format2_journal_error_names_the_cause(tmp_path, modify, expected_message):
    (tmp_path / "journal").write_bytes(b"".join(modify(read_lines("code", 2))))
    with pytest.raises(InvalidInputError, match=expected_message):
        read_journal(tmp_path / "journal")


def test_stored_log_description_cannot_add_markup_to_a_report(tmp_path):
    modify = replace_bytes(b'"description":"', b'"description":"\\n# Heading <img> ')
    (tmp_path / "journal").write_bytes(b"".join(modify(read_lines("code", 2))))
    assert r"\# Heading \<img>" in render_markdown_report(read_journal(tmp_path / "journal")[-1])


def iterate_locations(value):
    """Yield the container and key of every value nested in `value`."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iterate_locations(value[key])


def mutate_journal(rng, lines):
    records = list(map(json.loads, lines))
    locations = list(iterate_locations(records))
    (container, key), (other_container, other_key) = rng.choices(locations, k=2)
    same_key_values = [source[name] for source, name in locations if name == key]
    value = rng.choice([rng.choice(REPLACEMENT_VALUES), other_container[other_key], rng.choice(same_key_values)])
    container[key] = json.loads(json.dumps(value))
    if rng.random() < 0.15:
        del container[key]
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize("mode", ["code", "plan", "recheck"])
def test_mutated_journal_is_rejected_or_renders_without_control_characters(tmp_path, mode, format_version):
    lines, rejected_count = read_lines(mode, format_version), 0
    for seed in range(MUTATION_COUNT):
        (tmp_path / "journal").write_text(mutate_journal(Random(seed), lines))
        try:
            state_history = read_journal(tmp_path / "journal")
        except InvalidInputError:
            rejected_count += 1
            continue
        state = state_history[-1]
        outputs = [render(state) for render in (render_markdown_report, render_json_report, render_sarif_report)]
        outputs += [line for earlier_state in state_history for line in describe_latest_event(earlier_state)]
        outputs += [
            summarize_review(state).result,
            format_final_summary(state, None, ""),
            encode_journal(state_history).decode(),
        ]
        assert b"\x1b" not in "".join(outputs).encode(), seed
    assert 0 < rejected_count < MUTATION_COUNT
