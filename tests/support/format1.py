"""Loads the format 1 fixtures, which tests/storage/format-1/README.md describes."""

import json
import shutil
import tarfile
from functools import cache
from pathlib import Path

from codex_review.debate.verdict import get_exit_code
from codex_review.report.json_report import render_json_report
from codex_review.storage import review_store

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "storage/format-1"
FIXTURE_ROOT = b"/fixture-root"
SCENARIOS = ("finished", "deadlocked", "failed", "plan", "recheck", "staged", "staged-interrupted")


@cache
def read_archive(file_name):
    """Return the content of each member by name. The content of a directory is None."""
    with tarfile.open(FIXTURE_DIRECTORY / file_name) as archive:
        return {member.name: archive.extractfile(member).read() if member.isfile() else None for member in archive}


def load_generated_journals(mode):
    """Yield the name, content and expected results of each generated journal of `mode`."""
    members = read_archive("journals.tar.xz")
    for name, content in members.items():
        if name.startswith(mode) and name.endswith(".jsonl"):
            yield name, content, json.loads(members[name.removesuffix("l")])


def restore_review(scenario, harness):
    """Replace the repository of `harness` with that of `scenario`. Return the review directory and expected results."""
    root = harness.repo.path.parent
    shutil.rmtree(harness.repo.path)
    for name, content in read_archive("reviews.tar.xz").items():
        directory_name, _, relative_path = name.partition("/")
        if directory_name != scenario:
            continue
        path = root / relative_path
        if Path(relative_path).is_relative_to("home/.local/state/codex-review/reviews"):
            path = review_store.get_reviews_directory().joinpath(*Path(relative_path).parts[5:])
        if content is None:
            path.mkdir(parents=True, exist_ok=True)
        else:
            path.write_bytes(content.replace(FIXTURE_ROOT, bytes(root)))
    expected = json.loads((root / "expected.json").read_bytes())
    return review_store.get_reviews_directory() / expected["report"]["id"], expected


def assert_expected_results(state, expected, name):
    """Compare the exit codes and the JSON report, except for `summary`, which is prose and may be reworded."""
    exit_codes = {threshold: get_exit_code(state, threshold) for threshold in expected["exit_codes"]}
    assert exit_codes == expected["exit_codes"], name
    expected_report = {key: value for key, value in expected["report"].items() if key != "summary"}
    assert_expected_report(state, expected_report, name)


def assert_expected_report(state, expected_report, name):
    """The undocumented field `agreement` has the value "accepted" where format 1 reports have "confirmed"."""
    findings = [
        finding | {"agreement": "accepted"} if finding["agreement"] == "confirmed" else finding
        for finding in expected_report["findings"]
    ]
    expected_report = expected_report | {"findings": findings}
    assert select_expected_keys(json.loads(render_json_report(state)), expected_report) == expected_report, name


def select_expected_keys(value, expected):
    """Return `value` without the keys that `expected` lacks, since later releases may add keys."""
    if isinstance(value, dict) and isinstance(expected, dict):
        return {key: select_expected_keys(item, expected[key]) for key, item in value.items() if key in expected}
    if isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
        return list(map(select_expected_keys, value, expected, strict=True))
    return value
