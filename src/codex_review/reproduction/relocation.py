"""Replaces the absolute paths that installers wrote, so that the dependencies of a copy refer to that copy."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from codex_review.filesystem import BINARY_SAMPLE_BYTES, is_binary, read_file
from codex_review.reproduction.programs import VENV_HOME_PATTERN

_ABSOLUTE_PATH = re.compile(rb"""(?:^|^#!|['"])(/[^\n\r'"\0]+)""", re.MULTILINE)
_PYTHON_SHEBANG = re.compile(rb"#!(/[^\n]*/bin/(?:python|pypy)[\w.]*)( -\w+)?\n")
_MAX_SHEBANG_BYTES = 127


def contains_install_paths(directory: str, name: str) -> bool:
    """Return whether the file `name` in `directory` belongs to an editable install or is a package manager's shim."""
    if directory.endswith("/site-packages"):
        return name.endswith((".pth", ".egg-link")) or ("editable" in name and name.endswith(".py"))
    return name == "direct_url.json" or directory.endswith("/node_modules/.bin")


def relocate_files(files: Iterable[Path], new_paths: Mapping[Path, Path]) -> None:
    """In the content or link target of each of `files`, replace the keys of `new_paths`, which are real paths.

    A changed file is unlinked and created again. Files with a symbolic link among their parents are skipped.
    """
    contents = {file: content for file in files if (content := _read_text_file(file))}
    replacements = {os.fsencode(old): os.fsencode(new) for old, new in new_paths.items()}
    # An installer records a path as the user typed it, which can pass through a symbolic link.
    for path in {parent for content in contents.values() for parent in _list_path_prefixes(content)}:
        if new_path := new_paths.get(Path(os.path.realpath(path))):
            replacements[os.fsencode(path)] = os.fsencode(new_path)
    alternatives = b"|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    pattern = re.compile(rb"""(?<![\w.}-])(?:%b)(?=[/:'"\r\n]|\Z)""" % alternatives)
    for file, content in contents.items():
        new_content = pattern.sub(lambda match: replacements[match[0]], content)
        if new_content != content:
            _replace_file(file, _wrap_shebang(new_content))


def relocate_environment(original: Path, copy: Path) -> None:
    """Link the `copy` of a virtual environment directly to its base interpreter, and write an activation script.

    The `original` can reach that interpreter through a link in a directory that stays unreadable, such as ~/.local/bin.
    """
    scripts, interpreter = copy / "bin", (original / "bin/python").resolve()
    if not scripts.is_dir() or scripts.resolve() != scripts:
        return
    if not interpreter.is_relative_to(original):
        for link in scripts.glob("py*"):
            if link.is_symlink() and (original / "bin" / link.name).resolve() == interpreter:
                _replace_file(link, os.fsencode(interpreter))
        if content := read_file(copy, "pyvenv.cfg"):
            home_line = b"home = " + os.fsencode(interpreter.parent)
            _replace_file(copy / "pyvenv.cfg", VENV_HOME_PATTERN.sub(lambda _: home_line, content))
    script = f'export VIRTUAL_ENV={shlex.quote(str(copy))}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\n'
    with suppress(FileExistsError), (scripts / "activate").open("xb") as file:
        file.write(os.fsencode(script))


def list_absolute_paths(content: bytes) -> list[Path]:
    """Return the absolute paths that start a line, a shebang or a quoted string in `content`."""
    return [Path(os.fsdecode(path)) for path in _ABSOLUTE_PATH.findall(content)]


def _list_path_prefixes(content: bytes) -> set[str]:
    prefixes = set()
    for path in map(os.fsdecode, set(_ABSOLUTE_PATH.findall(content))):
        while path.strip("/"):
            prefixes.add(path)
            path = path.rpartition("/")[0]
    return prefixes


def _read_text_file(file: Path) -> bytes | None:
    sample = read_file(file.parent, file.name, BINARY_SAMPLE_BYTES)
    if sample is None or is_binary(sample):
        return None
    return sample if len(sample) < BINARY_SAMPLE_BYTES else read_file(file.parent, file.name)


def _wrap_shebang(content: bytes) -> bytes:
    """Start the interpreter through `sh` if its path has a space or exceeds the kernel's limit."""
    match = _PYTHON_SHEBANG.match(content)
    if not match or (b" " not in match[1] and len(match[0]) <= _MAX_SHEBANG_BYTES):
        return content
    command = os.fsencode(shlex.quote(os.fsdecode(match[1]))) + (match[2] or b"")
    return b"#!/bin/sh\n'''exec' %b \"$0\" \"$@\"\n' '''\n%b" % (command, content[match.end() :])


def _replace_file(file: Path, content: bytes) -> None:
    is_link, mode = file.is_symlink(), file.lstat().st_mode
    file.unlink()
    if is_link:
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(mode)
