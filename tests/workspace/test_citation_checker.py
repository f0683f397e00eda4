import difflib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codex_review.debate.scope import Citation
from codex_review.redaction import redact_secrets
from codex_review.workspace.citation_checker import CHANGED_NOTE, UNAVAILABLE_NOTE, CitationChecker

NUMBERED = "".join(f"line_{number} = {number}\n" for number in range(1, 101))
EDITED = NUMBERED.replace("line_50 = 50", "twice()").replace("line_90 = 90", "twice()")
REFUND_PATH = "services/billing/refund.py"
REFUND = '''def refund(order, amount, reason=None):
    """Refund an order."""
    # The gateway expects cents.
    cents = amount * 100  # exact
    if cents > order.total:
        raise ValueError("too much # money")
    half = cents // 2
    return gateway.send(
        order.id, cents, retry=True
    )
'''


class MemorySource:
    """`old_files` has the previous content of each file in scope."""

    def __init__(self, files, old_files=None, hidden_paths=()):
        self.files, self.old_files, self.hidden_paths = files, old_files or {}, hidden_paths
        self.paths = [path for path in files if "node_modules" not in path]
        self.scope_paths = list(self.old_files)

    def is_hidden(self, path):
        return path in self.hidden_paths

    def read_file(self, path):
        return self.files[path].encode() if path in self.files else None

    def read_diff(self, path):
        if path not in self.old_files:
            return ""
        texts = (self.old_files[path], self.files.get(path, ""))
        old_lines, new_lines = (text.removesuffix("\n").split("\n") if text else [] for text in texts)
        return "\n".join(difflib.unified_diff(old_lines, new_lines, lineterm=""))


def create_checker(files, old_files=None, working_directory=".", hidden_paths=()):
    roots = [Path("/state/snapshot"), Path("/projects/shop")]
    return CitationChecker(MemorySource(files, old_files, hidden_paths), roots, working_directory)


@pytest.fixture
def checker():
    files = {"src/long.py": EDITED, REFUND_PATH: REFUND}
    return create_checker(files, {"src/long.py": NUMBERED, "gone.py": "first()\nsecond()\n"}, "src")


def test_a_verified_citation_has_its_code_and_diff(checker):
    citation = checker.check_citation("src/long.py", 50, "twice( )")
    assert (citation.state, citation.line, citation.first_line, citation.note) == ("verified", 50, 38, "")
    assert citation.code.split("\n")[::12] == ["line_38 = 38", "twice()", "line_62 = 62"]
    assert citation.diff.startswith("@@ -47,7 +47,7 @@\n line_47")
    assert "-line_50 = 50\n+twice()" in citation.diff


@pytest.mark.parametrize(
    ("line", "quote", "expected"),
    [
        (60, "twice()", 50),
        (80, "twice()", 90),
        (999, "twice()", 90),
        (-1, "twice()", 50),
        (None, "line_7=7", 7),
        (1, "line_7 = 7\n\n   line_8 = 8", 7),
        (8, "line_7 = 7\nline_8 = 8", 8),
        (50, "+twice()", 50),
        (50, "-line_50 = 50\n+twice()", 50),
        (50, "twice()  # incorrect", 50),
        (7, "7: line_7 = 7\n8: line_8 = 8", 7),
        (7, "src/long.py:7:line_7 = 7", 7),
        (7, "     7→line_7 = 7", 7),
        (7, "`line_7 = 7`", 7),
        (7, "```python\n7 | line_7 = 7\n```", 7),
        (7, "line_7 = 7\\nline_8 = 8", 7),
        (3, "line_90 = 90", 90),
    ],
)
def test_the_nearest_match_sets_the_line(checker, line, quote, expected):
    citation = checker.check_citation("src/long.py", line, quote)
    assert (citation.state, citation.line) == ("verified", expected)


@pytest.mark.parametrize(
    ("quote", "expected"),
    [
        ("def refund(order, ...):", 1),
        ("def refund(…):\n    ...\n    half = cents // 2", 1),
        ("cents = amount * 100\n# ...\nhalf = cents // 2", 4),
        ("cents = amount * 100\n// ... existing code ...\nhalf = cents // 2", 4),
        ("cents = amount * 100\n[...]\nhalf = cents // 2", 4),
        ("cents = amount * 100\n... (2 lines omitted)\nhalf = cents // 2", 4),
        ("gateway.send(..., retry=True)", 8),
        ("if cents > order.to…", 5),
        ("if cents > order.total:  # off by one", 5),
        ("if cents > order.total:  <-- off by one", 5),
        ("# incorrect:\nif cents > order.total:", 5),
        ("cents = amount * 100\nif cents > order.total:", 4),
        ("def refund(order, amount, reason=None):\n    cents = amount * 100", 1),
        ("5: if cents > order.total:\n...\n7: half = cents // 2", 5),
    ],
)
def test_an_abridged_quote_is_verified(checker, quote, expected):
    citation = checker.check_citation(REFUND_PATH, 99, quote)
    assert (citation.state, citation.line) == ("verified", expected)
    assert "abridged" in citation.note


