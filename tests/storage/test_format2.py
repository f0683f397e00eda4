"""A format 2 journal stores each state change under explicit keys, and reading it runs no rule."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest

from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.debate.verdict import get_exit_code
from codex_review.report.json_report import render_json_report
from codex_review.report_signatures import is_report
from codex_review.storage.journal import JournalReader, encode_journal, read_journal
from codex_review.storage.keys import STORED_TYPES
from codex_review.storage.records import REGISTRY
from codex_review.storage.registry import CodecRegistry, StoredType
from support.format1 import FIXTURE_DIRECTORY
from support.random_debate import run_random_debate

RULE_MODULE_NAMES = (
    "reducer",
    "reply_reducer",
    "position_reducer",
    "contract_reducer",
    "decisions",
    "inheritance",
    "scheduler",
)


def generate_state_history(seed):
    return run_random_debate(
        Random(seed), 0.3, mode=("code", "plan")[seed % 2], max_rounds=3, contract_rounds=2
    ).state_history


@pytest.fixture
def journal_path(tmp_path):
    return tmp_path / "journal.jsonl"


def test_stored_keys_are_the_pinned_keys():
    """Add a new key to format-2-keys.txt. Renaming or removing a released key takes a new format and a migration."""
    lines = Path(__file__).with_name("format-2-keys.txt").read_text().splitlines()
    expected = {name: set(keys.split()) for name, keys in (line.split(":") for line in lines)}
    assert {item.stored_name: set(item.stored_keys.values()) - {None} for item in STORED_TYPES} == expected


def test_every_field_of_every_stored_type_has_a_key_and_a_codec():
    assert all(REGISTRY.get_record_codec(stored_type.python_type) for stored_type in STORED_TYPES)


@dataclass(frozen=True)
class OriginalRecord:
    count: int


@dataclass(frozen=True)
class ExtendedRecord:
    row_count: int
    labels: tuple[str, ...] = ()


def create_codec(python_type, **stored_keys):
    return CodecRegistry([StoredType("Record", python_type, **stored_keys)], {}).get_record_codec(python_type)


def test_data_stays_readable_after_a_field_is_renamed_and_one_is_added():
    data = create_codec(OriginalRecord, count="rows").encode_delta(OriginalRecord(3), None)
    assert data == {"rows": 3}
    assert create_codec(ExtendedRecord, row_count="rows", labels="labels").decode_delta(data, None) == ExtendedRecord(3)


def test_field_without_a_stored_key_is_an_error():
    with pytest.raises(TypeError, match=r"ExtendedRecord\.labels has no stored key"):
        create_codec(ExtendedRecord, row_count="rows")


def test_every_state_reads_back_equal_and_in_the_same_order(journal_path):
    for seed in range(30):
        expected_history = generate_state_history(seed)
        journal_path.write_bytes(encode_journal(expected_history))
        state_history = read_journal(journal_path)
        assert state_history == expected_history, seed
        assert list(state_history[-1].all_contracts) == list(expected_history[-1].all_contracts), seed


def change_rules(monkeypatch):
    """Make every function of the rule modules fail, and every derived result different."""

    def raise_assertion_error(*arguments, **options):
        raise AssertionError("a rule ran while a journal was read")

    for name in RULE_MODULE_NAMES:
        module = sys.modules[f"codex_review.debate.{name}"]
        for function in vars(module).values():
            if getattr(function, "__module__", None) == module.__name__ and hasattr(function, "__code__"):
                monkeypatch.setattr(function, "__code__", raise_assertion_error.__code__)
    monkeypatch.setattr(ReviewState.outcome, "func", lambda state: "failed")
    monkeypatch.setattr(Finding.status, "func", lambda finding: "withdrawn")
    monkeypatch.setattr(Finding.severity, "func", lambda finding: "suggestion")
    monkeypatch.setattr(Finding.agreement, "func", lambda finding: None)
    monkeypatch.setattr(Contract.status, "func", lambda contract: "open")


def test_a_change_of_the_rules_does_not_alter_stored_results(tmp_path, monkeypatch):
    paths = [*FIXTURE_DIRECTORY.glob("*.jsonl")]
    expected_states = [read_journal(path)[-1] for path in paths]
    for seed in range(20):
        state_history = generate_state_history(seed)
        paths.append(tmp_path / f"{seed}.jsonl")
        paths[-1].write_bytes(encode_journal(state_history))
        expected_states.append(state_history[-1])
    expected = [(render_json_report(state), get_exit_code(state, "major")) for state in expected_states]
    change_rules(monkeypatch)
    states = [read_journal(path)[-1] for path in paths]
    assert [(render_json_report(state), get_exit_code(state, "major")) for state in states] == expected


def test_turn_start_stores_no_finding_and_refers_to_its_prompt_state():
    records = list(map(json.loads, encode_journal(generate_state_history(0)).splitlines()))
    record = next(record for record in reversed(records) if record["type"] == "turn_started")
    assert "findings" not in record["delta"]
    assert record["delta"]["agent_states"][record["side"]]["turn"]["prompt_state"] == record["delta"]["sequence_number"]


def test_reader_returns_each_state_once_while_the_journal_grows(journal_path):
    expected_history = generate_state_history(2)
    content = encode_journal(expected_history)
    reader, state_history = JournalReader(journal_path), []
    for size in [*range(content.index(b"\n"), len(content), 97), len(content)]:
        journal_path.write_bytes(content[:size])
        state_history += reader.read_new_states()
    assert state_history == expected_history


def test_journals_of_both_formats_are_recognised_as_own_output():
    assert is_report(encode_journal(generate_state_history(0)))
    assert is_report((FIXTURE_DIRECTORY / "code.jsonl").read_bytes())
