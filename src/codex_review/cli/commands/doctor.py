"""The `doctor` command: checks the prerequisites of a review without calling a model."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from codex_review.agents.orphan_processes import compute_process_tag
from codex_review.agents.protocol import AgentAccess, AgentConfig, HealthCheck
from codex_review.agents.registry import BACKENDS, CLAUDE, CODEX, create_agent
from codex_review.cli.config import create_overrides, get_config_path, read_config
from codex_review.cli.console import write_stdout
from codex_review.debate.reply import build_reply_schema
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.engine.settings_resolution import resolve_settings
from codex_review.errors import InvalidInputError, ReviewError
from codex_review.forges import FORGE_TERMS
from codex_review.git.command import Git
from codex_review.git.forge_cli import ForgeCli, ForgeError
from codex_review.reproduction.sandbox import CommandSandbox
from codex_review.reproduction.self_test import run_self_test
from codex_review.storage import review_store
from codex_review.text import replace_control_characters


class CheckStatus(StrEnum):
    PASSED = "✓"
    FAILED = "✗"
    INCONCLUSIVE = "?"
    INFO = "·"


@dataclass(frozen=True)
class CheckResult:
    status: CheckStatus
    name: str
    detail: str


def check_installation(arguments: Namespace) -> int:
    statuses = set()
    for result in _run_checks(arguments):
        write_stdout(_format_result(result))
        statuses.add(result.status)
    if CheckStatus.FAILED in statuses:
        write_stdout("\nFix the failed checks before running a review.\n")
        return ReviewError.exit_code
    if CheckStatus.INCONCLUSIVE in statuses:
        write_stdout("\nNo check failed, but the checks marked ? were inconclusive.\n")
    else:
        write_stdout("\nReady to review.\n")
    return 0


def _format_result(result: CheckResult) -> str:
    prefix = f"{result.status} {result.name:<20} "
    return replace_control_characters(prefix + result.detail.replace("\n", "\n" + " " * len(prefix))) + "\n"


def _run_checks(arguments: Namespace) -> Iterator[CheckResult]:
    yield _run_check("git", _check_git)
    yield _run_check("storage", _check_storage)

    try:
        config = read_config()
    except InvalidInputError as error:
        config = {}
        yield CheckResult(CheckStatus.FAILED, "config", str(error))
    else:
        path = get_config_path()
        yield CheckResult(CheckStatus.PASSED, "config", str(path) if path.exists() else f"{path} (not created)")
    try:
        settings, warnings = resolve_settings(create_overrides(vars(arguments)), create_overrides(config))
    except InvalidInputError as error:
        yield CheckResult(CheckStatus.FAILED, "config", str(error))
        return
    for warning in warnings:
        yield CheckResult(CheckStatus.INFO, "config", warning)

    is_local_codex = settings.local.program == CODEX.program
    with ThreadPoolExecutor() as executor:
        for results in executor.map(_check_agent, [settings.codex, *([] if is_local_codex else [settings.local])]):
            yield from results
    if is_local_codex:
        yield CheckResult(CheckStatus.INFO, "local agent", _describe_alternatives())

    yield _check_test_sandbox(settings)

    for forge, terms in FORGE_TERMS.items():
        try:
            yield CheckResult(CheckStatus.PASSED, terms.program, ForgeCli(forge, Path()).find_executable())
        except ForgeError:
            detail = f"not installed; required only for {terms.request_flag} and to publish to {terms.title}"
            yield CheckResult(CheckStatus.INFO, terms.program, detail)


def _describe_alternatives() -> str:
    """Name the installed alternatives to a second Codex conversation. None of them is started."""
    lines = [
        f"{backend.display_name} is installed: select it with --local {backend.program}"
        for backend in BACKENDS.values()
        if backend != CODEX and backend.find_executable()
    ]
    alternative = "another agent" if lines else CLAUDE.display_name
    return "\n".join([f"a second Codex conversation; {alternative} would give a more independent opinion", *lines])


def _run_check(name: str, check: Callable[[], str]) -> CheckResult:
    """`check` returns the detail text on success, and raises ReviewError on failure."""
    try:
        return CheckResult(CheckStatus.PASSED, name, check())
    except ReviewError as error:
        return CheckResult(CheckStatus.FAILED, name, str(error))


def _check_git() -> str:
    if version := Git(Path("/")).try_get_output("--version"):
        return version.removeprefix("git version ")
    raise ReviewError("`git --version` failed.\nInstall git and add it to PATH.")


def _check_storage() -> str:
    reviews_directory = review_store.get_reviews_directory()
    review_store.remove_review(review_store.create_review_directory(reviews_directory))
    return str(reviews_directory)


def _check_test_sandbox(settings: Settings) -> CheckResult:
    """The result is never FAILED, because a review continues without tests."""
    try:
        review_directory = review_store.create_review_directory(review_store.get_reviews_directory())
        try:
            cause = run_self_test(CommandSandbox(review_directory, user_directories=()))
        finally:
            review_store.remove_review(review_directory)
    except ReviewError as error:
        cause = str(error)
    if cause:
        return CheckResult(CheckStatus.INFO, "test sandbox", f"reviews will run no tests\n{cause}")
    detail = "tests can run, without network access or access to your files"
    suffix = "" if settings.run_tests else "; enable them with --run-tests"
    return CheckResult(CheckStatus.PASSED, "test sandbox", detail + suffix)


def _check_agent(settings: AgentSettings) -> list[CheckResult]:
    with tempfile.TemporaryDirectory(prefix="codex-review-") as directory_name:
        temporary_directory = Path(directory_name).resolve()
        project_root = temporary_directory / "project"
        project_root.mkdir()
        config = AgentConfig(
            settings,
            AgentAccess(project_root, project_root),
            build_reply_schema(),
            temporary_directory / "scratch",
            review_store.get_reviews_directory(),
            compute_process_tag(temporary_directory),
        )
        return [_convert_health_check(check) for check in create_agent(config).run_health_checks()]


def _convert_health_check(check: HealthCheck) -> CheckResult:
    if check.failure:
        return CheckResult(CheckStatus.FAILED, check.name, f"{check.failure.cause}\n{check.failure.remedy}".rstrip())
    return CheckResult(
        CheckStatus.PASSED if check.is_conclusive else CheckStatus.INCONCLUSIVE, check.name, check.detail
    )
