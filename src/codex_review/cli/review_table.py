"""Formats review summaries as the text table of `codex-review list`."""

import time
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from codex_review.forges import FORGE_TERMS
from codex_review.storage.review_summary import ReviewSummary
from codex_review.text import collapse_whitespace, replace_control_characters

MAX_BRANCH_WIDTH = 32
MIN_BRANCH_WIDTH = 8
MAX_COLUMN_WIDTH = 44
FIXED_COLUMNS_WIDTH = 60
"""The width of all columns but BRANCH, with separators."""
DETAIL_INDENT = "  "


def format_review_table(summaries: Sequence[ReviewSummary], max_width: int, *, include_root: bool) -> str:
    """Return a header, and a row with its details for each summary. No line exceeds `max_width` terminal cells.

    The details follow on the same line if every row fits, and otherwise on indented lines.
    """
    branch_width = max(min(max_width - FIXED_COLUMNS_WIDTH, MAX_BRANCH_WIDTH), MIN_BRANCH_WIDTH)
    rows = [["ID", "STARTED", "STATUS", "BRANCH", "COMMIT", "COST"]]
    rows += [_format_cells(summary, branch_width) for summary in summaries]
    details = [["PREVIOUS", *(["DIRECTORY"] if include_root else []), "SCOPE", "RESULT"]]
    for summary in summaries:
        texts = [summary.root, summary.scope] if include_root else [summary.scope]
        details.append(
            [
                summary.previous_review_id or "-",
                *(truncate_middle(text, MAX_COLUMN_WIDTH) for text in texts),
                summary.result,
            ]
        )
    lines = align_columns([row + cells for row, cells in zip(rows, details, strict=True)])
    if max(map(cell_len, lines)) > max_width:
        header, *row_lines = align_columns(rows)
        lines = [header]
        for summary, line in zip(summaries, row_lines, strict=True):
            lines += [line, *_format_detail_lines(summary, max_width, include_root)]
    return "".join(f"{truncate_end(line, max_width)}\n" for line in lines)


def _format_cells(summary: ReviewSummary, branch_width: int) -> list[str]:
    request_prefix = FORGE_TERMS[summary.forge or "github"].request_prefix
    branch = f"{request_prefix}{summary.pull_request_number}" if summary.pull_request_number else summary.branch or "-"
    cost = "-" if summary.cost is None else f"${summary.cost:.2f}"
    commit = (summary.commit or "-")[:7]
    return [
        summary.id,
        format_timestamp(summary.started),
        summary.status,
        truncate_middle(branch, branch_width),
        commit,
        cost,
    ]


def _format_detail_lines(summary: ReviewSummary, max_width: int, include_root: bool) -> list[str]:
    previous = f" (previous: {summary.previous_review_id})" if summary.previous_review_id else ""
    width = max(max_width - len(DETAIL_INDENT), MIN_BRANCH_WIDTH)
    scope = truncate_middle(summary.scope, max(width - len(previous), MIN_BRANCH_WIDTH)) + previous
    result_line = f"{scope}: {summary.result}"
    texts = [truncate_middle(summary.root, width)] if include_root else []
    texts += [result_line] if scope and cell_len(result_line) <= width else [scope, summary.result]
    return [DETAIL_INDENT + text for text in texts if text]


def format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def align_columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() for row in rows]


def truncate_middle(text: str, max_length: int) -> str:
    text = collapse_whitespace(replace_control_characters(text))
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def truncate_end(line: str, max_width: int) -> str:
    return line if cell_len(line) <= max_width else f"{set_cell_size(line, max_width - 1)}…"
