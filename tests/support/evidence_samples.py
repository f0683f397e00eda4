"""Scripted test results, for the tests of the reports and the app. No command runs."""

from dataclasses import replace

from codex_review.debate.evidence import CommandResult, Evidence
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.reply import Edit, Reproduction, ReproductionFile
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position, create_reproduction

EDIT = {"path": "app.py", "old": "total / count", "new": "total / count if count else 0"}
EDITS_DIFF = """\
diff --git a/app.py b/app.py
--- a/app.py
+++ b/app.py
@@ -1,2 +1,2 @@
 def mean():
-    return total / count
+    return total / count if count else 0
"""
FAILURE_OUTPUT = "E   ZeroDivisionError: division by zero\n1 failed"
_EXIT_CODES = {"fix_verified": 1, "reproduced": 1, "not_reproduced": 0}


def create_sample_evidence(state, text=None, **fields):
    """Return evidence in `state`. `text` replaces every string that an agent or a test process writes."""
    reproduction = Reproduction(
        id="C1",
        files=(ReproductionFile(path=text or "test_mean.py", content=text or "assert mean([]) == 0\n"),),
        command=("pytest", text or "test_mean.py"),
        expected_output="ZeroDivisionError",
    )
    exit_code = _EXIT_CODES.get(state)
    before = CommandResult(
        exit_code=exit_code,
        output=text or (FAILURE_OUTPUT if exit_code else "1 skipped"),
        error=(text or "timed out after 120 s") if exit_code is None else "",
    )
    if state == "fix_verified":
        after = CommandResult(exit_code=0, output=text or "1 passed")
        fields = {"edits": (Edit(**EDIT),), "edits_diff": EDITS_DIFF, "after": after, **fields}
    reason = text or "Scripted reason."
    return Evidence(state=state, reason=reason, author="local", reproduction=reproduction, before=before, **fields)


def create_pending_tests(**start_fields):
    """C1 and C2 are agreed. Each has a draft with edits, and a reproduction that has not run."""
    finding_ids = ("C1", "C2")
    debate = Debate(run_tests=True, **start_fields).submit_blind_reviews(codex=map(create_finding, finding_ids))
    debate.submit_cross_examination(local=map(create_position, finding_ids))
    drafts = [create_draft(id, edits=[EDIT]) for id in finding_ids]
    return debate.submit_reply("local", contracts=drafts, reproductions=list(map(create_reproduction, finding_ids)))


def create_tested_recheck():
    """A recheck in which the stored test of C1 still fails, and that of C2 passes."""
    debate = create_pending_tests().submit_evidence("C1", "fix_verified").submit_evidence("C2", "fix_verified")
    debate.submit_reply("codex", contract_positions=[create_judgement("C1"), create_judgement("C2")])
    inherited_findings = tuple(get_inherited_findings(debate.record_pause_or_finish().state))
    recheck = Debate(mode="recheck", run_tests=True, inherited_findings=inherited_findings)
    return recheck.submit_evidence("C1", "reproduced").submit_evidence("C2", "not_reproduced")


def set_evidence(debate, **evidence_by_id):
    """Replace the evidence in the latest state of `debate`."""
    debate.state_history[-1] = replace(debate.state, evidence=evidence_by_id)
    return debate
