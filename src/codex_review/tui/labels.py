"""Short styled labels that the panes and dialogs share. No status is indicated by color alone.

`$success` is reserved for an item or a review that requires no further work.
"""

__lazy_modules__ = [
    "codex_review.debate.contracts",
    "codex_review.debate.findings",
    "codex_review.debate.scope",
    "codex_review.debate.state",
    "codex_review.report.evidence",
]

from rich.cells import cell_len, set_cell_size
from textual.content import Content

from codex_review.debate.continuity import CONTINUITY_LABELS, get_continuity
from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding, PositionRecord
from codex_review.debate.scope import Citation
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, ID_PREFIXES, USER, Severity
from codex_review.report.evidence import get_agreement_label

type StyledText = tuple[str, str]
"""A text and its style."""

SEPARATOR: StyledText = (" · ", "$faint")
STANCE_SYMBOLS: dict[str, StyledText] = {
    "valid": ("✓", "$foreground"),
    "invalid": ("✗", "$error"),
    "unsure": ("?", "$warning"),
    "still there": ("▲", "$error"),
    "fixed": ("○", "$success"),
}
_SEVERITY_LABELS: dict[Severity, StyledText] = {
    "critical": ("CRIT", "bold $error"),
    "major": ("MAJ ", "bold $warning"),
    "minor": ("min ", "$literal"),
    "suggestion": ("sug ", "$muted"),
}
_STATUS_LABELS: dict[str, StyledText] = {
    "withdrawn": ("– withdrawn", "$muted"),
    "dismissed": ("– dismissed", "$muted"),
    "contested": ("≠ contested", "$warning"),
    "fixed": ("✓ fixed", "bold $success"),
    "unresolved": ("! unresolved", "bold $error"),
}
_ID_PREFIX_STYLES = {prefix: f"bold ${side}" for side, prefix in ID_PREFIXES.items()}


def join_labels(*parts: str | StyledText | Content) -> Content:
    """Join the non-empty `parts` with SEPARATOR."""
    texts = [Content.assemble(part) for part in parts]
    return Content.styled(*SEPARATOR).join(text for text in texts if text)


def format_speaker(speaker: str) -> StyledText:
    return "You" if speaker == USER else DISPLAY_NAMES[speaker], f"bold ${speaker}"


def format_item_id(item_id: str, min_width: int = 0) -> StyledText:
    return item_id.ljust(min_width), _ID_PREFIX_STYLES.get(item_id[0], "bold $primary")


def format_severity(severity: Severity, abbreviate: bool = True) -> StyledText:
    abbreviation, style = _SEVERITY_LABELS[severity]
    return abbreviation if abbreviate else severity, style


def format_finding_status(finding: Finding) -> StyledText:
    if agreement := get_agreement_label(finding):
        # Agreement is an opinion, so it has neither a check mark nor the color of a verified fix.
        return ("▲ still open", "$error") if finding.is_inherited else (f"= {agreement}", "$foreground")
    if finding.is_stalled:
        return "▲ stalled", "bold $error"
    if finding.is_disputed:
        return "▲ disputed", "$warning"
    return _STATUS_LABELS.get(finding.status, ("… waiting", "$muted"))


def format_continuity_label(state: ReviewState, finding: Finding) -> StyledText:
    """Return the prefix for the title of a finding. It is empty if the status label has the same information."""
    continuity = get_continuity(state, finding)
    if continuity is None or (finding.is_inherited and finding.status in ("agreed", "fixed")):
        return "", ""
    return f"{CONTINUITY_LABELS[continuity]} ", "bold $primary" if continuity == "new" else "$muted"


def format_contract_status(state: ReviewState, contract: Contract) -> StyledText:
    progress = f"{contract.judgement_count}/{contract.judgement_limit}"
    if contract.status == "unresolved":
        return _STATUS_LABELS["unresolved"]
    if contract.is_settled:
        return f"✓ {contract.status}", "$foreground"
    if state.is_contract_blocked(contract):
        return "· resting", "$muted"
    if contract.is_at_round_limit:
        return f"▲ frozen {progress}", "bold $error"
    if contract.judgement:
        label = "↺ countered" if contract.judgement.stance == "counter" else "? queried"
        return f"{label} {progress}", "$warning"
    return f"… redrafted {progress}" if contract.judgement_count else "… drafted", "$muted"


def format_stance(finding: Finding, position: PositionRecord) -> Content:
    """Return the symbol, stance and severity of `position`, such as "✓ valid, major"."""
    description = finding.describe_stance(position)
    symbol, style = STANCE_SYMBOLS[description]
    if position.is_initial:
        symbol, style, description = "●", f"${position.side}", "found it"
    elif position.duplicate_of:
        description = f"same as {position.duplicate_of}"
    severity_suffix = f", {position.severity}" if position.severity else ""
    return Content.styled(f"{symbol} {description}{severity_suffix}", style)


def format_location(citation: Citation) -> str:
    """Return "path:line", "path" or an empty string, depending on the fields that `citation` has."""
    if not citation.path:
        return ""
    return citation.path.replace("\n", "↵") + (f":{citation.line}" if citation.line else "")


def shorten_location(location: str, width: int) -> str:
    """Fit `location` in `width` cells. Omit leading directories first, then the middle of the file name."""
    if cell_len(location) <= width:
        return location
    name = location.rpartition("/")[2]
    candidates = (f"…{location[index:]}" for index, character in enumerate(location) if character == "/")
    if shortened := next((text for text in (*candidates, name) if cell_len(text) <= width), ""):
        return shortened
    head_width = max(width - 1, 0) // 2
    tail = set_cell_size(name[::-1], max(width - 1 - head_width, 0))[::-1]
    return f"{set_cell_size(name, head_width)}…{tail}"


def format_unverified_marker(citation: Citation) -> StyledText:
    """Return the prefix for the title of a finding whose quote was not found. It is empty for any other."""
    return "! unverified " if citation.state == "unverified" else "", "bold $warning"


def format_thread_marker(finding: Finding) -> StyledText:
    """Return the prefix for the title of a finding that the user has asked about. It is empty for any other."""
    if finding.unanswered_recipients:
        return "? asked ", "bold $user"
    return "↳ answered " if finding.thread else "", "$user"


def format_citation_status(citation: Citation) -> StyledText:
    if citation.state == "none":
        return "", ""
    return ("✓ quote verified", "$muted") if citation.state == "verified" else ("! unverified", "bold $warning")


def format_duration(total_seconds: float) -> str:
    """Return M:SS, or H:MM:SS for an hour or more."""
    minutes, seconds = divmod(max(int(total_seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def format_usage(token_count: int, cost: float | None) -> str:
    """Return a text such as "12k tokens $0.30". A value that is zero or None is omitted."""
    if token_count >= 1_000_000:
        amount = f"{token_count / 1_000_000:.1f}M"
    elif token_count >= 1000:
        amount = f"{token_count // 1000}k"
    else:
        amount = str(token_count)
    return (f"{amount} tokens" if token_count else "") + (f" ${cost:.2f}" if cost else "")
