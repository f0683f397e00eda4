"""Taking over a review from `show`, in a real terminal, on the real agent CLIs with a scripted model."""

import shutil

from codex_review.storage.review_store import lock_review
from support.model_server import Error
from support.reviewers import create_agreeing_reviewers, get_prompt_round


def run_failing_review(cli, server):
    reviewers = create_agreeing_reviewers()
    server.script = lambda request: Error(400, "No.") if get_prompt_round(request.prompt) == 3 else reviewers(request)
    cli.run_command()
    server.script = reviewers


def test_takeover_of_finished_review_calls_no_model_and_sets_exit_code(cli, server, tmux):
    cli.run_command(exit_code=1)
    request_count = len(server.requests)
    tmux.start_session("codex-review show", cli.repo.path)
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    with lock_review(next(cli.reviews_directory.iterdir())):
        tmux.wait_until(lambda: "take over" not in tmux.capture_pane())
        tmux.send_keys("w")
        tmux.wait_for_text("nother process")
    tmux.wait_for_text("take over")
    tmux.send_keys("w")
    tmux.wait_for_text("This process now runs the review.")
    tmux.send_keys("q")
    tmux.wait_for_text("Report:", "ended with 1")
    assert len(server.requests) == request_count


def test_dismissal_proceeds_after_takeover_and_second_view_follows(cli, tmux):
    cli.run_command(exit_code=1)
    tmux.start_session("codex-review show", cli.repo.path)
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    tmux("new-window", "-c", cli.repo.path, "codex-review show")
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    tmux.send_keys("D", "only by design", "C-s")
    tmux.wait_for_text("Take over the review and continue?")
    tmux.send_keys("y")
    tmux.wait_for_text("dismissed")
    tmux("previous-window")
    tmux.wait_for_text("READ-ONLY", "C1 dismissed")


def test_ruling_dialog_opens_on_same_selection_after_takeover(cli, tmux):
    cli.run_command(exit_code=1)
    tmux.start_session("codex-review show", cli.repo.path)
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    tmux.send_keys("j", "d")
    tmux.wait_for_text("Take over the review and continue?")
    tmux.send_keys("y")
    tmux.wait_for_text("Your ruling", "Why C2.")


def test_unfinished_review_continues_only_after_both_confirmations(cli, server, tmux):
    run_failing_review(cli, server)
    request_count = len(server.requests)
    (cli.repo.path / "app.py").write_text("changed = True\n")
    tmux.start_session("codex-review show", cli.repo.path)
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    for answer, expected_text in (("n", "The view stays read-only."), ("y", "Finished")):
        assert len(server.requests) == request_count
        tmux.send_keys("w")
        tmux.wait_for_text("This review is unfinished.")
        tmux.send_keys("y")
        tmux.wait_for_text("Resume anyway?")
        tmux.send_keys(answer)
        tmux.wait_for_text(expected_text)


def test_takeover_without_project_keeps_view_and_text(cli, tmux):
    review_id = cli.run_json_command()["id"]
    shutil.rmtree(cli.repo.path)
    tmux.start_session(f"codex-review show {review_id}")
    tmux.wait_for_text("READ-ONLY", "Problem C1")
    tmux.send_keys("n", "Is it reachable", "C-s")
    tmux.wait_for_text("Take over the review and continue?")
    tmux.send_keys("y")
    tmux.wait_for_text("The view stays read-only.")
    tmux.send_keys("n")
    tmux.wait_for_text("Ask about C1", "Is it reachable")
    tmux.send_keys("C-c")
    tmux.wait_for_text("ended with 0")
