"""Collects the repository's instruction files for the local agent, by the rules that Claude Code applies."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from markdown_it import MarkdownIt

from codex_review.text import replace_control_characters
from codex_review.workspace.rule_patterns import matches_any_path, split_front_matter

MAX_BYTES = 32 * 1024
MAX_IMPORT_DEPTH = 4
_TRUNCATION_NOTICE = "\n\n[The instruction files are cut here, at 32 KiB.]"
_RULES_DIRECTORY = "/.claude/rules/"
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s\\])+)")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_NON_TEXT_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf", ".zip", ".gz")


def collect_instructions(
    paths: Collection[str], read_text: Callable[[str], str], working_directory: str, scope_paths: Collection[str]
) -> str:
    """Return the instructions for `working_directory` and `scope_paths`, in at most MAX_BYTES.

    All paths are relative to the root. `read_text` returns "" for a file that is absent or not permitted.
    REVIEW.md is first and the deepest directories are last, so truncation removes the most specific files.
    """
    known_paths = set(paths)
    startup_prefixes = _get_directory_prefixes([posixpath.normpath(f"{working_directory}/file")])
    rule_paths = defaultdict(list)
    for path in sorted(path for path in known_paths if path.endswith(".md") and _RULES_DIRECTORY in f"/{path}"):
        rule_paths[path[: f"/{path}".index(_RULES_DIRECTORY)]].append(path)

    collector = _InstructionCollector(read_text)
    for prefix in startup_prefixes:
        collector.add_plain_file(f"{prefix}REVIEW.md")
    for prefix in dict.fromkeys([*startup_prefixes, *_get_directory_prefixes(scope_paths)]):
        if collector.byte_count > MAX_BYTES:
            break
        # Checking `known_paths` avoids five reads for each of thousands of directories.
        names = [
            name
            for name in ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
            if prefix in startup_prefixes or prefix + name in known_paths
        ]
        has_override = False
        for name in names:
            if not name.startswith("AGENTS"):
                collector.add_claude_file(prefix + name)
            elif not has_override:
                has_override = collector.add_plain_file(prefix + name)
        if prefix in rule_paths:
            relative_paths = [path[len(prefix) :].lower() for path in scope_paths if path.startswith(prefix)]
            for path in rule_paths[prefix]:
                collector.add_claude_file(path, rule_target_paths=relative_paths)

    content = replace_control_characters("\n\n".join(collector.sections.values())).encode()
    if len(content) <= MAX_BYTES:
        return content.decode()
    return content[: MAX_BYTES - len(_TRUNCATION_NOTICE)].decode(errors="ignore") + _TRUNCATION_NOTICE


class _InstructionCollector:
    def __init__(self, read_text: Callable[[str], str]) -> None:
        self._read_text = read_text
        self._import_depths: dict[str, int] = {}
        self._parser = MarkdownIt("commonmark")
        self.sections: dict[str, str] = {}
        self.byte_count = 0

    def add_plain_file(self, path: str) -> bool:
        """Add the file at `path` without its imports. Return whether it has content."""
        text = self._read_normalized(path)
        self._add_section(path, text, text)
        return bool(text)

    def add_claude_file(self, path: str, depth: int = 0, rule_target_paths: list[str] | None = None) -> None:
        """Add the file at `path` and its imports. A rule's `paths:` must match one of `rule_target_paths`."""
        if depth >= self._import_depths.get(path, MAX_IMPORT_DEPTH + 1) or self.byte_count > MAX_BYTES:
            return
        text = self._read_normalized(path)
        patterns, body = split_front_matter(text)
        body, import_targets = self._parse_markdown(body)
        if rule_target_paths is None or not patterns or matches_any_path(patterns, rule_target_paths):
            self._import_depths[path] = depth
            # The patterns tell the agent which of the files in scope a rule is for.
            is_conditional = patterns and rule_target_paths is not None
            self._add_section(f"{path} (for {', '.join(patterns)})" if is_conditional else path, text, body)
        # Claude Code loads the imports of a rule even if its patterns do not match.
        for target in import_targets:
            for import_path in _resolve_import(path, target):
                self.add_claude_file(import_path, depth + 1)

    def _read_normalized(self, path: str) -> str:
        text = self._read_text(path)
        return "" if "\0" in text else text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()

    def _add_section(self, title: str, text: str, body: str) -> None:
        # Keyed by content, because CLAUDE.md is often a symlink to AGENTS.md.
        if body and text not in self.sections:
            self.sections[text] = f"# {title}\n\n{body}"
            self.byte_count += len(replace_control_characters(self.sections[text]).encode())

    def _parse_markdown(self, text: str) -> tuple[str, list[str]]:
        """Return `text` without block-level HTML comments, and the `@` import targets outside code and HTML."""
        if "@" not in text and "<!--" not in text:
            return text, []
        lines = [f"{line}\n" for line in text.split("\n")]
        import_targets = []
        for token in self._parser.parse(text[: MAX_BYTES * 4]):
            if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
                start, end = token.map
                lines[start:end] = [_HTML_COMMENT.sub("", "".join(lines[start:end])), *[""] * (end - start - 1)]
            for child in token.children or ():
                if child.type == "text":
                    import_targets += _IMPORT.findall(child.content)
        return "".join(lines).strip(), import_targets


def _resolve_import(importing_path: str, target: str) -> Iterator[str]:
    """Yield the root-relative path of `target`, with and without trailing punctuation, unless it is outside."""
    target = target.partition("#")[0].replace("\\ ", " ")
    for spelling in dict.fromkeys([target, target.rstrip(".,;:!?)")]):
        if spelling and not spelling.startswith(("~", "/")) and not spelling.lower().endswith(_NON_TEXT_EXTENSIONS):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(importing_path), spelling))
            if not {".", "..", ".git"} & set(path.lower().split("/")):
                yield path


def _get_directory_prefixes(paths: Iterable[str]) -> list[str]:
    """Return each ancestor directory of `paths` with a trailing slash, the shallowest first. The root is ""."""
    prefixes = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) and f"{path}/" not in prefixes:
            prefixes.add(f"{path}/")
    return sorted(prefixes, key=lambda prefix: (prefix.count("/"), prefix))