@pytest.mark.parametrize(
    "quote",
    [
        "...",
        "# ...",
        "if ...:",
        "return ...",
        "raise ...(...)",
        "c...e...n...t...s",
        "order...",
        ")  # missing argument",
        "# an invented comment",
        "half = cents // 3",
        'raise ValueError("too much # time")',
        "half = cents // 2\n...\ncents = amount * 100",
        "cents = amount * 100\n...\ninvented()",
        "cents = amount * 100\nhalf = cents // 2",
    ],
)
def test_a_trivial_or_incorrect_quote_is_unverified(checker, quote):
    assert checker.check_citation(REFUND_PATH, 7, quote).state == "unverified"


def test_an_inline_elision_does_not_span_distant_lines(checker):
    assert checker.check_citation("src/long.py", 1, "line_1 = ... line_80 = 80").state == "unverified"


@pytest.mark.parametrize(
    "path",
    [
        "refund.py",
        "./refund.py",
        "billing/refund.py",
        "../services/billing/refund.py",
        ".../refund.py",
        "…/billing/refund.py",
        "...refund.py",
        "services/.../refund.py",
        "services/**/refund.py",
        "services.billing.refund",
        "billing.refund.py",
        "billing.refund.Refund.apply",
        "crate::billing::refund",
        "billing/refund",
        "services\\billing\\refund.py",
        "Billing/REFUND.py",
        "b/services/billing/refund.py",
        "shop/services/billing/refund.py",
        "/services/billing/refund.py",
        "/state/snapshot/services/billing/refund.py",
        "/projects/shop/Services/billing/refund.py",
        "file:///projects/shop/services/billing/refund.py",
        " `refund.py`",
        "refund.py:7-9",
        "refund.py#L7",
        "refund.py (line 7)",
        "refund.py::refund",
        "[refund.py](/projects/shop/services/billing/refund.py:7)",
    ],
)
def test_an_abbreviated_path_is_verified_at_the_full_path(checker, path):
    citation = checker.check_citation(path, 7, "half = cents // 2")
    assert (citation.state, citation.path) == ("verified", REFUND_PATH)


@pytest.mark.parametrize(
    "path",
    [
        "fund.py",
        "other/refund.py",
        "other/.../refund.py",
        "/other/refund.py",
        "/projects/shop/refund.py",
        "../../refund.py",
    ],
)
def test_a_different_path_is_unverified(checker, path):
    assert checker.check_citation(path, 7, "half = cents // 2").state == "unverified"


@pytest.mark.parametrize(
    ("path", "expected"),
    [("[...slug].tsx", "app/[...slug].tsx"), ("app.cart", "app/cart/__init__.py"), ("a\ufffd.py", "lib/a\x1b.py")],
)
def test_special_file_names_are_resolved(path, expected):
    citation = create_checker({expected: "code()"}).check_citation(path, 1, "code()")
    assert (citation.state, citation.path) == ("verified", expected.replace("\x1b", "\ufffd"))


def test_the_quote_selects_a_candidate_before_the_scope_does():
    checker = create_checker({"util.py": "zero()", "x/util.py": "one()", "y/util.py": "two()"}, {"x/util.py": ""})
    assert checker.check_citation("util.py", 1, "two()").path == "y/util.py"


def test_the_scope_selects_among_candidates_with_the_quote():
    checker = create_checker({"x/util.py": "one()", "y/util.py": "one()"}, {"y/util.py": ""})
    assert checker.check_citation("util.py", 1, "one()").path == "y/util.py"


@pytest.mark.parametrize("quote", ["one()", "absent()", None])
def test_an_ambiguous_path_is_unverified_and_names_the_candidates(quote):
    citation = create_checker({"x/util.py": "one()", "y/util.py": "one()"}).check_citation("util.py", 1, quote)
    assert (citation.state, citation.note) == ("unverified", "the path is ambiguous: it matches x/util.py, y/util.py")


def test_a_unique_suffix_with_an_incorrect_quote_has_the_full_path(checker):
    citation = checker.check_citation("refund.py:7", None, "absent()")
    assert (citation.state, citation.path, citation.line) == ("unverified", REFUND_PATH, 7)


def test_an_exact_path_in_a_dependency_is_verified_without_listing_the_snapshot():
    source = MemorySource({"node_modules/a/index.js": "code()"})
    del source.paths
    assert CitationChecker(source, [], ".").check_citation("node_modules/a/index.js", 1, "code()").state == "verified"


def test_a_deleted_file_can_be_cited(checker):
    citation = checker.check_citation("gone.py", 2, "second()")
    assert (citation.state, citation.line, citation.diff) == ("verified", 2, "@@ -1,2 +0,0 @@\n-first()\n-second()")


