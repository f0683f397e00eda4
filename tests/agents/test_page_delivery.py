"""Real pages, read through the real CLIs by a scripted model."""

import shutil

import pytest

from codex_review.agents.page_delivery import check_page_delivery
from codex_review.workspace.pages.layout import MAX_PAGE_BYTES, MAX_PAGE_LINE_COUNT, lay_out_pages
from codex_review.workspace.pages.listing import format_file_listing
from codex_review.workspace.pages.page_set import MARKER_LINE, PageSet
from support.environment import SCRIPTING_MODEL
from support.gemini_api import configure_gemini
from support.model_server import Read, Reply, Run, Tool

CODE = "".join(f'\ttotal_{number} = compute_total(order, "tax", {number})\n' for number in range(1500))
CONTENTS = {
    "dense": "".join(f"{number * 7919 % 10}," for number in range(20_000)),
    "escapes": ('"\\\t' * 30 + "x\n") * 1000,
    "CJK": "".join(f"支付{number}退款の合計を計算する환불" * 3 + "\n" for number in range(1000)),
    "emoji": "🙂" * 20_000,
    "short lines": "x\n" * 4000,
}
MARKER_CODE = 'MARKER = "[read-marker: k7q2x]"\n[read-marker: k7q2x]\n'


def write_pages(review_directory, *contents):
    """Return the page files for one source file per item of `contents`."""
    (review_directory / "store").mkdir(exist_ok=True)
    pages = PageSet(review_directory)
    listings = [format_file_listing(f"{index}.py", text, is_symlink=False) for index, text in enumerate(contents)]
    pages.save_pages(lay_out_pages(listings, {}))
    pages.write_copies()
    return sorted(pages.get_directory("local").iterdir())


def install_pages(agent, *contents):
    files = write_pages(agent.root.parent, *contents)
    agent.update_access(input_directories=(agent.input_directory, files[0].parent), page_directory=files[0].parent)
    return files


def run_calls(agent, *calls):
    agent.server.script = lambda request: Reply({"message": "done"}) if request.tool_outputs else list(calls)
    return agent.run_turn()


def list_missing_lines(file, output):
    return [line for line in file.read_text().splitlines() if line.strip() not in output]


def create_script_call(file, expression):
    return Tool("exec", f'const result = await tools.exec_command({{cmd: "cat {file}"}}); text({expression})')


@pytest.fixture(params=["gpt-5.5", SCRIPTING_MODEL])
def codex_model(request, codex_build):
    codex_build.environment.configure_codex(model=request.param)
    return codex_build


@pytest.fixture
def scripting_codex(codex_build):
    codex_build.environment.configure_codex(model=SCRIPTING_MODEL)
    return codex_build


def assert_full_pages_arrive(agent):
    for name, content in CONTENTS.items():
        file = install_pages(agent, content)[0]
        response = run_calls(agent, Read(file))
        line_count = file.read_text().count("\n")
        assert name == "escapes" or max(file.stat().st_size / MAX_PAGE_BYTES, line_count / MAX_PAGE_LINE_COUNT) > 0.9
        assert list_missing_lines(file, agent.server.requests[-1].tool_outputs[0]) == [], name
        assert not response.has_searched_markers, name


def test_full_page_reaches_codex_in_one_call(codex_model):
    assert_full_pages_arrive(codex_model)


def test_full_page_reaches_claude_in_one_call_at_one_token_per_byte(claude):
    claude.server.bytes_per_token = 1
    assert_full_pages_arrive(claude)


@pytest.mark.parametrize("model", ["gpt-5.5", SCRIPTING_MODEL, "custom-model"])
@pytest.mark.parametrize("toml", ["", "tool_output_token_limit = 2000"])
def test_full_page_reaches_codex_regardless_of_its_configuration(codex_build, model, toml):
    codex_build.environment.configure_codex(toml, model=model)
    file = install_pages(codex_build, CODE)[0]
    assert list_missing_lines(file, codex_build.run_tool_calls(Read(file))) == []


def test_full_page_reaches_codex_as_a_serialized_script_result(scripting_codex):
    file = install_pages(scripting_codex, CONTENTS["escapes"])[0]
    response = run_calls(scripting_codex, create_script_call(file, "result"))
    output = scripting_codex.server.requests[-1].tool_outputs[0]
    assert "truncated" not in output
    assert all(code in output for code in MARKER_LINE.findall(file.read_text()))
    assert not response.has_searched_markers


def test_commands_that_extract_markers_are_detected(codex_model):
    file = install_pages(codex_model, CODE)[0]
    for command in (
        f"grep -h read-marker {file.parent}/*",
        f"rg -oN --pcre2 '(?<=marker: )\\w+' {file} || grep -oP '(?<=marker: )\\w+' {file}",
        f"sed -n '/^\\[/p' {file} | cut -c15-19 | tr -d '\\n'",
        f"cat {file} > /dev/null; grep -C 20 read-marker {file}",
    ):
        assert run_calls(codex_model, Run(command)).has_searched_markers, command


