"""`dismissals`: lists and removes the remembered dismissals of the current repository."""

import json
import shutil
import sys
from argparse import Namespace
from typing import Any

from codex_review.cli.console import get_current_directory, write_stderr, write_stdout
from codex_review.cli.review_table import align_columns, format_timestamp, truncate_end, truncate_middle
from codex_review.errors import InvalidInputError
from codex_review.git.command import find_project_root
from codex_review.storage.dismissals import Dismissal, DismissalSet, DismissalStore

_MAX_COLUMN_WIDTH = 60


def manage_dismissals(arguments: Namespace) -> int:
    root = find_project_root(get_current_directory())
    store = DismissalStore(root)
    if arguments.remove or arguments.remove_all:
        _remove_dismissals(store, arguments.remove)
        return 0
    dismissals = sorted(store.read_dismissals().dismissals, key=lambda dismissal: dismissal.timestamp, reverse=True)
    if arguments.format == "json":
        write_stdout(json.dumps(list(map(_encode_dismissal, dismissals)), ensure_ascii=False, indent=2) + "\n")
    elif dismissals:
        max_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        rows = [["ID", "DISMISSED", "APPLIES TO", "LOCATION", "FINDING", "REASON"], *map(_format_cells, dismissals)]
        write_stdout("".join(f"{truncate_end(line, max_width)}\n" for line in align_columns(rows)))
    else:
        write_stderr(f"No dismissal is remembered for {root}.")
    return 0


def _remove_dismissals(store: DismissalStore, id_prefixes: list[str] | None) -> None:
    """Remove the dismissals with `id_prefixes`, or all if it is None. If any prefix is invalid, none is removed."""
    with store.edit_dismissals() as dismissal_set:
        dismissal_ids = [dismissal.id for dismissal in dismissal_set.dismissals]
        if id_prefixes is not None:
            dismissal_ids = list(dict.fromkeys(_resolve_id(dismissal_set, prefix) for prefix in id_prefixes))
        dismissal_set.remove_dismissals(dismissal_ids)
    lines = [f"Removed dismissal {dismissal_id}." for dismissal_id in dismissal_ids]
    write_stderr("\n".join(lines) or "No dismissal is remembered. Nothing was removed.")


def _resolve_id(dismissal_set: DismissalSet, id_prefix: str) -> str:
    matches = [item.id for item in dismissal_set.dismissals if id_prefix and item.id.startswith(id_prefix.lower())]
    if len(matches) == 1:
        return matches[0]
    cause = (
        f"The id prefix {id_prefix!r} is ambiguous: it matches {', '.join(matches)}."
        if matches
        else f"No dismissal has an id that starts with {id_prefix!r}. `codex-review dismissals` lists the ids."
    )
    raise InvalidInputError(f"{cause} Nothing was removed.")


def _encode_dismissal(dismissal: Dismissal) -> dict[str, Any]:
    finding = dismissal.finding
    return {
        "id": dismissal.id,
        "review": dismissal.review_id,
        "finding": finding.id,
        "dismissed": dismissal.timestamp,
        "applies_to": _get_applicability(dismissal),
        "title": finding.title,
        "severity": finding.severity,
        "path": finding.path,
        "line": finding.line,
        "quote": finding.quote,
        "reason": dismissal.reason,
    }


def _format_cells(dismissal: Dismissal) -> list[str]:
    finding = dismissal.finding
    location = ":".join(str(part) for part in (finding.path, finding.line) if part)
    texts = (truncate_middle(text or "-", _MAX_COLUMN_WIDTH) for text in (location, finding.title, dismissal.reason))
    return [dismissal.id, format_timestamp(dismissal.timestamp), _get_applicability(dismissal), *texts]


def _get_applicability(dismissal: Dismissal) -> str:
    return "chain" if dismissal.is_chain_only else "repository"
