"""The matrix, the compact layout and moving between findings, with 14 long findings from scripted agents."""

import pytest
from rich.cells import cell_len

from codex_review.tui.labels import shorten_location
from support.evidence_samples import create_sample_evidence, set_evidence
from tui import scenarios
from tui.driver import run_app

TERMINAL_SIZES = [(80, 24), (100, 30), (120, 35), (200, 50)]


@pytest.mark.parametrize("size", TERMINAL_SIZES)
async def test_matrix_shows_severity_title_location_status_evidence_and_stances(size):
    debate = set_evidence(scenarios.create_long_findings(), C1=create_sample_evidence("reproduced"))
    async with run_app(debate, size=size) as driver:
        await driver.wait_for_text(
            "C1  CRIT A retry of the refund request",
            "refund_repository.py:37",
            "= accepted",
            "◆ ",
            "·✓",
            within="#matrix",
        )


@pytest.mark.parametrize("size", TERMINAL_SIZES)
async def test_reasoning_is_visible_without_scrolling(size):
    async with run_app(scenarios.create_long_findings(), size=size) as driver:
        await driver.wait_for_text("The idempotency key of refund 1", within="#detail")


@pytest.mark.parametrize("size", TERMINAL_SIZES)
@pytest.mark.parametrize(("key", "selector"), [("2", "#codex"), ("3", "#matrix")])
async def test_unverified_quote_is_marked_in_list(size, key, selector):
    async with run_app(scenarios.create_long_findings(), size=size) as driver:
        await driver.press_keys(key)
        await driver.wait_for_text("C2  CRIT ! unverified", within=selector)


@pytest.mark.parametrize(
    ("location", "width", "expected"),
    [
        ("src/shop/api.py:7", 17, "src/shop/api.py:7"),
        ("src/shop/api.py:7", 16, "…/shop/api.py:7"),
        ("src/shop/api.py:7", 9, "api.py:7"),
        ("src/currency_repository.py:259", 17, "currency…y.py:259"),
    ],
)
def test_shorten_location_omits_directories_before_file_name(location, width, expected):
    assert shorten_location(location, width) == expected


@pytest.mark.parametrize("width", range(1, 24))
def test_shortened_location_with_wide_characters_fits_width(width):
    assert cell_len(shorten_location("文档/支付服务退款.py:12", width)) <= width


@pytest.mark.parametrize(
    ("filter_text", "expected_ids"),
    [
        ("idempotency ledger", ["C3", "C10"]),
        ("py:185", ["C5"]),
        ("unverified", ["C2"]),
        ("reproduced", ["C1", "C3"]),
        ("not reproduced", ["C4"]),
    ],
)
async def test_filter_selects_findings(filter_text, expected_ids):
    states = {"C1": "fix_verified", "C3": "reproduced", "C4": "not_reproduced"}
    evidence = {finding_id: create_sample_evidence(state) for finding_id, state in states.items()}
    async with run_app(set_evidence(scenarios.create_long_findings(), **evidence)) as driver:
        await driver.press_keys("slash", *filter_text, "enter")
        await driver.wait_for_text("clear filter")
        assert [item.key for item in driver.main_screen.matrix.items] == expected_ids


@pytest.mark.parametrize("key", ["5", "enter"])
async def test_next_and_previous_keys_change_finding_and_keep_detail_focused(key):
    async with run_app(scenarios.create_long_findings(), size=(80, 24)) as driver:
        await driver.press_keys(key, "J", "J")
        await driver.wait_for_text("3/14", "key of ledger 3", "J next", "K prev")
        await driver.press_keys("K")
        await driver.wait_for_text("2/14", "key of invoice 2")
        assert driver.app.focused.id == "main"


async def test_list_scrolls_to_finding_that_was_selected_in_full_screen():
    async with run_app(scenarios.create_long_findings(), size=(80, 24)) as driver:
        await driver.press_keys("enter", *"J" * 8, "escape")
        await driver.wait_for_text("▌C9", within="#matrix")


async def test_digits_and_tab_clicks_swap_list_in_compact_layout():
    async with run_app(scenarios.create_dispute(), size=(80, 24)) as driver:
        for key, expected_id in zip("1234", ("local", "codex", "matrix", "contracts"), strict=True):
            await driver.press_keys(key)
            await driver.wait_for_text("1 Pre-analysis (2)  2 Codex (3)  3 Matrix (4)  4 Contracts (1)")
            assert [pane.id for pane in driver.main_screen.list_panes if pane.display] == [expected_id]
        await driver.click_text("2 Codex")
        await driver.wait_until(lambda: driver.app.focused.id == "codex", "pane 2 to have the focus")
