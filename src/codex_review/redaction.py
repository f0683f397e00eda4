"""Replaces secrets with placeholders. Redaction takes linear time, keeps the line count and is idempotent."""

import re
from functools import cache
from typing import NamedTuple

from codex_review.text import replace_control_characters


class _TokenFormat(NamedTuple):
    kind: str
    prefix: str
    """Valid in Python, PCRE and POSIX extended syntax, because `git grep` searches for it."""
    suffix: str


# "sk-" also starts CSS class names, so the rest must contain a digit and an upper-case letter, or one long run.
_RANDOM_KEY = r"(?:(?=[\w-]{0,200}[0-9])(?=[\w-]{0,200}[A-Z])|(?=[\w-]{0,40}?[A-Za-z0-9]{32}))[\w-]{20,}"
_TOKEN_FORMATS = (
    _TokenFormat("API key", "sk-", _RANDOM_KEY),
    _TokenFormat("GitHub token", "gh[pousr]_", r"[A-Za-z0-9]{30,}"),
    _TokenFormat("GitHub token", "github_pat_", r"\w{30,}"),
    _TokenFormat("GitLab token", "gl(pat|dt|rt|ptt)-", r"[\w-]{20,}(?:\.\w{2}\.\w{7,})?"),
    _TokenFormat("AWS access key ID", "A[KS]IA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _TokenFormat("Google API key", "AIza", r"[\w-]{35,}"),
    _TokenFormat("Google OAuth secret", "(ya29[.]|GOCSPX-)", r"[\w-]{20,}"),
    _TokenFormat("Slack token", "(xox[abeprs]|xapp)-", r"(?=[\w-]{0,40}[0-9])[\w-]{10,}"),
    _TokenFormat("Slack webhook", "hooks[.]slack[.]com/services/", r"[\w/]{20,}"),
    _TokenFormat("Stripe key", "([sr]k_(live|test)|whsec)_", r"[A-Za-z0-9]{16,}"),
    _TokenFormat("npm token", "npm_", r"[A-Za-z0-9]{30,}"),
    _TokenFormat("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    _TokenFormat("Groq key", "gsk_", r"[A-Za-z0-9]{30,}"),
    _TokenFormat("xAI key", "xai-", r"[A-Za-z0-9]{60,}"),
    _TokenFormat("PyPI token", "pypi-Ag", r"[\w-]{48,}"),
    _TokenFormat("SendGrid key", "SG[.]", r"[\w-]{20,100}\.[\w-]{20,}"),
    _TokenFormat("DigitalOcean token", "do[por]_v1_", r"[a-f0-9]{64}"),
    _TokenFormat("Shopify token", "shp(at|ca|pa|ss)_", r"[a-fA-F0-9]{32}"),
    _TokenFormat("Docker Hub token", "dckr_pat_", r"[\w-]{27,}"),
    _TokenFormat("Vault token", "hvs[.]", r"(?=[\w-]{0,100}[0-9])[\w-]{24,}"),
    _TokenFormat("age private key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    _TokenFormat("JWT", "eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,}(?:\.[\w-]*)?"),
)
_AWS_SECRET_NAME = "(secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)"

CANDIDATE_PATTERN = "|".join(["PRIVATE KEY", _AWS_SECRET_NAME, *(token.prefix for token in _TOKEN_FORMATS)])
"""Matches somewhere in every text that `redact_secrets` changes."""
PLACEHOLDER_PATTERN = r"\[redacted[\w ]{0,30}\]"

# An AWS secret key has no prefix. Its format is exactly 40 characters after the provider's own field name.
_AWS_SECRET = (
    rf"""(?P<kept>{_AWS_SECRET_NAME}\\?["']?[ \t]{{0,4}}[:=][ \t]{{0,4}}\\?["']?)[A-Za-z0-9+/]{{40}}(?![\w+/(])"""
)

# A truncated key has no END line, so the body is every base64 run that follows the BEGIN line. The separator covers
# the quotes, escapes and comment markers that surround a key's lines in source code.
_KEY_SEPARATOR = r"""(?:\\{1,2}[nr]|[br]["']|[\s"'`+>,;#*.\\(-]|//|&#1[03];){0,80}+"""
_KEY_DATA = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\\\n\"']*+|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/]++=++|=\w{4}\b"
_PRIVATE_KEY = rf"(-----BEGIN [A-Z0-9 ]{{0,30}}PRIVATE KEY[A-Z ]{{0,10}}-----)((?:{_KEY_SEPARATOR}(?:{_KEY_DATA}))++)"

_VALUE_CHARACTER = r"[\w+/~-]"
_SECRET_NAME = (
    r"(?:secret|token|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key)"
    r"(?!s?_?(?:path|name|url|uri|file|dir|endpoint|header|prefix|arn)\b)\w{0,20}"
)
_EXAMPLE_PASSWORD = r"(?:test|pass|password|secret|postgres|guest|user|root|changeme)@"
_HAS_THREE_DIGITS = r"(?=(?:[A-Za-z_+/~-]{0,60}+\d){3})"
# In each pattern the secret follows the first group.
_CONTEXT_PATTERNS = (
    rf"(://[^\s/:@]{{0,200}}:)(?![$<{{*\[%]|{_EXAMPLE_PASSWORD})[^\s/@]{{1,200}}(?=@)",
    r"(\b(?i:bearer|basic) )(?![a-z]+(?:-[a-z]+\d?){2,9}(?![\w-]))"
    rf"(?={_VALUE_CHARACTER}{{0,100}}?\d)[\w+/~.-]{{20,}}=*",
    rf"""((?i:{_SECRET_NAME})\\?["']?[ \t]{{0,4}}[:=][ \t]{{0,4}}\\?["']?)"""
    rf"{_HAS_THREE_DIGITS}{_VALUE_CHARACTER}{{16,}}+=*(?![(.])",
)


def redact_secrets(text: str) -> str:
    """Replace each private key and each token of a known format with a placeholder that names its kind."""
    if not _compile_pattern(CANDIDATE_PATTERN).search(text):
        return text
    text = _compile_pattern(_PRIVATE_KEY).sub(_redact_private_key, text)
    text = _compile_pattern(_AWS_SECRET).sub(r"\g<kept>[redacted AWS secret key]", text)
    return _compile_token_pattern().sub(_redact_token, text)


def redact_file_content(content: bytes) -> bytes:
    """Apply `redact_secrets` to `content` in any ASCII-compatible encoding. All other bytes are preserved."""
    return redact_secrets(content.decode("latin-1")).encode("latin-1")


def sanitize_text(text: str) -> str:
    """Return external `text` with secrets redacted and control characters replaced."""
    return replace_control_characters(redact_secrets(text))


def sanitize_diagnostic(text: str) -> str:
    """Apply `sanitize_text`, and also redact values that their context suggests are secrets.

    The heuristic has false positives, so it is only for stderr and error messages, never for code or replies.
    """
    text = redact_secrets(text)
    for pattern in _CONTEXT_PATTERNS:
        text = _compile_pattern(pattern).sub(r"\1[redacted]", text)
    return replace_control_characters(text)


def _redact_private_key(match: re.Match[str]) -> str:
    data_pattern = _compile_pattern(rf"({_KEY_SEPARATOR})(?:{_KEY_DATA})")
    return match[1] + data_pattern.sub(r"\1[redacted private key]", match[2])


def _redact_token(match: re.Match[str]) -> str:
    token_format = _TOKEN_FORMATS[int(str(match.lastgroup).removeprefix("format"))]
    return f"{match['boundary']}[redacted {token_format.kind}]"


@cache
def _compile_token_pattern() -> re.Pattern[str]:
    formats = (f"(?P<format{index}>{token.prefix}{token.suffix})" for index, token in enumerate(_TOKEN_FORMATS))
    return re.compile(rf"(?P<boundary>\\[nrt]|%[0-9A-F]{{2}}|(?<![A-Za-z0-9]))(?:{'|'.join(formats)})", re.ASCII)


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
