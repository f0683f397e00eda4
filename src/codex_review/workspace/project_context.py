"""Generates a short project description from the package manifest and the file extensions."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from codex_review.redaction import sanitize_text
from codex_review.text import collapse_whitespace

_MANIFEST_PARSERS: dict[str, Callable[[str], Any]] = {
    "pyproject.toml": lambda text: (data := tomllib.loads(text)).get("project") or data["tool"]["poetry"],
    "package.json": json.loads,
    "Cargo.toml": lambda text: (data := tomllib.loads(text))["package"] | {"dependencies": data.get("dependencies")},
    "composer.json": lambda text: (data := json.loads(text)) | {"dependencies": data.get("require")},
    "go.mod": lambda text: {"name": re.findall(r"^module\s+(\S+)", text, re.MULTILINE)[0]},
}
_EXTENSIONS_BY_LANGUAGE = {
    "Python": "py",
    "TypeScript": "ts tsx",
    "JavaScript": "js jsx mjs cjs",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt",
    "Swift": "swift",
    "C": "c",
    "C++": "cc cpp cxx hpp",
    "C#": "cs",
    "Ruby": "rb",
    "PHP": "php",
    "Scala": "scala",
    "Elixir": "ex exs",
    "Dart": "dart",
    "Shell": "sh bash",
    "SQL": "sql",
    "Terraform": "tf",
    "Vue": "vue",
}
_LANGUAGE_BY_EXTENSION = {
    extension: language for language, extensions in _EXTENSIONS_BY_LANGUAGE.items() for extension in extensions.split()
}


def describe_project(directory_name: str, read_text: Callable[[str], str], paths: Iterable[str]) -> str:
    manifest = _load_package_manifest(read_text)
    name = _sanitize_field(manifest.get("name"), 80) or _sanitize_field(directory_name, 80)
    description = _sanitize_field(manifest.get("description"), 240)
    sentences = [f"{name}: {description.rstrip('.')}." if description else f"The project is called {name}."]
    file_counts = Counter(_LANGUAGE_BY_EXTENSION.get(path.rpartition(".")[2]) for path in paths)
    del file_counts[None]
    clauses = []
    if file_counts:
        clauses.append(f"is written in {', '.join(str(language) for language, _ in file_counts.most_common(3))}")
    if isinstance(dependencies := manifest.get("dependencies"), list | dict) and dependencies:
        requirements = (_sanitize_field(dependency, 40) for dependency in list(dependencies)[:6])
        clauses.append("uses " + ", ".join(re.split(r"[^\w@/.-]", requirement)[0] for requirement in requirements))
    if clauses:
        sentences.append(f"It {' and '.join(clauses)}.")
    return " ".join(sentences)


def _load_package_manifest(read_text: Callable[[str], str]) -> dict[str, Any]:
    """Return the first valid manifest in _MANIFEST_PARSERS, or an empty dict."""
    for file_name, parse_manifest in _MANIFEST_PARSERS.items():
        try:
            if isinstance(manifest := parse_manifest(read_text(file_name)), dict):
                return manifest
        except ValueError, LookupError, TypeError, RecursionError:
            continue
    return {}


def _sanitize_field(value: object, max_length: int) -> str:
    """Return `value` as one sanitized line of at most `max_length` characters, or "" if it is not a string."""
    if not isinstance(value, str):
        return ""
    return collapse_whitespace(sanitize_text(value[: max_length * 20]))[:max_length]
