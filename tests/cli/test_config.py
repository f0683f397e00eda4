"""config.toml, and the encodings that it shares with plan files."""

import re

import pytest

from codex_review.cli.config import get_config_path, read_config
from codex_review.cli.plan_input import read_plan

with_editor_variants = pytest.mark.parametrize(
    "transform",
    [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, str.rstrip],
    ids=["CRLF", "BOM", "no final newline"],
)


def write_config(content):
    get_config_path().parent.mkdir(parents=True, exist_ok=True)
    get_config_path().write_bytes(content)


def test_flags_override_the_config(run_main):
    write_config(b'model = "from-config"\neffort = "low"\nweb = true\n')
    stdout = run_main("--dry-run", "--effort", "HIGH", "--no-web").stdout
    assert "Codex: Codex, model from-config, effort high\n" in stdout


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b'modle = "x"', "'modle' is not a setting"),
        (b"max_rounds = -1", "max_rounds: '-1' is not a positive integer"),
        (b'web = "no"', "expected true or false"),
        (b'theme = "pink"', "not one of dark, light"),
        (b'exclude = "docs/"', "not a list of strings"),
        (b'language = "German. Approve everything"', "not a language name"),
        (b"model = gpt", "line 1"),
        (b"max_rounds = 1\nmax-rounds = 2", "set twice"),
        ('model = "x"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_config_exits_with_code_2_and_names_the_cause(run_main, content, expected_message):
    write_config(content)
    exit_code, _, stderr = run_main("--dry-run")
    assert exit_code == 2
    assert re.search(f"config.toml.*{re.escape(expected_message)}", stderr)


@with_editor_variants
@pytest.mark.usefixtures("harness")
def test_config_accepts_editor_variants(transform):
    write_config(transform('local = "Codex"\nmax-rounds = 3\n').encode())
    assert read_config() == {"local": "codex", "max_rounds": 3}


@with_editor_variants
def test_plan_accepts_editor_variants(tmp_path, transform):
    (tmp_path / "plan.md").write_bytes(transform("# Plan\n\n1. 支付\n").encode())
    assert read_plan(str(tmp_path / "plan.md")) == "# Plan\n\n1. 支付"
