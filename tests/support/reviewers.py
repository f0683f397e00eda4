"""Two scripted reviewers. A reply depends only on the prompt's `required` line and on the pages that it lists."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from support.debates import (
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
    create_reply,
)
from support.model_server import Read, Reply

BEFORE = "def mean(total, count):\n    return total // count\n"
AFTER = "def mean(total, count):\n    return total / count\n"
"""The content of app.py that `create_finding` cites."""


def parse_required_line(prompt):
    return json.loads(prompt.rstrip().rpartition("\n")[2])["required"]


def get_prompt_side(prompt):
    return parse_required_line(prompt)["side"]


def get_prompt_round(prompt):
    """Return 0 for a blind review."""
    required = parse_required_line(prompt)
    return 0 if required["phase"] == "blind" else required["round"]


def count_turns(requests):
    """Return the number of model server `requests` that start a turn."""
    return sum(not request.tool_outputs for request in requests)


def extract_read_markers(page_texts):
    return [code for text in page_texts for code in re.findall(r"\[read-marker: (\w+)\]", text)]


@dataclass
class Reviewers:
    local: list = field(default_factory=list)
    """The findings of the local agent's blind review."""
    codex: list = field(default_factory=list)
    """The findings of Codex's blind review."""
    duplicates: dict = field(default_factory=dict)
    """Maps the ID of a Codex finding to the ID of the local finding that it duplicates."""
    rejected_ids: tuple = ()
    """The IDs of the findings that the other side always rejects. In a recheck, the IDs of the fixed findings."""
    countered_ids: tuple = ()
    """The IDs of the contracts that Codex always counters."""
    draft_overrides: dict = field(default_factory=dict)
    """Field overrides for every draft."""
    reason: str = ""
    """Overrides the reason of every position."""
    reproductions: dict = field(default_factory=dict)
    """Maps a finding ID to the reproduction that a side sends whenever the `required` line asks for one."""
    edits: dict = field(default_factory=dict)
    """Maps a finding ID to the edits of its draft."""

    def __call__(self, request):
        """Act as the model server's script: read each required page with one tool call, then reply."""
        paths = parse_required_line(request.prompt)["read"] or self._list_fallback_paths(request.prompt)
        if len(request.tool_outputs) < len(paths):
            return Read(paths[len(request.tool_outputs)])
        return Reply(self.create_answer(request.prompt, request.tool_outputs))

    def create_answer(self, prompt, page_texts=None):
        """`page_texts` are the pages as the agent received them. By default, they are read from disk."""
        required = parse_required_line(prompt)
        if page_texts is None:
            page_texts = [Path(path).read_text() for path in required["read"]]
        reply = self._create_blind_reply(required) if required["phase"] == "blind" else self._create_reply(required)
        return reply | {"read_markers": extract_read_markers(page_texts)}

    def _list_fallback_paths(self, prompt):
        """A blind review without findings must read a file, even if it has no pages."""
        if get_prompt_round(prompt) or (self.local and self.codex):
            return []
        return [f"{directory}/paths.txt" for directory in re.findall(r"Material folder: (.*)", prompt)[:1]]

    def _create_blind_reply(self, required):
        side, first_number = required["side"], int(required["next_finding_id"][1:])
        positions = [
            create_position(finding_id, "invalid" if finding_id in self.rejected_ids else "valid")
            for finding_id in required["positions"]
        ]
        findings = [finding for finding in getattr(self, side) if int(finding["id"][1:]) >= first_number]
        return create_reply(f"The blind review of {side}.", findings=findings, positions=positions)

    def _create_reply(self, required):
        severities = {finding["id"]: finding["severity"] for finding in self.local + self.codex}
        positions = [
            self._create_position(required["side"], finding_id, severities.get(finding_id, "major"))
            for finding_id in required["positions"]
        ]
        judgements = [
            create_judgement(contract_id, "counter" if contract_id in self.countered_ids else "agree")
            for contract_id in required["contract_positions"]
        ]
        drafts = self._create_drafts(required["contracts"])
        reproductions = [
            self.reproductions[finding_id]
            for finding_id in required.get("reproductions", ())
            if finding_id in self.reproductions
        ]
        answers = [
            {"id": finding_id, "text": f"The answer of {required['side']} on {finding_id}."}
            for finding_id in required.get("answers", ())
        ]
        return create_reply(
            answers=answers,
            positions=positions,
            reproductions=reproductions,
            contracts=drafts,
            contract_positions=judgements,
        )

    def _create_position(self, side, finding_id, severity):
        if side == "local" and finding_id in self.duplicates:
            position = create_duplicate_position(finding_id, self.duplicates[finding_id], severity)
        else:
            is_rejected = finding_id in self.rejected_ids and not finding_id.startswith(side[0].upper())
            position = create_position(finding_id, "invalid" if is_rejected else "valid", severity)
        return position | {"reason": self.reason or position["reason"]}

    def _create_drafts(self, contract_ids):
        if "PLAN" in contract_ids:
            plan_draft = create_draft("PLAN", files=[], decisions=["Guard the division first."])
            return [plan_draft, create_draft("S1"), create_draft("S2")]
        return [
            create_draft(contract_id, **{"edits": self.edits.get(contract_id, []), **self.draft_overrides})
            for contract_id in contract_ids
        ]


def create_agreeing_reviewers():
    """Return reviewers with one shared finding and one further finding each."""
    return Reviewers(
        [create_finding("L1", "critical"), create_finding("L2")],
        [create_finding("C1", "critical"), create_finding("C2")],
        {"C1": "L1"},
    )


def create_disputing_reviewers(**overrides):
    return Reviewers([create_finding("L1")], [create_finding("C1")], **{"rejected_ids": ("C1",), **overrides})
