"""Completion in the real shells: fish through `complete -C`, bash and zsh in tmux."""

import json
import shutil

import pytest

from support.review_harness import create_changed_repo
from support.tmux import TMUX_EXECUTABLE, Tmux

REVIEW_IDS = ["bb000001", "cc000002", "aa000003"]
"""Newest first, which is not the alphabetical order in either direction."""
HOSTILE_REF = "x$(touch${IFS}executed)`id`;'\"!a"
HOSTILE_LABEL = "$(touch executed) %F{red} a:b\\c\x1b[2J\n\tend"
DISPLAYED_LABEL = "$(touch executed) %F{red} a:b\\c\ufffd[2J end"
STARTUP_SCRIPTS = {
    "bash": 'PS1="ready> "; bind "set show-all-if-ambiguous on"; eval "$(codex-review completion bash)"',
    "zsh": 'PS1="ready> "; autoload compinit; compinit -D -u; eval "$(codex-review completion zsh)"',
}
UNIQUE_COMPLETIONS = {
    "rec": "recheck",
    "--sta": "--staged",
    "report --format sa": "report --format sarif",
    "show bb": "show bb000001",
    "--base rel": "--base release/1.0",
    "--base=rel": "--base=release/1.0",
    "review --commit main..v1": "review --commit main..v1.0",
    "ap": "app.py",
    "--staged app.py two": "--staged app.py two words.md",
    "plan two": "plan two words.md",
    "replay two": "replay two words.md",
    "--expose ap": "--expose app.py",
    "report --output=ap": "report --output=app.py",
    "--base x": f"--base {HOSTILE_REF}",
}


@pytest.fixture(name="repo")
def create_repo(environment):
    repo = create_changed_repo(environment.home / "shop")
    repo.write({"two words.md": "", "docs/index.md": ""})
    for ref in ("heads/release/1.0", "tags/v1.0", "remotes/origin/main", f"heads/{HOSTILE_REF}"):
        repo.git("update-ref", f"refs/{ref}", "HEAD")
    roots = dict.fromkeys(REVIEW_IDS, repo.path) | {"dd000004": environment.home / "other"}
    for index, (review_id, root) in enumerate(roots.items()):
        summary = {"root": str(root), "started": 1e9 - index, "scope": HOSTILE_LABEL}
        environment.write_file(f".local/state/codex-review/reviews/{review_id}/summary.json", json.dumps(summary))
    environment.write_file(".local/state/codex-review/reviews/ee000005/summary.json", "{")
    return repo


def install_shell(environment, shell):
    if not (executable := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    environment.install_program(shell, executable)


@pytest.fixture(name="terminal", params=STARTUP_SCRIPTS)
def open_terminal(request, environment, repo, tmp_path_factory):
    """An interactive shell in `repo`, in which `codex-review` completes."""
    shell = request.param
    install_shell(environment, shell)
    if not TMUX_EXECUTABLE:
        pytest.skip("tmux is not installed")
    environment.write_file(f".{shell}rc", STARTUP_SCRIPTS[shell])
    terminal = Tmux(tmp_path_factory.mktemp("tmux") / "socket", environment)
    terminal.shell = shell
    terminal.start_session("zsh --no-globalrcs" if shell == "zsh" else shell, cwd=repo.path)
    try:
        terminal.wait_for_text("ready>")
        yield terminal
    finally:
        terminal("kill-server")


def complete_in_fish(environment, cwd, *lines):
    """Return the output lines of `complete -C` for each of `lines`."""
    install_shell(environment, "fish")
    script = 'codex-review completion fish | source; for line in $argv; complete -C "codex-review $line"; echo ===; end'
    process = environment.run_command("fish", "--no-config", "-c", script, "--", *lines, cwd=cwd)
    assert process.stderr == ""
    return [output.splitlines() for output in process.stdout.split("===\n")[:-1]]


def list_values(lines):
    return [line.partition("\t")[0] for line in lines]


def test_tab_inserts_the_only_candidate_as_one_argument(terminal, repo):
    quoted_completions = {"--base 'x": f"--base {HOSTILE_REF}", '--base "x': f"--base {HOSTILE_REF}"}
    for index, (line, expected) in enumerate((UNIQUE_COMPLETIONS | quoted_completions).items()):
        terminal.send_keys("C-l", f"codex-review {line}", "Tab", "C-a", f"printf '%s ' {index}: ", "Enter")
        terminal.wait_for_text(f"\n{index}: codex-review {expected} ")
    assert not (repo.path / "executed").exists()


def test_tab_lists_review_ids_newest_first(terminal):
    terminal.send_keys("codex-review show ", "Tab")
    terminal.wait_for_text(*REVIEW_IDS)
    assert sorted(REVIEW_IDS, key=terminal.capture_pane().index) == REVIEW_IDS
    if terminal.shell == "zsh":
        assert DISPLAYED_LABEL in terminal.capture_pane()


def test_first_word_lists_commands_and_paths(terminal):
    terminal.send_keys("codex-review doc", "Tab")
    terminal.wait_for_text("doctor", "docs/")


def test_fish_offers_the_only_candidate(environment, repo):
    outputs = complete_in_fish(environment, repo.path, *UNIQUE_COMPLETIONS)
    for (line, expected), output in zip(UNIQUE_COMPLETIONS.items(), outputs, strict=True):
        assert list_values(output) == [expected[line.rfind(" ") + 1 :]]
    assert not (repo.path / "executed").exists()


def test_fish_describes_review_ids_newest_first(environment, repo):
    [output] = complete_in_fish(environment, repo.path / "docs", "show ")
    assert output == [f"{review_id}\t2001-09-09 01:46 {DISPLAYED_LABEL}" for review_id in REVIEW_IDS]


def test_fish_prints_no_error_outside_a_repository(environment, repo):
    assert complete_in_fish(environment, environment.home, "show ", "--base ") == [[], []]


@pytest.fixture
def list_candidates(environment, repo, run_main, monkeypatch):
    environment.apply_environment(monkeypatch)
    monkeypatch.chdir(repo.path)
    return lambda line: list_values(run_main("__complete", "fish", *line.split(" ")).stdout.splitlines()[1:])


def test_every_command_with_an_id_completes_it(list_candidates):
    for command in ("resume", "implement", "patch", "recheck", "show", "replay", "report", "publish", "rm"):
        assert list_candidates(f"{command} ") == REVIEW_IDS


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("resume --rule C1=local --headless ", REVIEW_IDS),
        ("rm bb000001 ", REVIEW_IDS[1:]),
        ("show bb000001 ", []),
        ("resume --note ", []),
        ("dismissals --remove ", []),
        ("--commit main...o", ["main...origin/main"]),
    ],
)
def test_candidates_depend_on_the_previous_words(list_candidates, line, expected):
    assert list_candidates(line) == expected


def test_completing_writes_nothing(list_candidates, environment):
    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in environment.home.rglob("*")}

    expected = get_modification_times()
    list_candidates("show ")
    list_candidates("--base ")
    assert get_modification_times() == expected
