"""The backend registry, and validation of the model, effort and profile before they reach a command line."""

import pkgutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_review.agents import registry
from codex_review.agents.access_policy import get_private_paths
from codex_review.agents.codex.profiles import validate_profile
from codex_review.agents.failures import create_failure
from codex_review.agents.registry import BACKENDS, CLAUDE, CODEX, GEMINI, OPENCODE, BackendSpec, UserPath
from codex_review.debate.settings import AgentSettings
from codex_review.engine.options import SettingsOverrides
from codex_review.engine.settings_resolution import resolve_settings
from codex_review.errors import InvalidInputError

# The program under test, and the field of SettingsOverrides that sets its model, effort or profile.
VALIDATED_FIELDS = [
    *((program, "local_model") for program in BACKENDS),
    *((program, "local_effort") for program, backend in BACKENDS.items() if backend.effort_levels),
    *(("codex", field) for field in ("model", "effort", "profile")),
]
INVALID_VALUES = [
    "", " ", "-c", "--dangerously-skip-permissions", "a b", "high\n", 'x"\ny="z', "$(id)", "../x", "a\0", "模型",
]  # fmt: skip


def resolve_field(program, field, value):
    """Return the resolved value of `field` and the warnings."""
    settings, warnings = resolve_settings(SettingsOverrides(local=program, **{field: value}))
    agent_settings = settings.local if field.startswith("local_") else settings.codex
    return getattr(agent_settings, field.removeprefix("local_")), warnings


@pytest.fixture
def example_backend(monkeypatch):
    backend = BackendSpec(
        program="example",
        display_name="Example CLI",
        adapter_factory="builtins:repr",
        install_command="install example",
        login_command="example login",
        api_key_variable="EXAMPLE_API_KEY",
        config_directory=UserPath("EXAMPLE_HOME", ".example"),
        effort_levels=("brief",),
    )
    monkeypatch.setitem(BACKENDS, backend.program, backend)
    return backend


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
def test_factory_references_resolve_to_callables(backend):
    references = [backend.adapter_factory, backend.interactive_options_factory, backend.interactive_environment_factory]
    for reference in filter(None, references):
        assert callable(pkgutil.resolve_name(reference))


@pytest.mark.parametrize("program", ["unknown", "scripted"])
def test_unregistered_program_has_no_adapter(codex, program):
    with pytest.raises(InvalidInputError, match=f"Unknown agent program '{program}'"):
        registry.create_agent(replace(codex.config, settings=AgentSettings(program=program)))


def test_unregistered_program_is_rejected_as_local_agent():
    with pytest.raises(InvalidInputError, match="Unknown agent program 'unknown'"):
        resolve_settings(SettingsOverrides(local="unknown"))


def test_unregistered_program_is_displayed_by_its_stored_name():
    assert registry.get_display_name("unknown") == "unknown"


def test_program_name_with_control_characters_is_invalid():
    with pytest.raises(ValueError, match="program"):
        AgentSettings(program="codex\x1b[2J")


def test_new_backend_needs_only_a_registry_entry(codex, example_backend):
    settings, _ = resolve_settings(SettingsOverrides(local="example", local_effort="brief"))
    config = replace(codex.config, settings=settings.local)
    assert settings.local == AgentSettings(program="example", effort="brief")
    assert registry.create_agent(config) == repr(config)
    assert str(create_failure("example", "login")).startswith("Example CLI ")
    assert "`example login`" in str(create_failure("example", "login"))
    assert codex.environment.home / ".example" in get_private_paths(codex.config)
    assert example_backend.get_skills_directory() == codex.environment.home / ".example/skills"


@pytest.mark.parametrize(
    ("installed", "expected"), [(set(BACKENDS), "claude"), ({"codex", "gemini", "opencode"}, "codex"), ({}, "codex")]
)
def test_default_local_program_is_claude_code_if_installed_else_codex(monkeypatch, installed, expected):
    monkeypatch.setattr(BackendSpec, "find_executable", lambda backend: backend.program in installed)
    assert registry.get_default_local_program() == expected


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports require Python 3.15")
def test_importing_the_registry_loads_neither_pydantic_nor_psutil():
    source = "import sys, codex_review.agents.registry; print(*{'pydantic', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "\n"


@pytest.mark.parametrize(("program", "field"), VALIDATED_FIELDS)
def test_unset_value_produces_no_warning(program, field):
    assert resolve_field(program, field, None) == (None, [])


@pytest.mark.parametrize(
    ("backend", "model"),
    [
        (CODEX, "gpt-5.5"),
        (CODEX, "openai/gpt-oss:120b"),
        (GEMINI, "gemini-2.5-pro"),
        (OPENCODE, "openrouter/openai/gpt-oss:120b"),
        (CLAUDE, "opus[1m]"),
        (CLAUDE, "claude-opus-4-6@20260101"),
        (CLAUDE, "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"),
    ],
)
def test_valid_model_is_returned_unchanged(backend, model):
    assert backend.validate_model(model) == model


def test_opencode_model_requires_a_provider():
    with pytest.raises(ValueError, match="PROVIDER/MODEL"):
        OPENCODE.validate_model("gpt-5.5")


def test_context_size_suffix_is_invalid_for_codex():
    with pytest.raises(ValueError, match="expected a letter or digit"):
        CODEX.validate_model("opus[1m]")


@pytest.mark.parametrize("backend", [CODEX, CLAUDE])
def test_effort_is_case_insensitive(backend):
    assert backend.validate_effort("HIGH") == "high"


def test_effort_levels_depend_on_the_backend():
    assert CODEX.validate_effort("minimal") == "minimal"
    with pytest.raises(ValueError, match="expected one of low, medium, high"):
        CLAUDE.validate_effort("minimal")


def test_profile_must_not_contain_a_path_separator():
    assert validate_profile("deep_review-2") == "deep_review-2"
    with pytest.raises(ValueError, match="expected letters"):
        validate_profile("a/b")


@pytest.mark.parametrize(("program", "field"), VALIDATED_FIELDS)
def test_invalid_value_is_ignored_with_a_warning_that_quotes_it(program, field):
    for invalid_value in INVALID_VALUES:
        value, [warning] = resolve_field(program, field, invalid_value)
        assert value is None
        assert repr(invalid_value) in warning
        assert "default" in warning


@given(st.sampled_from(VALIDATED_FIELDS), st.text() | st.text("ah-./[]1m\n\x1b", max_size=400))
def test_any_text_yields_a_safe_argument_or_one_printable_warning(program_and_field, text):
    value, warnings = resolve_field(*program_and_field, text)
    if value is None:
        [warning] = warnings
        assert warning.isprintable()
    else:
        assert warnings == []
        assert value.isascii()
        assert value.split() == [value]
        assert not value.startswith("-")
