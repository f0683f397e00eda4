"""The Files screen, on real repositories."""

import shutil
from dataclasses import replace

import pytest
from rich.color import ColorSystem

from codex_review.debate.reducer import create_initial_state
from codex_review.git.object_store import ObjectStore
from codex_review.workspace.manifest import load_manifest, save_manifest
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.stored_change import StoredChange
from codex_review.workspace.workspace import Workspace
from support.debates import Debate, create_start_event
from support.repos import make_repo
from tui import scenarios
from tui.driver import run_app

TOKEN = "ghp_" + "a1B2" * 9
NUMBERED = "".join(f"value_{number} = {number}\n" for number in range(1, 101))


def create_review(directory, old_files, new_files, executable=None):
    repo = make_repo(directory / "shop", {"z.txt": "old\n", **old_files})
    repo.stage({"z.txt": "new\n", **new_files})
    if executable:
        (repo.path / executable).chmod(0o755)
    (directory / "review").mkdir()
    scope = Workspace.create_for_review(ScopeRequest(repo.path), directory / "review").scope
    debate = Debate()
    debate.state_history[:] = [create_initial_state(create_start_event(scope=scope))]
    return debate


@pytest.mark.parametrize(
    ("old_files", "new_files", "expected"),
    [
        ({"a.py": NUMBERED}, {"a.py": None, "b.py": NUMBERED}, "rename from a.py"),
        ({"a.py": "gone\n"}, {"a.py": None}, "1 - gone"),
        ({}, {"a.py": "last"}, "last  ∅ no final newline"),
        ({}, {"a.py": "\tx\n"}, "+     x"),
        ({}, {"a.py": "漢字\n"}, "漢字"),
        ({}, {"a.py": "first\r\n"}, "+ first  "),
        ({}, {"a.py": "x" * 100_000 + "\n"}, "xxx…"),
        ({}, {"a.py": "a\x1b[2J\u202eb\n"}, "a\ufffd[2J\ufffdb"),
        ({"a.py": f"{TOKEN}\n"}, {"a.py": "x\n"}, "- [redacted GitHub token]"),
    ],
    ids=["rename", "deletion", "no newline", "tab", "CJK", "CRLF", "long line", "escape", "token in base"],
)
async def test_unusual_file_is_displayed(tmp_path, old_files, new_files, expected):
    debate = create_review(tmp_path, old_files, new_files)
    async with run_app(debate, size=(80, 24), review_directory=tmp_path / "review") as driver:
        await driver.press_keys("f")
        await driver.wait_for_text(expected)


def test_binary_hidden_and_executable_files_have_notes(tmp_path):
    debate = create_review(tmp_path, {"run": "x\n"}, {"a.bin": b"\0\xff\0", ".env": "KEY=1\n"}, executable="run")
    change = StoredChange(tmp_path / "review", debate.state.start.scope)
    assert "binary" in change.read_content("a.bin").notes[0]
    assert not change.read_content(".env").lines
    assert "new mode 100755" in change.read_content("run").notes


def test_format_1_diff_is_redacted_and_falls_back_to_excerpts(tmp_path):
    scope = create_review(tmp_path, {}, {}).state.start.scope
    review = tmp_path / "review"
    save_manifest(replace(load_manifest(review), format_version=1), ObjectStore(review))
    (review / "material/diff/001-z.txt.diff").write_text(f"@@ -1 +1 @@\n-{TOKEN}\n+new\n")
    assert StoredChange(review, scope).read_content("z.txt").lines[0].text == "[redacted GitHub token]"
    shutil.rmtree(review / "store/objects")
    assert StoredChange(review, scope).read_content("z.txt").is_excerpt


async def test_context_search_and_viewed_marks(tmp_path):
    debate = create_review(tmp_path, {"a.py": NUMBERED}, {"a.py": NUMBERED.replace("= 50", "= 0")})
    async with run_app(debate, size=(200, 50), review_directory=tmp_path / "review") as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("46 unchanged lines", "+1 -1")
        await driver.press_keys("}", "s", "x")
        await driver.wait_for_text("value_60")
        await driver.press_keys("v", "[", "/", *"new", "enter")
        await driver.wait_for_text("+ new", "1 viewed")
        await driver.press_keys("?")
        await driver.wait_for_text("File list legend")
    assert (tmp_path / "review/viewed.json").read_text() == '["a.py"]'


