"""The installed command's scripted demo in a real terminal."""

import shlex
import signal
from pathlib import Path

import pytest

from support.environment import list_processes


@pytest.fixture(autouse=True)
def disable_sandbox(environment):
    """The demo then uses its recorded results, so no wait depends on the duration of the sandbox runs."""
    failing_program = environment.write_file("failing-codex", "#!/bin/sh\nexit 1\n")
    failing_program.chmod(0o755)
    environment.install_program("codex", failing_program)


def test_ruling_from_demo_deadlock_appears_in_report_copied_to_tmux_buffer(tmux):
    tmux.start_session("codex-review demo --speed 100")
    tmux.wait_for_text("Deadlock after 10 rounds", "with _lock:")
    tmux.wait_until(lambda: tmux("display", "-p", "#{window_bell_flag}").strip() == "1")
    tmux("resize-window", "-x", "80", "-y", "24")
    tmux.wait_until(lambda: tmux("capture-pane", "-p").startswith("╭─ Deadlock"))
    tmux.wait_for_text("scripted agents · Tab next pane")
    tmux.send_keys("W")
    tmux.wait_for_text("Your ruling on C4")
    tmux.send_keys("Bursts are real.", "C-s")
    tmux.wait_for_text("✓ ruled: upheld as major")
    tmux.send_keys("F")
    tmux.wait_for_text("TO FIX")
    tmux.send_keys("r")
    tmux.wait_for_text("Consensus: 5 agreed")
    tmux.send_keys("c")
    tmux.wait_for_text("Copied to the tmux buffer")
    assert "Bursts are real." in tmux("show-buffer")
    assert "fix verified, recorded" in tmux("show-buffer")
    assert tmux("show-buffer").startswith("## Codex Review")
    tmux.send_keys("q")
    tmux.wait_for_text("3 Matrix")
    tmux.send_keys("q")
    tmux.wait_for_text("ended with")
    assert "Traceback" not in tmux("capture-pane", "-p")


def test_editor_receives_terminal_input_and_app_resumes_afterwards(tmux, environment):
    editor = environment.write_file(
        "editor", '#!/bin/sh\necho "editing $1 $(basename "$2")"; read answer; echo "$answer" > "$HOME/typed"\n'
    )
    editor.chmod(0o755)
    # Key presses must reach the app even if stdin is a pipe, as it is when a plan is read from stdin.
    tmux.start_session(f"true | EDITOR={shlex.quote(str(editor))} codex-review demo --speed 100")
    tmux.wait_for_text("Deadlock after 10 rounds")
    tmux.send_keys("q")
    tmux.wait_for_text("C4 · shop/refunds.py:16")
    tmux.send_keys("e")
    tmux.wait_for_text("editing +16 refunds.py")
    tmux.send_keys("hello", "Enter")
    tmux.wait_for_text("▲ DEADLOCK")
    assert (environment.home / "typed").read_text() == "hello\n"
    tmux.send_keys("o")
    tmux.wait_for_text("Side with Codex")


@pytest.mark.parametrize("termination", ["kill-pane", "SIGTERM"])
def test_termination_during_turn_leaves_no_process_or_temporary_directory(tmux, environment, termination):
    tmux.start_session("codex-review demo --speed 0.25")
    tmux.wait_for_text("SCRIPTED DEMO", "Both review blind")
    app_process = tmux.processes[0]
    temporary_directory = Path(environment.env["TMPDIR"])
    assert list(temporary_directory.glob("codex-review-demo-*"))
    if termination == "kill-pane":
        tmux("kill-pane")
    else:
        app_process.send_signal(signal.SIGTERM)
        tmux.wait_for_text("ended with 130")
    tmux.wait_until(lambda: not any("demo" in command_line for command_line in list_processes(environment)))
    assert not list(temporary_directory.glob("codex-review-demo-*"))


def test_text_sent_together_with_opening_key_reaches_input_and_survives_escape(tmux):
    tmux.start_session("codex-review demo --speed 100")
    tmux.wait_for_text("Deadlock after 10 rounds")
    tmux.send_keys("-l", "WQuite rare.")
    tmux.wait_for_text("Your ruling on C4", "Quite rare.")
    tmux.send_keys("Escape")
    tmux.wait_until(lambda: "Your ruling on C4" not in tmux("capture-pane", "-p"))
    tmux.send_keys("W")
    tmux.wait_for_text("Quite rare.")
    tmux.send_keys("Escape")
    tmux.wait_until(lambda: "Your ruling on C4" not in tmux("capture-pane", "-p"))
    tmux.send_keys("q")
    tmux.wait_for_text("3 Matrix")
    tmux.send_keys("-l", "/network")
    tmux.wait_for_text("3 Matrix · 1 of 6")
    tmux.send_keys("Enter")
    tmux.wait_for_text("clear filter “network”", "n ask")  # "n ask" appears only after the filter input has closed
    tmux.send_keys("-l", "nquit and/or not")
    tmux.wait_for_text("Ask about C4", "quit and/or not")