@pytest.mark.parametrize(
    "path",
    [".env", "key", "../a", "/outside/a", ".git/config", "binary", "src", ".", "/", "a\0b", "`", "x" * 300, "x" * 5000],
)
def test_an_unreadable_path_is_unverified_with_a_note_and_no_code(path):
    files = dict.fromkeys([".env", "src/key", "../a", ".git/config"], "word") | {"binary": "word\0"}
    citation = create_checker(files, hidden_paths={".env", "src/key"}).check_citation(path, 1, "word")
    assert (citation.state, citation.code, bool(citation.note)) == ("unverified", "", True)


def test_the_note_names_the_cause(checker):
    assert "ends at line 100" in checker.check_citation("long.py", 999, "absent()").note
    assert checker.check_citation("long.py", 1, " ").note == "no quote was given"
    assert checker.check_citation(None, 1, "one").state == "none"


def test_excerpts_are_sanitized_and_bounded():
    text = f"\ufefffirst\r\n\x1b[31m\x0c\u2028\r\nkey = 'sk-{'a1B' * 15}'\r\n{'x = 1; ' * 50_000}\r\nlast"
    citation = create_checker({"a.py": text}, {"a.py": ""}).check_citation("a.py", 5, "last")
    assert (citation.note, len(citation.code.split("\n")), citation.code.split("\n")[0]) == ("", 5, "first")
    for excerpt in (citation.code, citation.diff):
        assert len(excerpt) < 1000
        assert not any(part in excerpt for part in ("\x1b", "\r", "a1B"))


def test_a_quote_with_a_placeholder_is_verified():
    checker = create_checker({"a.py": redact_secrets(f"token = 'ghp_{'a1B' * 12}'")})
    assert checker.check_citation("a.py", 1, "token = '[redacted GitHub token]'").state == "verified"


def test_concurrent_checks_return_their_own_lines(checker):
    numbers = list(range(1, 50)) * 10
    with ThreadPoolExecutor(2) as pool:
        citations = pool.map(lambda number: checker.check_citation("long.py", 1, f"line_{number} = {number}"), numbers)
        assert [citation.line for citation in citations] == numbers


def follow_edit(new_text, quote="twice()", line=50, new_path="a.py"):
    previous = create_checker({"a.py": EDITED}).check_citation("a.py", line, quote)
    files = {} if new_text is None else {new_path: new_text}
    checker = create_checker(files, {new_path: EDITED})
    return checker.follow_citation(previous, quote, new_path, checker._source.read_diff(new_path))


@pytest.mark.parametrize("replacement", ["once()\n", "twice() or stop()\n", ""])
def test_a_fixed_line_is_followed_to_its_hunk_and_not_to_the_same_text(replacement):
    citation = follow_edit("import os\n" + EDITED.replace("twice()\n", replacement, 1))
    assert (citation.state, citation.line, citation.note) == ("verified", 51, CHANGED_NOTE)
    assert "-twice()" in citation.diff


def test_an_unchanged_line_is_followed_past_a_nearer_duplicate_and_a_rename():
    citation = follow_edit("".join(f"new_{number}()\n" for number in range(49)) + "twice()\n" + EDITED, new_path="b.py")
    assert (citation.path, citation.line, citation.note) == ("b.py", 100, "")


@pytest.mark.parametrize("replacement", ["once()", "guard()\ntwice()"])
def test_a_change_in_a_later_line_of_the_quote_is_followed(replacement):
    citation = follow_edit(EDITED.replace("twice()", replacement, 1), "line_48 = 48\nline_49 = 49\ntwice()", 48)
    assert (citation.line, citation.note) == (50, CHANGED_NOTE)


def test_a_removed_last_line_is_followed_to_the_end_of_the_file():
    assert follow_edit(EDITED.removesuffix("line_100 = 100\n"), "line_100 = 100", 100).line == 99


def test_a_deleted_file_keeps_the_earlier_code():
    citation = follow_edit(None)
    assert (citation.state, citation.line, citation.note) == ("verified", 50, UNAVAILABLE_NOTE)
    assert "twice()" in citation.code


def test_a_second_recheck_stays_at_the_fixed_line():
    fixed_text = EDITED.replace("twice()", "once()", 1)
    checker = create_checker({"a.py": "import os\n" + fixed_text}, {"a.py": fixed_text})
    citation = checker.follow_citation(follow_edit(fixed_text), "twice()", "a.py", checker._source.read_diff("a.py"))
    assert (citation.line, citation.note) == (51, CHANGED_NOTE)


def test_an_unverified_citation_is_followed_and_stays_unverified(checker):
    citation = follow_edit("import os\n" + EDITED, "absent()")
    assert (citation.state, citation.line) == ("unverified", 51)
    assert checker.follow_citation(Citation(), None, "", "") == Citation()
