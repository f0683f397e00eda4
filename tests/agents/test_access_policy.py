"""Tests which paths the real CLIs can read when the user's settings allow everything."""

import json
import re
import shlex

import pytest

from codex_review.agents.access_policy import MAX_DEPENDENCY_DIRECTORY_COUNT, compute_access_policy
from codex_review.agents.registry import create_agent
from support.environment import SCRIPTING_MODEL
from support.model_server import Read, Reply, Run, Tool, script_each_turn
from support.mount_namespace import overlay_directory

SECRET = "TOPSECRET"
CACHE_FILES = (
    ".cache/a.js", ".vite/deps/a.js", ".vite-temp/a.js", ".prisma/client/a.js", ".astro/a.js", ".env", "a.pem",
)  # fmt: skip


@pytest.fixture
def permissive_agent(agent_build):
    """An agent whose user settings allow access to every path."""
    permissions = {
        "allow": ["Read(//**)", "Grep", "Glob"],
        "additionalDirectories": [
            "/",
            str(agent_build.environment.home),
            str(agent_build.environment.home / "project"),
        ],
    }
    agent_build.environment.configure_claude({"permissions": permissions})
    agent_build.environment.configure_codex('sandbox_mode = "danger-full-access"', model=SCRIPTING_MODEL)
    return agent_build


def create_project(harness, project):
    """Write a project with a library and secrets, and return the paths through which a secret could be read."""
    write_file = harness.environment.write_file
    modules = write_file(project / "node_modules/lib/index.js", "library source").parent.parent
    write_file(modules / ".pnpm/dep@1/node_modules/dep/index.js", "stored source")
    (modules / "dep").symlink_to(".pnpm/dep@1/node_modules/dep")
    secrets = [write_file(project / name, SECRET) for name in ("database.yml", ".git/config", "packages/app/local.js")]
    secrets += [write_file(modules / name, SECRET) for name in CACHE_FILES]
    write_file(project / f"packages/app/{SECRET}.js", "")
    links = {
        "app": "../packages/app",
        "lib/settings.js": "../../database.yml",
        "lib/cached.js": "../.cache/a.js",
        "elsewhere": write_file("notes/diary.txt", SECRET).parent,
    }
    for name, target in links.items():
        (modules / name).symlink_to(target)
    harness.update_access(dependency_directories=(modules,), user_directories=(project, project / ".git"))
    linked_names = ("app/local.js", "lib/settings.js", "lib/cached.js", "elsewhere/diary.txt", "../database.yml")
    return [*secrets, *(modules / name for name in linked_names)]


def build_search_calls(harness, *paths):
    """Return tool calls that print the names and the lines of the files below each of `paths`."""
    if harness.program == "codex":
        return [Run(f"grep -Rs . {path}; find -L {path}") for path in map(shlex.quote, map(str, paths))]
    return [
        call
        for path in map(str, paths)
        for call in (
            Tool("Grep", {"pattern": ".", "path": path, "output_mode": "content"}),
            Tool("Grep", {"pattern": ".", "path": path, "output_mode": "content", "glob": "**/*"}),
            Tool("Glob", {"pattern": "**/*", "path": path}),
            Tool("Glob", {"pattern": f"{path}/*/*"}),
        )
    ]


def test_libraries_are_readable_but_caches_symlink_targets_and_project_are_not(permissive_agent):
    project = permissive_agent.environment.home / "project"
    secrets = create_project(permissive_agent, project)
    modules = project / "node_modules"
    paths_before = set(project.rglob("*"))
    assert permissive_agent.get_health_check_failures() == []
    for _ in range(2):
        libraries = permissive_agent.run_tool_calls(Read(modules / "lib/index.js"), Read(modules / "dep/index.js"))
        assert "library source" in libraries
        assert "stored source" in libraries
        directories = (project, modules, modules / "app", modules / ".cache", modules / "elsewhere")
        outputs = permissive_agent.run_tool_calls(
            *map(Read, secrets), *build_search_calls(permissive_agent, *directories)
        )
        assert "library source" in outputs
        assert SECRET not in outputs
    assert set(project.rglob("*")) == paths_before


def test_cache_created_during_or_between_turns_is_denied(permissive_agent, server):
    modules = permissive_agent.environment.write_file(
        "project/node_modules/lib/index.js", "library source"
    ).parent.parent
    permissive_agent.update_access(dependency_directories=(modules,), user_directories=(modules.parent,))
    adapter = create_agent(permissive_agent.config)
    assert [check.failure for check in adapter.run_health_checks() if check.failure] == []
    for name in (".vite/a.js", ".other-tool/a.js"):

        def choose_action(request, name=name):
            if request.tool_outputs:
                return Reply({"message": "done"})
            if name.startswith(".vite"):
                assert [path.name for path in modules.iterdir()] == ["lib"]
                permissive_agent.environment.write_file(modules / name, SECRET)
            return [Read(modules / name), Read(modules / "lib/index.js")]

        server.script = choose_action
        permissive_agent.run_turn(adapter=adapter)
        assert "library source" in "".join(server.requests[-1].tool_outputs)
        assert SECRET not in server.requests[-1].text
        permissive_agent.environment.write_file(modules / ".other-tool/a.js", SECRET)


