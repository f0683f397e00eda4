import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_review.redaction import CANDIDATE_PATTERN, redact_file_content, redact_secrets, sanitize_diagnostic

BODY = "a1B2c3D4" * 5
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
PREFIXES = ["sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "AIza", "xoxb-", "sk_live_", "npm_"]
KNOWN_FORMATS = [
    *(f"key {prefix}{BODY} here" for prefix in PREFIXES),
    f'"line\\nsk-{BODY}"',
    f"OPENAI_KEY_sk-{BODY}",
    f"https://example.com/?next=token%3Dghp_{BODY}",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f'aws_secret_access_key = "{BODY}"',
    f"{PEM}\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"{PEM}\r\n  {BODY}\r\n  a1B2c3D4==",
    f'"{PEM}\\n{BODY}\\n{BODY}\\n"',
    f'b"{PEM}\\n"\n    b"{BODY}\\n"\n    b"{BODY}\\n"',
    f"// {PEM}\n// {BODY}\n// {BODY}",
    f"{PEM}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n{BODY}\n",
]
CONTEXT_SECRETS = [
    f"Authorization: Bearer {BODY}",
    f"postgres://admin:{BODY}@db/shop",
    f"API_TOKEN={BODY}",
    f'{{\\"password\\": \\"{BODY}\\"}}',
]
fragments = st.sampled_from([*PREFIXES, BODY, PEM, "token=", "Bearer ", "://a:", "@", "\n", " ", '"'])
texts = st.lists(fragments).map("".join)


@pytest.mark.parametrize("text", KNOWN_FORMATS)
def test_known_format_is_redacted(text):
    assert "a1B2c3D4" not in redact_secrets(text)


@pytest.mark.parametrize("text", KNOWN_FORMATS + CONTEXT_SECRETS)
def test_diagnostic_is_also_redacted_by_context(text):
    assert "a1B2c3D4" not in sanitize_diagnostic(text)


def test_placeholder_names_the_kind():
    assert redact_secrets(f"ghp_{BODY} AKIA" + "ABCDEFGH12345678.") == (
        "[redacted GitHub token] [redacted AWS access key ID]."
    )


def test_private_key_keeps_the_surrounding_syntax():
    assert redact_secrets(f'KEY = ("{PEM}\\n"\n       "{BODY}\\n")') == (
        f'KEY = ("{PEM}\\n"\n       "[redacted private key]\\n")'
    )


def test_file_content_keeps_bytes_that_are_not_utf_8():
    assert redact_file_content(b"caf\xe9 ghp_" + BODY.encode()) == b"caf\xe9 [redacted GitHub token]"


@pytest.mark.parametrize(
    "text",
    [
        "def sign(private_key: Ed25519PrivateKey)",
        'tokenizer = "meta-llama/Llama-2-70b-hf"',
        "docker://alpine:3.19@sha256:abc",
        "token = self.oauth2_token_provider.fetch()",
        "task-runner-for-the-long-running-jobs and sk-learn-compatible-estimator",
        ".sk-circle-bounceDelay-animation and .sk-folding-cube-number-2-wrapper",
        "commit 8b37d33e99aa8b37d33e99aa8b37d33e99aa8b37",
        "aws_secret_access_key = read_the_secret_access_key_from_the_vault()",
        f'if line.startswith("{PEM}"): return',
        f'HEADER = "{PEM}"\nfooter = 1',
    ],
)
def test_ordinary_code_is_unchanged(text):
    assert redact_secrets(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:${PASSWORD}@host and http://localhost:8080/a@b",
        'TOKEN_PATH = "/api/v1/oauth2/token/v3", secret_name: prod/billing/stripe-2024-01',
        "Basic authentication-for-v2-endpoints on postgresql://test:test@localhost/db",
        "password: must be at least 12 characters",
    ],
)
def test_ordinary_diagnostic_is_unchanged(text):
    assert sanitize_diagnostic(text) == text


@given(texts)
def test_line_count_is_preserved(text):
    assert sanitize_diagnostic(text).count("\n") == text.count("\n")


@pytest.mark.parametrize("text", KNOWN_FORMATS)
def test_redaction_is_idempotent(text):
    assert redact_secrets(redact_secrets(text)) == redact_secrets(text)


@pytest.mark.parametrize("text", KNOWN_FORMATS)
def test_candidate_pattern_matches_every_known_format(text):
    assert re.search(CANDIDATE_PATTERN, text)
