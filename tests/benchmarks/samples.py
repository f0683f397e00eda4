"""Reviews of any size. The words are those of the standard library's docstrings, so no text is tuned to."""

import argparse
import asyncio
import decimal
import inspect
import logging
from random import Random

from support.debates import create_finding
from support.reviewers import Reviewers

_PARTS = (part for module in (argparse, asyncio, decimal, logging) for _, part in inspect.getmembers(module))
_WORDS = " ".join(inspect.getdoc(part) or "" for part in _PARTS).split()


def pick_words(rng, count):
    start = rng.randrange(len(_WORDS) - count)
    return " ".join(_WORDS[start : start + count])


def create_source(findings):
    """An app.py with a line for each finding."""
    return "".join(f"def step_{n}(total, count):\n    return total / (count - {n})\n\n" for n in range(findings))


def create_reviewers(findings, disputed=0):
    """Half the findings are each side's, and one in three is minor. Each serious one gets a contract."""
    rng = Random(findings)

    def create_findings(prefix, offset):
        return [
            create_finding(
                f"{prefix}{number + 1}",
                ("critical", "major", "minor")[number % 3],
                title=pick_words(rng, 8),
                why=f"Because{prefix}{number + 1}x {pick_words(rng, 50)}",
                line=3 * (2 * number + offset) + 2,
                quote=f"return total / (count - {2 * number + offset})",
            )
            for number in range(findings // 2)
        ]

    rejected_ids = tuple(f"C{3 * number + 2}" for number in range(disputed))
    contract = {
        "approach": pick_words(rng, 40),
        "decisions": [pick_words(rng, 15)],
        "sketch": create_source(4),
        "test": pick_words(rng, 20),
    }
    return Reviewers(
        create_findings("L", 0),
        create_findings("C", 1),
        rejected_ids=rejected_ids,
        draft_overrides=contract,
        reason=pick_words(rng, 25),
    )
