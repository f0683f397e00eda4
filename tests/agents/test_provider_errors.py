"""A provider's error is classified by cause. An unrecognized error keeps its message and has no remedy."""

import pytest

from support.model_server import Error, Failed, script_each_turn

SERVER_ERROR = "An error occurred while processing your request. You can retry your request."
REGION_ERROR = "Country, region, or territory not supported"
FILTER_ERROR = "The response was filtered due to the prompt triggering the content management policy."
SPEND_CAP = Error(
    429,
    "limit",
    {"type": "usage_limit_reached"},
    {"x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached"},
)


def assert_failure(harness, error_action, expected_kind, expected_text):
    harness.server.script = script_each_turn(error_action)
    failure = harness.run_failing_turn()
    assert failure.kind == expected_kind, failure
    assert expected_text in failure.cause
    assert bool(failure.remedy) == (expected_kind in ("server", "rate_limit", "usage_limit", "login"))


@pytest.mark.parametrize(
    ("error_action", "expected_kind", "expected_text"),
    [
        (Failed("server_error", SERVER_ERROR), "server", "while processing your request"),
        (Failed("content_filter", incomplete=True), "refused", "content"),
        (Error(400, FILTER_ERROR, {"code": "content_filter"}), "refused", "content management policy"),
        (Failed("invalid_prompt", "Your prompt was flagged as violating our usage policy."), "refused", "flagged"),
        (Error(403, REGION_ERROR, {"code": "unsupported_country_region_territory"}), "provider", REGION_ERROR),
        (SPEND_CAP, "usage_limit", "spend cap"),
        (Failed("max_output_tokens", incomplete=True), "provider", "max_output_tokens"),
        (Failed("unknown_code", "The deployment is paused."), "provider", "The deployment is paused"),
    ],
    ids=["server_error", "content_filter", "filtered prompt", "policy", "region", "spend cap", "incomplete", "unknown"],
)
def test_codex_error_is_classified(codex_build, error_action, expected_kind, expected_text):
    assert_failure(codex_build, error_action, expected_kind, expected_text)


@pytest.mark.parametrize(
    ("error_action", "expected_kind", "expected_text"),
    [
        (Error(500, "Internal server error"), "server", "Internal server error"),
        (
            Error(400, "Output blocked by content filtering policy", {"type": "invalid_request_error"}),
            "refused",
            "content",
        ),
        (Error(403, "Request not allowed", {"type": "forbidden"}), "provider", "Request not allowed"),
        (Error(403, "OAuth token has been revoked", {"type": "permission_error"}), "login", "revoked"),
        (
            Error(400, "You have reached your spend limit.", {"type": "invalid_request_error"}),
            "usage_limit",
            "spend limit",
        ),
        (Error(429, "Rate limited", {"type": "rate_limit_error"}), "rate_limit", "Rate limited"),
        (
            Error(400, "The deployment is paused.", {"type": "invalid_request_error"}),
            "provider",
            "The deployment is paused",
        ),
    ],
    ids=["server error", "content filter", "region", "revoked", "spend limit", "429", "unknown"],
)
@pytest.mark.parametrize("has_subscription", [False, True], ids=["key", "subscription"])
def test_claude_error_is_classified(claude, monkeypatch, has_subscription, error_action, expected_kind, expected_text):
    if has_subscription:
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token-of-a-plan")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert_failure(claude, error_action, expected_kind, expected_text)


def test_failure_stderr_omits_the_deprecation_warning(codex_build, server):
    server.script = script_each_turn(Error(500))
    assert "deprecated" not in codex_build.run_failing_turn().stderr
