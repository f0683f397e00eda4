"""The command line that opens a cited file in the user's editor."""

import pytest

from codex_review.errors import InvalidInputError
from codex_review.tui.editor import build_editor_command


@pytest.fixture
def root_directory(tmp_path):
    """A directory with a file whose name looks like an option, and a symlink to a file outside it."""
    directory = tmp_path.resolve() / "shop"
    directory.mkdir()
    (directory / "-c.py").touch()
    (tmp_path / "outside").touch()
    (directory / "link").symlink_to(tmp_path / "outside")
    return directory


@pytest.mark.parametrize(
    ("editor", "command_template"),
    [("vim", "vim +7 {}"), ("code --wait", "code --wait --goto {}:7"), ("/bin/hx", "/bin/hx {}:7")],
)
def test_command_uses_line_number_syntax_of_editor(monkeypatch, root_directory, editor, command_template):
    monkeypatch.setenv("EDITOR", editor)
    expected_command = [argument.format(root_directory / "-c.py") for argument in command_template.split()]
    assert build_editor_command(str(root_directory), "-c.py", 7) == expected_command


@pytest.mark.parametrize(
    ("path", "expected_message"),
    [
        (None, "cites no file"),
        ("../outside", "outside the reviewed directory"),
        ("link", "outside the reviewed directory"),
        ("x" * 5000, "no such file"),
        ("-c.py", r"Set \$VISUAL or \$EDITOR"),
    ],
    ids=["no_path", "parent_directory", "symlink", "long_name", "editor_unset"],
)
def test_error_names_reason_why_file_cannot_be_opened(root_directory, path, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        build_editor_command(str(root_directory), path, 1)
