"""Merges the sources of settings into the `Settings` that a review uses for all of its turns."""

import os
from collections.abc import Callable, Iterable

from codex_review.agents.codex.profiles import validate_profile
from codex_review.agents.registry import CODEX, get_backend, get_default_local_program
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.engine.options import SettingsOverrides

_LIMIT_NAMES = ("max_rounds", "contract_rounds", "idle_timeout", "fail_on", "jobs", "language", "test_timeout")


def is_ci_environment() -> bool:
    return bool(os.environ.get("CI"))


def resolve_settings(*sources: SettingsOverrides, is_trusted: bool = True) -> tuple[Settings, list[str]]:
    """Return the settings and a warning for each invalid value. The first source with a valid value wins.

    `run_tests` defaults to False if `is_trusted` is False or `CI` is set, since the code may be a third party's.
    """
    warnings: list[str] = []

    def select_valid_value(name: str, values: Iterable[str | None], validate: Callable[[str], str]) -> str | None:
        for value in values:
            if value is not None:
                try:
                    return validate(value)
                except ValueError as error:
                    warnings.append(f"Ignoring the {name} {value[:80]!r}: {error}. The configured default is used.")
        return None

    default_program = get_default_local_program()
    local_program = next((source.local for source in sources if source.local), default_program)
    backend = get_backend(local_program)
    # A model or effort that was configured for one local program does not apply to another.
    local_sources = [
        sources[0],
        *(source for source in sources[1:] if (source.local or default_program) == local_program),
    ]
    codex = AgentSettings(
        program=CODEX.program,
        model=select_valid_value("model", (source.model for source in sources), CODEX.validate_model),
        effort=select_valid_value("effort", (source.effort for source in sources), CODEX.validate_effort),
        profile=select_valid_value("profile", (source.profile for source in sources), validate_profile),
        web=next((source.web for source in sources if source.web is not None), False),
    )
    local = AgentSettings(
        program=local_program,
        model=select_valid_value("model", (source.local_model for source in local_sources), backend.validate_model),
        effort=select_valid_value("effort", (source.local_effort for source in local_sources), backend.validate_effort),
        # The profile can select the provider that receives the code, so it applies to both Codex processes.
        profile=codex.profile if backend == CODEX else None,
    )
    limits = {
        name: value
        for source in reversed(sources)
        for name in (*_LIMIT_NAMES, "contracts", "run_tests")
        if (value := getattr(source, name)) is not None
    }
    limits.setdefault("run_tests", is_trusted and not is_ci_environment())
    return Settings(local=local, codex=codex, **limits), warnings


def get_inherited_overrides(settings: Settings) -> SettingsOverrides:
    """Return the part of `settings` that a recheck inherits.

    `web` is omitted, because it was allowed for different content. `contracts` is omitted, because a hook disables it
    for its own run only. `run_tests` is omitted, because consent to run a third party's code does not extend to later
    commits.
    """
    return SettingsOverrides(
        local=CODEX.program if settings.is_demo else settings.local.program,
        model=settings.codex.model,
        effort=settings.codex.effort,
        profile=settings.codex.profile,
        local_model=settings.local.model,
        local_effort=settings.local.effort,
        **{name: getattr(settings, name) for name in _LIMIT_NAMES},
    )