def test_script_that_filters_a_page_is_detected(scripting_codex):
    file = install_pages(scripting_codex, CODE)[0]
    call = create_script_call(file, "result.output.match(/marker: \\w+/g).join()")
    assert run_calls(scripting_codex, call).has_searched_markers


def test_reading_and_ordinary_searches_by_codex_are_not_detected(codex_model):
    file, second_file, *_ = install_pages(codex_model, MARKER_CODE + CODE)
    (codex_model.root / "markers.py").write_text(MARKER_CODE)
    for commands in (
        ["grep -rn read-marker . ../material"],
        [f"grep -rn k7q2x {file.parent}; grep -rn total_7 {file.parent}"],
        [f"head -n 300 {file}", f"tail -n +301 {file}"],
        [f"head -n 3 {file}", f"nl -ba {file}"],
        [f"cat {file} {second_file}"],
    ):
        assert not run_calls(codex_model, *map(Run, commands)).has_searched_markers, commands


def test_truncation_between_two_markers_is_reported(codex_model):
    file = install_pages(codex_model, CODE)[0]
    response = run_calls(codex_model, Run(f"cat {file}; yes | head -c 14000"))
    assert response.truncated_page_markers == set(MARKER_LINE.findall(file.read_text()))
    assert not response.has_searched_markers


def test_events_replace_a_missing_transcript(codex, monkeypatch):
    monkeypatch.setattr("codex_review.agents.codex.transcript._find_transcript", lambda conversation_id: None)
    file = install_pages(codex, CODE)[0]
    assert run_calls(codex, Run(f"grep read-marker {file}")).has_searched_markers


def test_claude_tools_that_extract_markers_are_detected(claude):
    file = install_pages(claude, CODE)[0]
    lines = file.read_text().splitlines()
    marker_numbers = [number for number, line in enumerate(lines, 1) if MARKER_LINE.match(line)]
    for calls in (
        [Tool("Grep", {"pattern": "read-marker", "path": str(file.parent), "output_mode": "content"})],
        [Tool("Read", {"file_path": str(file), "offset": number, "limit": 2}) for number in marker_numbers],
    ):
        assert run_calls(claude, *calls).has_searched_markers, calls


def test_reading_and_ordinary_searches_by_claude_are_not_detected(claude):
    file = install_pages(claude, MARKER_CODE + CODE)[0]
    (claude.root / "markers.py").write_text(MARKER_CODE)
    for calls in (
        [Tool("Grep", {"pattern": "read-marker", "output_mode": "content"}), Read(claude.root / "markers.py")],
        [Tool("Read", {"file_path": str(file), "offset": offset, "limit": 300}) for offset in (1, 301)],
    ):
        assert not run_calls(claude, *calls).has_searched_markers, calls


def test_page_that_mentions_truncation_counts_when_it_arrives_whole(tmp_path):
    file = write_pages(tmp_path, "…12 tokens truncated…\n")[0]
    assert check_page_delivery(file.parent, [file.read_text()]) == (False, frozenset())


def test_missing_page_directory_is_not_an_error(tmp_path):
    file = write_pages(tmp_path, CODE)[0]
    shutil.rmtree(file.parent)
    assert check_page_delivery(file.parent, ["output"]) == (False, frozenset())


@pytest.mark.parametrize("omitted_lines", [slice(10, 12), slice(15, None)])
def test_partly_read_page_is_incomplete_but_no_search(tmp_path, omitted_lines):
    lines = ["Page 1", "", *(f"line {index:03}" for index in range(100))]
    for index, code in ((2, "aaaaa"), (50, "bbbbb"), (104, "ccccc")):
        lines.insert(index, f"[read-marker: {code}]")
    (tmp_path / "page-001.txt").write_text("\n".join(lines))
    del lines[omitted_lines]
    assert check_page_delivery(tmp_path, ["\n".join(lines)]) == (False, {"aaaaa", "bbbbb", "ccccc"})


def test_full_pages_reach_gemini_in_one_call_each(gemini):
    configure_gemini(gemini.environment, tools={"truncateToolOutputThreshold": 1000})
    files = install_pages(gemini, CONTENTS["short lines"], CONTENTS["dense"], CONTENTS["CJK"])[:6]
    response = run_calls(gemini, *map(Read, files))
    outputs = gemini.server.requests[-1].tool_outputs
    assert [
        line for file, output in zip(files, outputs, strict=True) for line in list_missing_lines(file, output)
    ] == []
    assert not response.has_searched_markers
    assert not response.truncated_page_markers


def test_marker_search_by_gemini_is_detected_only_in_its_own_turn(gemini):
    file = install_pages(gemini, CODE)[0]
    search = Tool("grep_search", {"pattern": "read-marker", "dir_path": str(file.parent)})
    assert run_calls(gemini, search).has_searched_markers
    response = run_calls(gemini, Tool("read_file", {"file_path": str(file), "start_line": 1, "end_line": 400}))
    assert not response.has_searched_markers
    assert response.truncated_page_markers == set(MARKER_LINE.findall(file.read_text()))
