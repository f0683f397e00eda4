"""The evidence states, with a fake runner on a real workspace."""

import threading

import pytest

from codex_review.agents.protocol import TurnCancelled
from codex_review.debate.evidence import CommandResult
from codex_review.debate.reply import Edit, Reproduction, ReproductionFile
from codex_review.reproduction.evaluation import evaluate_reproduction, run_stored_test
from support.workspaces import create_file_workspace

PASSED = CommandResult(exit_code=0)
FAILED = CommandResult(exit_code=1, output="assert 1998 == 1999", has_expected_output=True)
BROKEN = CommandResult(exit_code=2, output="ImportError")
TIMED_OUT = CommandResult(error="The timeout of 120 s expired.", has_expected_output=True)
FIX = Edit(path="shop.py", old="int(", new="round(")
CONTROL = ("pytest", "tests/test_orders.py")
FILES = {
    "shop.py": "cents = int(price * 100)\n",
    "check.sh": "exit 1\n",
    "tests/test_orders.py": "assert orders, 'no orders'\n",
    "pyproject.toml": '[project]\nname = "shop"\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "setup.cfg": "[metadata]\nname = shop\n[tool:pytest]\naddopts = -q\n",
    "package.json": '{"main": "a.js", "scripts": {"test": "node --test"}}',
    "src/lib.rs": "fn add() { 1 }\n#[cfg(test)]\nmod tests {\n    fn check() { 2 }\n}\n",
}


class FakeRunner:
    """Returns the result that is given for the run's name: before, after, control_before or control_after."""

    def __init__(self, sandbox_error="", **results):
        self.sandbox_error, self.files_by_run, self.run_names = sandbox_error, {}, []
        self.results = {"before": FAILED, "after": PASSED, "control_before": PASSED, "control_after": PASSED} | results

    def check_sandbox(self):
        return self.sandbox_error

    def run_command(self, files, command, expected_output, cancel_event):
        name = ("control_" if command == CONTROL else "") + ("after" if "shop.py" in files else "before")
        self.run_names.append(name)
        self.files_by_run[name] = files
        return self.results[name]() if callable(self.results[name]) else self.results[name]


def create_reproduction(path="tests/test_refund.py", content="assert cents == 1999\n", **fields):
    defaults = {"command": ("pytest", "tests/test_refund.py"), "expected_output": "assert 1998 == 1999"}
    return Reproduction(id="C1", files=(ReproductionFile(path=path, content=content),), **defaults | fields)


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    workspace = create_file_workspace(tmp_path_factory.mktemp("evaluation"), FILES)

    def evaluate_with(runner, edits=(FIX,), has_test=True, **fields):
        reproduction = create_reproduction(**fields) if has_test else None
        return evaluate_reproduction(runner, workspace, "local", reproduction, edits, threading.Event())

    return evaluate_with


@pytest.mark.parametrize(
    ("results", "expected_state", "expected_runs", "expected_error"),
    [
        ({}, "fix_verified", "after before control_after", ""),
        ({"before": PASSED}, "not_reproduced", "before", ""),
        ({"before": BROKEN}, "inconclusive", "before", ""),
        ({"before": TIMED_OUT}, "inconclusive", "before", ""),
        ({"after": FAILED}, "reproduced", "after before control_after", "the test fails"),
        ({"after": TIMED_OUT}, "reproduced", "after before control_after", "timeout"),
        ({"control_after": BROKEN}, "reproduced", "after before control_after control_before", "The control"),
        ({"control_after": TIMED_OUT}, "reproduced", "after before control_after control_before", "timeout"),
        (
            {"control_after": BROKEN, "control_before": BROKEN},
            "fix_verified",
            "after before control_after control_before",
            "",
        ),
    ],
)
def test_results_determine_state_and_runs(evaluate, results, expected_state, expected_runs, expected_error):
    runner = FakeRunner(**results)
    evidence = evaluate(runner, control_command=CONTROL)
    assert evidence.state == expected_state
    assert sorted(runner.run_names) == expected_runs.split()
    assert expected_error in evidence.edits_error
    assert bool(evidence.edits_error) == bool(expected_error)


def test_test_and_control_run_concurrently_with_their_own_files(evaluate):
    barrier = threading.Barrier(2, timeout=30)

    def wait_for_other_run():
        barrier.wait()
        return PASSED

    runner = FakeRunner(after=wait_for_other_run, control_after=wait_for_other_run)
    evaluate(runner, control_command=CONTROL)
    assert runner.files_by_run["after"].keys() == {"tests/test_refund.py", "shop.py"}
    assert runner.files_by_run["control_after"] == {"shop.py": b"cents = round(price * 100)\n"}


def test_cancellation_of_control_propagates(evaluate):
    def cancel_run():
        raise TurnCancelled

    with pytest.raises(TurnCancelled):
        evaluate(FakeRunner(control_after=cancel_run), control_command=CONTROL)


@pytest.mark.parametrize("edits", [(), (Edit(path="shop.py", old="absent", new=""),)])
def test_without_applicable_edits_only_the_test_runs(evaluate, edits):
    runner = FakeRunner()
    assert evaluate(runner, edits, control_command=CONTROL).state == "reproduced"
    assert runner.run_names == ["before"]


@pytest.mark.parametrize(
    ("runner", "has_test", "expected_reason"),
    [(None, True, "off"), (FakeRunner(), False, "No test"), (FakeRunner("no namespaces"), True, "no namespaces")],
)
def test_edits_are_checked_when_nothing_runs(evaluate, runner, has_test, expected_reason):
    evidence = evaluate(runner, has_test=has_test)
    assert evidence.state == "none"
    assert expected_reason in evidence.reason
    assert "+cents = round(price * 100)\n" in evidence.edits_diff
    assert evidence.before is None


