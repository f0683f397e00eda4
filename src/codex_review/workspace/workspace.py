"""The content under review, as the rest of the program uses it."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from codex_review.debate.reading_plan import ReadingPlan
from codex_review.debate.scope import Scope
from codex_review.filesystem import decode_text, get_hard_link_id, get_relative_path, remove_in_background
from codex_review.git.command import GitError
from codex_review.git.object_store import ObjectStore
from codex_review.text import format_truncated_list, replace_control_characters
from codex_review.workspace.builder import REPORT_REASON, PreparedContent, prepare_content
from codex_review.workspace.citation_checker import CitationChecker
from codex_review.workspace.comparison import Comparison, compare_reviews
from codex_review.workspace.dependencies import find_dependency_directories, find_generated_files
from codex_review.workspace.input_files import FileDiff, InputFiles
from codex_review.workspace.instruction_files import collect_instructions
from codex_review.workspace.manifest import MANIFEST_FORMAT, load_manifest, save_manifest
from codex_review.workspace.pages.listing import format_diff_listing
from codex_review.workspace.pages.page_set import PageSet
from codex_review.workspace.project_context import describe_project
from codex_review.workspace.recheck import load_previous_manifest, select_recheck_scope
from codex_review.workspace.reviewed_content import ReviewedContent, TreeReader
from codex_review.workspace.scan import WorktreeScan, scan_worktree
from codex_review.workspace.scope_request import ScopeRequest, resolve_exposed_paths, resolve_root, resolve_scope_paths
from codex_review.workspace.secret_names import is_secret
from codex_review.workspace.selection import list_selections
from codex_review.workspace.snapshot import (
    copy_exposed_files,
    filter_snapshot_entries,
    get_exposed_destination,
    hash_exposed_files,
    list_snapshot_entries,
    write_snapshot,
)
from codex_review.workspace.web_search_hints import find_search_reason_in_diff, find_search_reason_in_text

VIEW_DIRECTORY_NAME = "view"
"""A copy of the snapshot, for an agent CLI that follows some of its symbolic links outside it."""
RUNS_DIRECTORY_NAME = "runs"
"""The subdirectory of a review that contains the copies of the snapshot in which tests run."""

_REVERTED_NOTE = "now equal to the base; this is its change since the earlier review"
_PARTIAL_CLONE_MESSAGE = (
    "This partial clone lacks content that the review needs, and a review downloads nothing into your repository. "
    "Run `git fetch --refetch --no-filter` first."
)


class Workspace:
    """All paths are real and absolute. The snapshot exists between `build_snapshot` and `remove_snapshot`."""

    def __init__(
        self, prepared: PreparedContent, scan: WorktreeScan, review_directory: Path, scope_paths: Collection[str] = ()
    ) -> None:
        manifest = prepared.manifest
        self._page_content = prepared.page_content
        self.scope_paths = sorted(map(replace_control_characters, scope_paths))
        """The root-relative PATH arguments of a new review."""
        self._manifest, self._scan = manifest, scan
        self.scope, self.notices = prepared.scope, prepared.notices
        self.reading_plan = prepared.reading_plan
        """None if the review has no pages, and after `open_stored`, since the journal has it."""
        self.input_files = InputFiles(review_directory)
        self.pages = PageSet(review_directory)
        self.snapshot_directory = review_directory / "checkout"
        self._entries = prepared.entries
        self._tree = TreeReader(scan, filter_snapshot_entries(prepared.entries, manifest, scan))
        has_working_directory = any(path.startswith(f"{manifest.working_directory}/") for path in self._tree.entries)
        self.working_directory = self.snapshot_directory / (manifest.working_directory if has_working_directory else "")
        dependencies = find_dependency_directories(scan.root, scan.status)
        self.dependency_paths = dependencies
        """The real path of each dependency directory, by its root-relative path."""
        self.dependency_directories = tuple(dict.fromkeys(dependencies.values()))
        self.content = ReviewedContent(
            manifest, scan, self._tree, self.input_files, self.snapshot_directory, dependencies
        )
        self.citations = CitationChecker(self.content, (self.snapshot_directory, scan.root), manifest.working_directory)
        shutil.rmtree(scan.store.path / "lfs", ignore_errors=True)

    @classmethod
    def create_for_review(cls, request: ScopeRequest, review_directory: Path) -> Workspace:
        review_directory, root = review_directory.resolve(), resolve_root(request)
        paths = resolve_scope_paths(request, root)
        scan = scan_worktree(root, review_directory, resolve_exposed_paths(request), exclude=request.exclude)
        working_directory = get_relative_path(request.cwd.resolve(), root) or "."
        with _explain_partial_clone(scan):
            prepared = prepare_content(list_selections(request, paths, scan), scan, review_directory, working_directory)
        return cls(prepared, scan, review_directory, paths)

    @classmethod
    def create_for_recheck(
        cls,
        scope: Scope,
        earlier_directory: Path,
        root: Path,
        review_directory: Path,
        exclude: Sequence[str] = (),
        cited_paths: Collection[str] = (),
    ) -> Workspace:
        """Select the work of the review in `earlier_directory`, of `scope`, as it is in the working tree at `root`."""
        review_directory, earlier = review_directory.resolve(), load_previous_manifest(scope, earlier_directory)
        scan = scan_worktree(root, review_directory, earlier.exposed_paths, earlier.hidden_paths, exclude)
        scan.store.copy_objects_from(ObjectStore(earlier_directory))
        selections = [select_recheck_scope(scope, earlier, cited_paths, scan)]
        prepared = prepare_content(selections, scan, review_directory, earlier.working_directory, allow_empty=True)
        return cls(prepared, scan, review_directory)

    @classmethod
    def open_stored(cls, scope: Scope, review_directory: Path) -> Workspace:
        review_directory = review_directory.resolve()
        manifest = load_manifest(review_directory)
        scan = scan_worktree(Path(manifest.root), review_directory, manifest.exposed_paths, manifest.hidden_paths)
        entries = list_snapshot_entries(scan, manifest.reviewed_commit)
        scan.hidden_files.add_tree_secrets(scan.store, entries)
        scan.hidden_files.add_encrypted_files(scan.git, manifest.files, entries)
        scan.hidden_files.add_ignored_files(scan.status, entries.keys() - manifest.named_files)
        newly_hidden_files = sorted(scan.hidden_files.paths.intersection(manifest.files))
        if manifest.format_version < MANIFEST_FORMAT or newly_hidden_files:
            InputFiles(review_directory).redact_stored_files(manifest.files, scan.hidden_files.paths)
            PageSet(review_directory).remove_files(scan.hidden_files.paths)
            save_manifest(replace(manifest, format_version=MANIFEST_FORMAT), scan.store)
        notice = replace_control_characters(
            f"Hidden from both agents since the review was resumed: {format_truncated_list(newly_hidden_files)}."
        )
        return cls(
            PreparedContent(scope, manifest, entries, (notice,) * bool(newly_hidden_files)), scan, review_directory
        )

    @property
    def user_directories(self) -> tuple[Path, ...]:
        """The project, its git directory and its main worktree."""
        git_directory = self._scan.git_directory
        main_worktree = git_directory.parent if git_directory and git_directory.name == ".git" else None
        return tuple(dict.fromkeys(filter(None, (self._scan.root, git_directory, main_worktree))))

    @property
    def root(self) -> Path:
        return self._scan.root

    @property
    def git_directory(self) -> Path | None:
        return self._scan.git_directory

    @property
    def exclude_patterns(self) -> list[str]:
        return list(dict.fromkeys(reversed(self._manifest.exclude_patterns)))[::-1]

    def compare_with_review(self, scope: Scope, directory: Path, cited_paths: Collection[str] = ()) -> Comparison:
        """Compare with the review of `scope` in `directory`. The result has diffs for `cited_paths` too."""
        store, previous = (
            self._scan.store.with_objects_of(ObjectStore(directory)),
            load_previous_manifest(scope, directory),
        )
        return compare_reviews(store, previous, self._manifest, cited_paths, self._scan.hidden_files)

    def has_work_of(self, scope: Scope, directory: Path) -> bool:
        """Return whether this branch has the work of the review in `directory`, and not only its name."""
        store, base = self._scan.store, self.scope.base
        if base == scope.base and not set(scope.files).isdisjoint(self.scope.files):
            return True
        if scope.head and base and scope.head != scope.base and store.is_ancestor(scope.head, base):
            return False
        commits = InputFiles(directory).list_commit_identities() & self.input_files.list_commit_identities()
        return bool(commits or self.compare_with_review(scope, directory).unchanged_files)

    def inherit_coverage(self, comparison: Comparison, read_files: Collection[str]) -> ReadingPlan:
        """Remove the pages of the unchanged files in `read_files`, and write the diff since the previous review."""
        unchanged_files = comparison.unchanged_files
        inherited_files = {path for path in unchanged_files if replace_control_characters(path) in read_files}
        removed_files = [path for path in comparison.removed_files if path not in self._scan.hidden_files]
        changed_files = {*self._manifest.files, *removed_files}.difference(unchanged_files, self.scope.excluded_files)
        self.input_files.write_incremental_diff(
            [
                FileDiff(change, comparison.hunks[path].encode(), None)
                for path, change in (comparison.differences or {}).items()
                if change.path in changed_files and comparison.hunks.get(path)
            ]
        )
        reverted_listings = [
            format_diff_listing(path, f"{_REVERTED_NOTE}\n{comparison.hunks[path]}")
            for path in removed_files
            if path in changed_files and comparison.hunks.get(path)
        ]
        page_content = replace(self._page_content, listings=[*self._page_content.listings, *reverted_listings])
        self.reading_plan = page_content.save_pages(self.pages, inherited_files).model_copy(
            update={
                "removed_files": tuple(map(replace_control_characters, removed_files)),
                "has_changed_optional_file": not changed_files.isdisjoint(page_content.optional_files),
            }
        )
        return self.reading_plan

    def list_snapshot_files(self) -> Collection[str]:
        return self._tree.entries.keys()

    def list_generated_files(self) -> list[str]:
        """Return the ignored files that the project's code cannot be imported without. Agents may not read them."""
        paths = find_generated_files(self._scan.root, self._scan.status)
        return [path for path in paths if path not in self._scan.hidden_files]

    def create_snapshot_directory(self) -> None:
        """Create the empty snapshot, so that the agents' health checks can run while `build_snapshot` fills it."""
        self.remove_snapshot()
        self.working_directory.mkdir(parents=True)
        self.pages.create_directories()

    def build_snapshot(self) -> None:
        with _explain_partial_clone(self._scan):
            write_snapshot(self._scan.store, self._tree.entries, self.snapshot_directory)
        copy_exposed_files(self._scan, self.snapshot_directory, self.input_files.exposed_directory)
        self.pages.write_copies()

    def remove_snapshot(self) -> None:
        self.pages.remove_copies()
        if self.snapshot_directory.exists() and self.input_files.exposed_directory.exists():
            shutil.rmtree(self.input_files.exposed_directory, ignore_errors=True)
        remove_in_background(self.snapshot_directory)
        remove_in_background(self.snapshot_directory.with_name(RUNS_DIRECTORY_NAME))
        remove_in_background(self.snapshot_directory.with_name(VIEW_DIRECTORY_NAME))

    def list_exposed_copies(self) -> list[Path]:
        directories = (self._scan.root, self.snapshot_directory, self.input_files.exposed_directory)
        return [get_exposed_destination(Path(path), *directories) for path in self._scan.exposed_paths]

    def replace_snapshot_paths(self, text: str) -> str:
        """Rewrite the paths in an agent's `text`, so that the user never sees those of the snapshot."""
        text = text.replace(f"{self.input_files.exposed_directory}/", "/").replace(f"{self.snapshot_directory}/", "")
        return text.replace(str(self.snapshot_directory), self.scope.root)

    def list_modified_files(self) -> list[str]:
        return list(map(replace_control_characters, self.content.list_modified_files()))

    def check_patch(self, patch: bytes) -> str:
        """Return why `git apply` would reject `patch` in the user's directory, or "". Nothing is applied."""
        try:
            self._scan.git.run_process("apply", "--check", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            return str(error)
        return ""

    def is_hidden_file(self, path: Path) -> bool:
        """Return whether `path`, in the project or outside it, is secret-like and not exposed."""
        root, hidden_files, target = self._scan.root, self._scan.hidden_files, path.resolve()
        if any(map(target.is_relative_to, self._scan.exposed_paths)):
            return False
        link_id = get_hard_link_id(target.parent, target.name)
        if link_id and any(get_hard_link_id(root, name) == link_id for name in hidden_files.paths):
            return True
        relative_path = get_relative_path(target, root)
        return relative_path in hidden_files if relative_path else is_secret(str(target))

    def collect_instructions(self) -> str:
        """Read the instruction files from the user's working tree, because a pull request could bring its own."""
        return self._read_instructions(self._worktree_reader, self._manifest.files)

    def collect_unchanged_instructions(self) -> str:
        """Return the instructions for the working directory, with the base version of each file of the change."""
        changed_paths = {*self._manifest.files, *self._manifest.old_paths, *self.scope.excluded_files}
        base_entries = self._scan.store.list_entries(self.scope.base) if self.scope.base else {}
        entries = {path: entry for path, entry in self._worktree_reader.entries.items() if path not in changed_paths}
        entries |= {path: base_entries[path] for path in changed_paths if path in base_entries}
        return self._read_instructions(TreeReader(self._scan, entries), ())

    def hash_exposed_files(self) -> dict[str, str]:
        """The files of the reviewed revision are omitted, because `describe_content` covers them."""
        return hash_exposed_files(self._scan, self._tree.entries)

    def describe_content(self) -> dict[str, object]:
        """Return the base and everything that the agents can read, as JSON data without commit IDs."""
        scope, manifest = self.scope, self._manifest
        reports = {path for path, reason in scope.excluded_files.items() if reason == REPORT_REASON}
        return {
            "base": scope.base and self._scan.store.git.get_output("rev-parse", f"{scope.base}^{{tree}}"),
            "is_diff": scope.kind not in ("paths", "plan"),
            "entries": {path: (entry.mode, entry.id) for path, entry in self._entries.items() if path not in reports},
            "omitted": sorted(self._entries.keys() - self._tree.entries.keys()),
            "files": manifest.files,
            "hidden": manifest.hidden_paths,
            "excluded": {path: reason for path, reason in scope.excluded_files.items() if path not in reports},
            "working_directory": manifest.working_directory,
            "dependencies": list(map(str, self.dependency_directories)),
            "instructions": self.collect_instructions(),
        }

    @cached_property
    def _worktree_reader(self) -> TreeReader:
        if not self._manifest.differs_from_worktree:
            return self._tree
        return TreeReader(self._scan, self._scan.store.list_entries(self._manifest.worktree_commit))

    def _read_instructions(self, tree: TreeReader, scope_paths: Collection[str]) -> str:
        return collect_instructions(
            tree.entries.keys(),
            lambda path: decode_text(tree.read_file(path) or b""),
            self._manifest.working_directory,
            scope_paths,
        )

    def describe_project(self) -> str:
        tree = self._tree
        return describe_project(
            self._scan.root.name, lambda path: decode_text(tree.read_file(path) or b""), tree.entries
        )

    def find_web_search_reason(self) -> str | None:
        """Return why the change depends on external facts, or None, also if a query could disclose a secret."""
        if self._scan.hidden_files.has_exposed_secret or self.scope.hidden_files:
            return None
        reasons = (find_search_reason_in_diff(path, self.content.read_diff(path)) for path in self._manifest.files)
        return next(filter(None, reasons), None) or find_search_reason_in_text(self.input_files.read_commit_log())


@contextmanager
def _explain_partial_clone(scan: WorktreeScan) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        if scan.git_directory and any(scan.git_directory.glob("objects/pack/*.promisor")):
            raise GitError(_PARTIAL_CLONE_MESSAGE) from error
        raise