async def test_file_outside_diff_opens_at_line_and_accepts_finding(tmp_path):
    debate = create_review(tmp_path, {"a.py": NUMBERED}, {})
    async with run_app(debate, review_directory=tmp_path / "review") as driver:
        driver.main_screen.open_files("a.py", 90)
        await driver.wait_for_text("90   value_90")
        await driver.press_keys("a")
        await driver.wait_for_dialog("FindingDialog")
        await driver.wait_for_text("a.py:90")


async def test_exported_journal_shows_excerpts_and_shares_selection():
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("Only the cited excerpts", "return total / count", "▾ C1")
        await driver.press_keys("J")
        await driver.wait_for_selection("C2")
        await driver.press_keys("enter")
        await driver.wait_for_text("▸ C2")
        await driver.press_keys("escape")
        await driver.wait_for_main_screen()


async def test_findings_and_pending_decision_appear_while_screen_is_open():
    debate = scenarios.create_deadlock()
    states = list(debate.state_history)
    del debate.state_history[1:]
    async with run_app(debate) as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("Only the cited excerpts")
        debate.state_history.extend(states[1:])
        await driver.publish_state()
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("escape")
        await driver.wait_for_text("▾ C1", "Esc panes")


async def test_file_list_labels_changes_without_changed_lines(tmp_path):
    old_files = {"a.py": NUMBERED, "run": "x\n", ".env": "KEY=old\n"}
    new_files = {"a.py": None, "b.py": NUMBERED, ".env": "KEY=new\n"}
    debate = create_review(tmp_path, old_files, new_files, executable="run")
    async with run_app(debate, size=(80, 24), review_directory=tmp_path / "review") as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("  renamed", "  mode", "  .env", "  hidden")
        await driver.press_keys("]", "]", "]")
        await driver.wait_for_text("This file is hidden")


async def test_keys_in_banner_hints_work_on_files_screen():
    async with run_app(scenarios.create_dispute(), size=(80, 24)) as driver:
        await driver.press_keys("f", "r")
        await driver.wait_for_dialog("ReportDialog")
        await driver.press_keys("escape", "6")
        await driver.wait_for_text("6 Discussion")


async def test_takeover_key_works_on_files_screen():
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys("f", "w")
        await driver.wait_for_text("already runs the review")


@pytest.mark.parametrize("size", [(80, 24), (120, 35), (200, 50)], ids=str)
@pytest.mark.parametrize("character", ["§", "漢"])
async def test_wrapped_line_displays_every_character(tmp_path, size, character):
    debate = create_review(tmp_path, {"a.txt": "old\n"}, {"a.txt": f"a{character * 200}\nlast line\n"})
    async with run_app(debate, size=size, review_directory=tmp_path / "review") as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("↪", "last line")
        assert driver.screen_text.count(character) == 200


async def test_added_word_is_green_in_256_colors(tmp_path):
    debate = create_review(tmp_path, {"a.txt": "the value is 1111\n"}, {"a.txt": "the value is 2222\n"})
    async with run_app(debate, review_directory=tmp_path / "review") as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("2222")
        segment = next(segment for strip in driver.screen_strips for segment in strip if "2222" in segment.text)
        assert segment.style.bgcolor.downgrade(ColorSystem.EIGHT_BIT).get_truecolor() == (0, 95, 0)


async def test_notification_extends_to_right_edge():
    async with run_app(scenarios.create_dispute(), size=(80, 24)) as driver:
        await driver.press_keys("f", "w")
        await driver.wait_for_text("already runs the review")
        assert driver.screen_lines[0].rstrip().endswith("already runs the review.")
        assert driver.app.screen.query_one("Toast").region.right == 80