@pytest.mark.parametrize(
    ("fields", "expected_reason"),
    [
        ({"expected_output": " \n"}, "is empty"),
        *(
            ({"expected_output": text}, "generic")
            for text in ("1", "FAILED", "E   AssertionError:", "1 failed", "--- FAIL:", "exit status 1", "=====")
        ),
        ({"expected_output": "cents  == 1999"}, "its files"),
        ({"expected_output": "test_refund", "command": ("pytest",)}, "its files"),
        ({"expected_output": "no orders", "command": ("pytest", "tests/test_orders.py::test_a")}, "its files"),
        ({"expected_output": "wrong total", "command": ("sh", "-c", "echo wrong total; false")}, "its command"),
    ],
)
def test_expected_output_that_proves_nothing_is_inconclusive(evaluate, fields, expected_reason):
    evidence = evaluate(FakeRunner(), **fields)
    assert evidence.state == "inconclusive"
    assert expected_reason in evidence.reason


@pytest.mark.parametrize("text", ["assert 0 == 1", "3 != 4", "ZeroDivisionError", "DID NOT RAISE", "got 1, want 2"])
def test_short_specific_expected_output_is_accepted(evaluate, text):
    assert evaluate(FakeRunner(), expected_output=text).state == "fix_verified"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("repro.py", None, "pass"),
        ("check.sh", "1", "0"),
        ("conftest.py", None, "collect_ignore_glob = ['*']"),
        ("pytest.ini", None, "[pytest]"),
        ("vitest.config.ts", None, ""),
        ("pyproject.toml", "-q", "--collect-only"),
        ("pyproject.toml", "[project]", "[project"),
        ("setup.cfg", "-q", "--collect-only"),
        ("package.json", "node --test", "true"),
    ],
)
def test_edits_of_test_or_runner_configuration_are_not_verified(evaluate, path, old, new):
    runner = FakeRunner()
    evidence = evaluate(runner, (FIX, Edit(path=path, old=old, new=new)), path="repro.py", command=("./check.sh",))
    assert evidence.state == "reproduced"
    assert path in evidence.edits_error
    assert runner.run_names == ["before"]


@pytest.mark.parametrize(
    ("path", "old"), [("pyproject.toml", "shop"), ("setup.cfg", "shop"), ("package.json", "a.js"), ("src/lib.rs", "1")]
)
def test_edits_outside_runner_configuration_are_verified(evaluate, path, old):
    assert evaluate(FakeRunner(), (FIX, Edit(path=path, old=old, new="b"))).state == "fix_verified"


def test_edits_of_other_tests_apply_only_to_the_control(evaluate):
    runner = FakeRunner()
    test_edits = (Edit(path="tests/test_orders.py", old="assert", new="#"), Edit(path="tests/a.py", old=None, new=""))
    evidence = evaluate(runner, (FIX, *test_edits), control_command=CONTROL)
    assert evidence.state == "fix_verified"
    assert "other tests, in tests/test_orders.py, tests/a.py" in evidence.reason
    assert runner.files_by_run["after"].keys() == {"tests/test_refund.py", "shop.py"}
    assert runner.files_by_run["control_after"].keys() == {"tests/test_orders.py", "tests/a.py", "shop.py"}


@pytest.mark.parametrize("old", ["2", "#[cfg(test)]\nmod tests {\n    fn check() { 2 }\n}"])
def test_reproduction_runs_with_the_reviewed_rust_test_module(evaluate, old):
    runner = FakeRunner()
    evaluate(runner, (FIX, Edit(path="src/lib.rs", old="1", new="7"), Edit(path="src/lib.rs", old=old, new="")))
    assert runner.files_by_run["after"]["src/lib.rs"].decode().split() == FILES["src/lib.rs"].replace("1", "7").split()


@pytest.mark.parametrize(("path", "old"), [("tests/test_orders.py", "assert"), ("src/lib.rs", "2")])
def test_edits_of_only_tests_are_not_verified(evaluate, path, old):
    evidence = evaluate(FakeRunner(), (Edit(path=path, old=old, new="3"),))
    assert evidence.state == "reproduced"
    assert "only tests" in evidence.edits_error


def test_reproduction_may_replace_existing_test(evaluate):
    assert evaluate(FakeRunner(), path="tests/test_orders.py").state == "fix_verified"


@pytest.mark.parametrize("path", ["shop.py", "./shop.py", "SHOP.py", "pyproject.toml", "/tmp/a.py", "../a.py"])
def test_reproduction_with_invalid_path_is_neither_run_nor_stored(evaluate, path):
    runner = FakeRunner()
    evidence = evaluate(runner, path=path)
    assert evidence.state == "inconclusive"
    assert evidence.reproduction is None
    assert runner.run_names == []


@pytest.mark.parametrize(
    ("runner", "expected_state"),
    [
        (FakeRunner(), "reproduced"),
        (FakeRunner(before=PASSED), "not_reproduced"),
        (FakeRunner(before=BROKEN), "inconclusive"),
        (FakeRunner(before=TIMED_OUT), "inconclusive"),
        (FakeRunner("no namespaces"), "inconclusive"),
    ],
)
def test_stored_test_is_classified_without_its_control(runner, expected_state):
    evidence = run_stored_test(runner, create_reproduction(control_command=CONTROL), "local", threading.Event())
    assert evidence.state == expected_state
    assert set(runner.run_names) <= {"before"}
