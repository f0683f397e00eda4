import hashlib
import json

import pytest

from codex_review.debate.scope import Citation, Scope
from codex_review.report.sarif import render_sarif_report
from codex_review.report_signatures import is_report
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position, create_reply

VERIFIED = Citation(state="verified", path="lib.py", line=2, code="code")


def create_report(root, citation=VERIFIED, files=("deleted.py", "app.py")):
    debate = Debate(scope=Scope(kind="uncommitted", label="work", root=str(root), files=files)).submit_reply("local")
    debate.begin_turn("codex")
    event = debate.create_replied_event("codex", create_reply(findings=[create_finding("C1")]))
    debate.record_events(event.model_copy(update={"finding_citations": {"C1": citation}}))
    debate.submit_reply("local", positions=[create_position("C1")]).submit_reply(
        "local", contracts=[create_draft("C1")]
    )
    return render_sarif_report(
        debate.submit_reply("codex", contract_positions=[create_judgement("C1")]).record_pause_or_finish().state
    )


def get_result(report):
    return json.loads(report)["runs"][0]["results"][0]


def get_location(report):
    location = get_result(report)["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


@pytest.fixture
def root(tmp_path):
    for name in ("app.py", "lib.py", "README.rst"):
        (tmp_path / name).write_text("code\n")
    return tmp_path


@pytest.mark.parametrize(
    ("citation", "expected"),
    [
        (VERIFIED, ("lib.py", 2)),
        (Citation(state="unverified", path="lib.py", line=2, code="code"), ("lib.py", 2)),
        (Citation(state="unverified", path="lib.py", line=999), ("lib.py", 1)),
        (Citation(state="unverified", path="lib.py", line=-1), ("lib.py", 1)),
        (Citation(state="unverified", path="lib.py"), ("lib.py", 1)),
        (Citation(), ("app.py", 1)),
        (Citation(state="unverified", path="missing.py", line=4), ("app.py", 1)),
        (Citation(state="unverified", path="/outside/lib.py", line=4), ("app.py", 1)),
        (Citation(state="unverified", path="../lib.py", line=4), ("app.py", 1)),
        (Citation(state="unverified", path="."), ("app.py", 1)),
        (Citation(state="unverified", path="x" * 4096), ("app.py", 1)),
        (Citation(state="verified", path="deleted.py", line=4, diff="@@ -4 +3,0 @@\n-a"), ("app.py", 1)),
        (Citation(state="verified", path="node_modules/a/index.js", line=4, code="code"), ("app.py", 1)),
    ],
)
def test_every_result_has_a_region_in_a_repository_file(root, citation, expected):
    assert get_location(create_report(root, citation)) == expected


def test_a_placeholder_location_names_the_cited_location_in_the_message(root):
    report = create_report(root, Citation(state="unverified", path="missing.py", line=4))
    assert "cites missing.py:4" in get_result(report)["message"]["text"]


def test_an_empty_scope_uses_a_project_file(root):
    assert get_location(create_report(root, Citation(), files=())) == ("README.rst", 1)


def test_a_missing_checkout_uses_the_first_file_in_scope(root):
    assert get_location(create_report(root / "missing", Citation(), files=("app.py",))) == ("app.py", 1)


@pytest.mark.parametrize("citation", [VERIFIED, Citation()])
def test_the_fingerprint_depends_on_the_cited_path_and_not_on_the_placeholder(root, citation):
    expected = hashlib.sha256(f"{citation.path}\nreturn total / count\nProblem C1".encode()).hexdigest()
    assert get_result(create_report(root, citation))["partialFingerprints"] == {"codexReview/v1": expected}


def test_the_schema_and_the_rule_texts_are_present(root):
    document = json.loads(create_report(root))
    rules = document["runs"][0]["tool"]["driver"]["rules"]
    assert document["$schema"].endswith("sarif-2.1.0.json")
    assert [rule["id"] for rule in rules] == ["critical", "major", "minor", "suggestion"]
    for rule in rules:
        assert rule["fullDescription"]["text"]
        assert rule["help"]["text"]


def test_the_report_is_recognized_as_our_output(root):
    assert is_report(create_report(root).encode())
