"""Validates the user's choice of other agents for a review in progress."""

from collections.abc import Callable

from codex_review.agents.codex.profiles import describe_missing_profile, validate_profile
from codex_review.agents.registry import CODEX, get_backend
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.debate.types import Side
from codex_review.engine.options import SettingsOverrides
from codex_review.errors import InvalidInputError

_DEFAULT_VALUE = "default"


def resolve_changed_agents(settings: Settings, overrides: SettingsOverrides) -> dict[Side, AgentSettings]:
    """Return the new settings of each side that `overrides` changes. Raises InvalidInputError for an invalid value.

    None keeps a value. "" and "default" select the program's own configuration.
    """
    codex = AgentSettings(
        program=settings.codex.program,
        model=_resolve_value("model", overrides.model, settings.codex.model, CODEX.validate_model),
        effort=_resolve_value("effort", overrides.effort, settings.codex.effort, CODEX.validate_effort),
        profile=_resolve_profile(overrides.profile, settings.codex.profile),
        web=settings.codex.web,
    )
    local = settings.local
    if overrides.local not in (None, local.program):  # a model or effort of one program does not apply to another
        local = AgentSettings(program=get_backend(overrides.local or "").program)
    backend = get_backend(local.program)
    local = AgentSettings(
        program=local.program,
        model=_resolve_value("local model", overrides.local_model, local.model, backend.validate_model),
        effort=_resolve_value("local effort", overrides.local_effort, local.effort, backend.validate_effort),
        profile=codex.profile if backend == CODEX else None,  # as in `resolve_settings`
    )
    agents: dict[Side, AgentSettings] = {"local": local, "codex": codex}
    return {side: agent for side, agent in agents.items() if agent != settings.get_agent_settings(side)}


def _resolve_value(
    name: str, value: str | None, current_value: str | None, validate: Callable[[str], str]
) -> str | None:
    if value is None:
        return current_value
    return None if value in ("", _DEFAULT_VALUE) else _validate_value(name, value, validate)


def _resolve_profile(profile: str | None, current_profile: str | None) -> str | None:
    """A profile that is named "default" takes precedence, because it can select the provider that receives the code."""
    if profile is None:
        return current_profile
    if not profile:
        return None
    if not (error := describe_missing_profile(_validate_value("profile", profile, validate_profile))):
        return profile
    if profile == _DEFAULT_VALUE:
        return None
    raise InvalidInputError(" ".join(error))


def _validate_value(name: str, value: str, validate: Callable[[str], str]) -> str:
    try:
        return validate(value)
    except ValueError as error:
        raise InvalidInputError(f"Invalid {name} {value[:80]!r}: {error}.") from None