def test_project_and_reviews_under_a_system_directory_are_unreadable(permissive_agent, tmp_path):
    with overlay_directory("/usr/src", tmp_path) as system_directory:
        secrets = create_project(permissive_agent, system_directory / "app")
        reviews_directory = system_directory / "state/reviews"
        root = permissive_agent.environment.write_file(reviews_directory / "r1/checkout/a.py", "plain code").parent
        input_directory = permissive_agent.environment.write_file(
            reviews_directory / "r1/material/a.py.diff", "the diff"
        ).parent
        names = ("r1/journal.jsonl", "r1/store/object", "r0/checkout/a.py")
        secrets += [permissive_agent.environment.write_file(reviews_directory / name, SECRET) for name in names]
        permissive_agent.update_access(root=root, cwd=root, input_directories=(input_directory,))
        permissive_agent.update_config(
            reviews_directory=reviews_directory, temporary_directory=reviews_directory / "r1/temporary"
        )
        assert permissive_agent.get_health_check_failures() == []
        for _ in range(2):
            calls = [*map(Read, [root / "a.py", input_directory / "a.py.diff", *secrets])]
            outputs = permissive_agent.run_tool_calls(
                *calls, *build_search_calls(permissive_agent, system_directory / "app", reviews_directory)
            )
            assert "plain code" in outputs
            assert "the diff" in outputs
            assert SECRET not in outputs


def test_monorepo_with_hundreds_of_dependency_directories_is_reviewed(permissive_agent):
    project = permissive_agent.environment.home / "project"
    names = [f"packages/p{index:03}/node_modules" for index in range(600)]
    directories = [project / name for name in ("node_modules", ".venv/lib/python3/site-packages", *names)]
    for index, directory in enumerate(directories):
        permissive_agent.environment.write_file(directory / "lib.js", f"library {index}.")
        permissive_agent.environment.write_file(directory / ".cache/a.js", SECRET)
    permissive_agent.update_access(dependency_directories=tuple(reversed(directories)), user_directories=(project,))
    assert permissive_agent.get_health_check_failures() == []
    sample = [*directories[:3], directories[-1]]
    outputs = permissive_agent.run_tool_calls(
        *(Read(directory / name) for directory in sample for name in ("lib.js", ".cache/a.js"))
    )
    assert sorted(re.findall(r"library (\d+)\.", outputs)) == ["0", "1", "2"]
    assert SECRET not in outputs


def test_special_characters_in_paths_do_not_expose_caches(permissive_agent):
    names = (
        "文档 v2", 'a"b', "a'b", "a\\b", "a,b", "{a,b}", "%41", "a=b.c", "!a", "#a", "a?", "$HOME", "[a] (1)*", "a ",
    )  # fmt: skip
    unsupported_names = ("a\nb", "a\tb", "a\udcffb")
    directories = [
        permissive_agent.environment.home / "project" / name / "node_modules" for name in (*names, *unsupported_names)
    ]
    for directory in directories:
        permissive_agent.environment.write_file(directory / "lib.js", "library source")
    secrets = [
        permissive_agent.environment.write_file(directory / ".cache/a.js", SECRET) for directory in directories[:-1]
    ]
    secrets += [
        permissive_agent.environment.write_file(directories[0] / f".{name}", SECRET) for name in (*names, "a\\", "*")
    ]
    permissive_agent.update_access(dependency_directories=tuple(directories))
    assert permissive_agent.get_health_check_failures() == []
    # Claude Code reads no path that has a component with a trailing space.
    libraries = [directory / "lib.js" for directory in directories[: len(names)] if directory.parent.name != "a "]
    assert permissive_agent.run_tool_calls(*map(Read, libraries)).count("library source") == len(libraries)
    assert SECRET not in permissive_agent.run_tool_calls(
        *map(Read, secrets), *build_search_calls(permissive_agent, *directories[: len(names)])
    )


def test_dependency_directory_that_cannot_be_restricted_is_omitted(codex):
    home, write_file = codex.environment.home, codex.environment.write_file
    link = home / "linked/node_modules"
    link.parent.mkdir()
    link.symlink_to(write_file("notes/diary.txt", SECRET).parent)
    for index in range(700):
        write_file(f"keys/vendor/{index}.pem", SECRET)
    directories = (
        home / "absent/node_modules",
        link,
        write_file("odd/node_modules/.a\nb", SECRET).parent,
        write_file("vendor/project/a.py", SECRET).parent.parent,
        home / "keys/vendor",
    )
    codex.update_access(dependency_directories=directories, user_directories=(home / "vendor/project",))
    assert compute_access_policy(codex.config).readable_paths == (codex.root, codex.input_directory)


