"""The commands that integrate with other programs: `skill` for coding agents and `completion` for shells."""

__lazy_modules__ = ["codex_review.cli.config"]

from argparse import Namespace
from pathlib import Path

from codex_review.agents.registry import get_backend, get_default_local_program
from codex_review.cli.completion.shells import read_script
from codex_review.cli.config import read_config
from codex_review.cli.console import write_stderr, write_stdout
from codex_review.errors import InvalidInputError

SKILL_FILE_NAME = "SKILL.md"


def install_skill(arguments: Namespace) -> int:
    content = Path(__file__).with_name(SKILL_FILE_NAME).read_bytes()
    if arguments.print:
        write_stdout(content.decode())
        return 0
    program = arguments.agent or read_config().get("local") or get_default_local_program()
    skill_path = get_backend(program).get_skills_directory() / "codex-review" / SKILL_FILE_NAME
    try:
        if skill_path.exists() and skill_path.read_bytes() != content and not arguments.force:
            raise InvalidInputError(
                f"{skill_path} differs from this release's version and may contain your edits. --force overwrites it."
            )
        skill_path.parent.mkdir(parents=True, exist_ok=True)
        skill_path.write_bytes(content)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {skill_path}: {error.strerror}.") from None
    write_stderr(f"Installed {skill_path}. To use it, ask your agent for a second opinion.")
    return 0


def print_completion_script(arguments: Namespace) -> int:
    write_stdout(read_script(arguments.shell))
    return 0