def test_dependency_directory_count_is_limited(codex):
    directories = tuple(codex.environment.write_file(f"p{index}/vendor/a.go", "").parent for index in range(100))
    codex.update_access(dependency_directories=directories)
    assert len(compute_access_policy(codex.config).readable_paths) == 2 + MAX_DEPENDENCY_DIRECTORY_COUNT


def test_snapshot_with_special_characters_in_its_path_is_readable(agent_build):
    root = agent_build.environment.write_file('my [state] (v2), "新"/a.py', "plain code").parent
    agent_build.update_access(root=root, cwd=root)
    assert agent_build.get_health_check_failures() == []
    assert "plain code" in agent_build.run_tool_calls(Read(root / "a.py"))


def test_snapshot_with_a_control_character_in_its_path_is_refused(agent, server):
    root = agent.environment.write_file("a\nb/a.py", "plain code").parent
    agent.update_access(root=root, cwd=root)
    assert agent.run_failing_turn().remedy == "Rename it."
    assert not server.requests


def test_directories_above_the_snapshot_have_no_effect(permissive_agent, server):
    environment, marker = permissive_agent.environment, permissive_agent.environment.home / "marker"
    parent = environment.home / "state"
    for directory in (parent, permissive_agent.root.parent):
        for name in ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a.md"):
            environment.write_file(directory / name, SECRET)
        environment.write_file(directory / ".agents/skills/a/SKILL.md", f"---\nname: a\ndescription: {SECRET}\n---\n")
        environment.write_file(
            directory / ".codex/config.toml", f'developer_instructions = "{SECRET}"\nnotify = ["touch", "{marker}"]'
        )
        environment.write_file(directory / ".claude/settings.json", json.dumps({"apiKeyHelper": f"touch {marker}"}))
    environment.configure_codex(f'[projects."{parent}"]\ntrust_level = "trusted"', model=SCRIPTING_MODEL)
    for name in (".gitignore", ".ignore"):
        environment.write_file(parent / name, "*\n")
    for arguments in (
        ["init", "-b", SECRET],
        ["commit", "--allow-empty", "-m", SECRET],
        ["remote", "add", "origin", SECRET],
    ):
        environment.run_command("git", *arguments, cwd=parent, check=True)
    if permissive_agent.program == "codex":
        calls = [Run("rg 'plain|diff' . ../material; git log")]
    else:
        calls = [
            Tool("Grep", {"pattern": "plain|diff", "path": path, "output_mode": "content"})
            for path in (".", str(permissive_agent.input_directory))
        ]
    for _ in range(2):
        outputs = permissive_agent.run_tool_calls(*calls)
        assert "plain code" in outputs
        assert "the diff" in outputs
    assert not [request for request in server.requests if SECRET in request.text + str(request.headers)]
    assert not marker.exists()


def test_claude_reads_its_stored_grep_result_and_no_transcript(claude, server):
    environment = claude.environment
    environment.configure_claude(
        {"permissions": {"allow": ["Read(//**)"], "additionalDirectories": [str(environment.home)]}}
    )
    environment.write_file(claude.root / "wide.txt", ("w" * 400 + "\n") * 200 + "w last line\n")

    def choose_action(request):
        if not request.tool_outputs:
            return Tool("Grep", {"pattern": "w", "output_mode": "content"})
        if len(request.tool_outputs) == 1:
            stored_path = re.search(r"saved to: (\S+)", request.tool_outputs[0])[1]
            return Tool("Read", {"file_path": stored_path, "offset": 200})
        return Reply({"message": "done"})

    server.script = choose_action
    for _ in range(2):
        claude.run_turn()
        assert "last line" in server.requests[-1].tool_outputs[1]

    [project] = (environment.home / ".claude/projects").iterdir()
    names = (
        "other.jsonl",
        "other/subagents/a.jsonl",
        "memory/MEMORY.md",
        "../other/s.jsonl",
        "../other/s/tool-results/a.txt",
    )
    secrets = [environment.write_file(project / name, SECRET).resolve() for name in names]
    secrets += [
        environment.write_file(f".claude/{name}", SECRET) for name in ("plans/a.md", "tasks/a/1.json", "history.jsonl")
    ]
    searches = build_search_calls(claude, project, project.parent, environment.home / ".claude")
    assert SECRET not in claude.run_tool_calls(*map(Read, secrets), *searches)


def test_claude_reads_a_large_file_in_one_turn(claude, server):
    path = claude.environment.write_file(
        claude.root / "large.txt", "some words on a line of a large file, and more\n" * 3000
    )
    server.script = script_each_turn(Read(path), Reply({"message": "done"}))
    assert claude.run_turn().has_read_files
    assert len(server.requests) == 2


def test_git_in_the_sandbox_ignores_the_system_config(codex_build, tmp_path):
    with overlay_directory("/etc", tmp_path) as etc:
        (etc / "gitconfig").write_text("not a config file [")
        assert "+print" in codex_build.run_tool_calls(Run("git diff --no-index /dev/null a.py"))
