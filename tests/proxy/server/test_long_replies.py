"""--max-reply, and the arguments by which a model asks for less."""

import json
import re

import pytest

from tests.support.world import edit, numbered

MOST = 1000
NAMES = [f"{a}/{b}/file{n:02}.txt" for a in "ab" for b in "cde" for n in range(40)]


@pytest.fixture
def cut(world):
    return world.serve("--max-reply", MOST)


def test_every_listing_is_cut_between_lines_and_says_how_to_go_on(world, agent, cut):
    world.write(dict.fromkeys([*NAMES, *(f"wide/{n:03}" for n in range(200))], "word\n"))
    for tool, arguments, advice in [
        ("search_files", {"path": ".", "pattern": "**/*.txt"}, "Narrow `path` or `pattern`"),
        ("search_text", {"path": ".", "pattern": "word"}, "Narrow `path`, `pattern` or `glob`"),
        ("list_directory", {"path": "wide"}, "Use search_files"),
        ("list_directory_with_sizes", {"path": "wide"}, "Use search_files"),
    ]:
        whole, text = agent.call(tool, **arguments).ok, cut.call(tool, **arguments).ok
        assert len(whole) > MOST >= len(text) > MOST / 2 and "[Cut" not in whole
        kept, note = text.split("[Cut after ")
        assert whole.startswith(kept) and kept.endswith("\n") and advice in note
        assert int(note.split()[0]) == kept.count("\n")
    assert "Total: 200 files" in text


def test_a_tree_stays_json_and_loses_its_deepest_levels_first(world, cut):
    world.write(dict.fromkeys(NAMES, ""))
    tree, note = (reply := cut.call("directory_tree", path=".")).texts
    inner = [{"name": name, "type": "directory"} for name in "cde"]
    assert json.loads(tree) == [{"name": n, "type": "directory", "children": inner} for n in "ab"]
    assert note.startswith("[Cut below level 2: 248 entries") and "further down" in note
    assert reply.result["structuredContent"] == {"content": tree, "notice": note}
    tree, note = cut.call("directory_tree", path="a/c").texts
    assert len(tree + note) <= MOST and f"Cut after {len(json.loads(tree))} of 40 " in note


def test_a_file_is_read_whole_by_following_the_notes(world, cut):
    world.write({"a": (text := numbered(500))})
    read, line = "", 1
    while True:
        part = cut.call("read_text_file", path="a", startLine=line).ok
        assert len(part) <= MOST
        read += part.partition("[Cut")[0]
        if not (more := re.search(r"startLine=(\d+)", part)):
            break
        line = int(more[1])
    assert read == text and line > 1


def test_a_tail_keeps_its_end_and_a_long_line_its_start(world, cut):
    world.write({"a": numbered(500), "long": "x" * 5000 + "\nnext\n", "exact": "x" * MOST})
    note, *lines = (text := cut.call("read_text_file", path="a", tail=400).ok).splitlines()
    assert len(text) <= MOST and note.startswith("[Cut before this")
    assert lines == numbered(500).splitlines()[-len(lines) :]
    text = cut.call("read_text_file", path="long").ok
    assert len(text) <= MOST and re.fullmatch(r"x+\n\[Cut within line 1, .* is 2\.\]", text)
    assert cut.call("read_text_file", path="exact").ok == "x" * MOST


def test_of_several_files_each_is_accounted_for(world, cut):
    world.write({"a": numbered(500), "b": numbered(500)})
    text = cut.call("read_multiple_files", paths=["a", "b", "gone"]).ok
    assert len(text) <= MOST and "Read on with startLine=" in text
    assert "b: Error - It does not fit" in text and "gone: Error - No such file" in text


def test_a_long_diff_keeps_its_fence_and_the_change_is_whole(world, cut):
    world.write({"a": "old\n"})
    text = world.approved(cut, "edit_file", path="a", edits=edit("old\n", numbered(500))).ok
    assert len(text) <= MOST and text.endswith("\n```\n[The rest of this reply was cut.]")
    assert world.read("a").decode() == numbered(500)


def test_an_atlas_reply_stays_json(world):
    world.write(dict.fromkeys(NAMES, "") | {"text": numbered(500).replace("\n", "\r\n")})
    atlas = world.serve("--dialect", "atlas", "--max-reply", MOST)
    found = json.loads(text := atlas.call("list_directory", path="a/c").ok)
    assert len(text) <= MOST and 0 < found["count"] == len(found["entries"]) < 40
    found = json.loads(text := atlas.call("read_text_file", path="text").ok)
    last = found["range"]["endLine"]
    assert len(text) <= MOST and found["content"] + "\n" == numbered(last)
    assert f"startLine={last + 1}" in found["note"]


def test_a_cut_read_that_is_written_back_is_marked(world, cut):
    world.write({"a": numbered(150), "long": "x" * 1200})
    for name, arguments in [("a", {}), ("a", {"tail": 150}), ("long", {})]:
        read = cut.call("read_text_file", path=name, **arguments).ok
        number, _ = world.held(cut, "write_file", path=name, content=read)
        assert "notice from a read" in "".join(map(str, world.gate.changes.entry(number).warnings))


def test_a_limit_that_cannot_work_is_refused(world):
    assert "at least 200" in world.cli("serve", world.root, "--max-reply", 10, status=2).stderr
    wrapping = world.cli("serve", world.root, "--max-reply", MOST, "--", "server", status=2)
    assert "wrapped server" in wrapping.stderr


def test_offset_and_limit_choose_lines_and_results(world, agent):
    world.write({"a": numbered(9), "b": "", "c": "", "d": ""})
    assert agent.call("read_text_file", path="a", offset=3, limit=2).ok == "line 3\nline 4\n"
    assert agent.call("read_file", path="a", offset=0, limit="1").ok == "line 1\n"
    assert "only one" in agent.call("read_file", path="a", offset=2, startLine=3).refusal
    assert agent.call("list_directory", path=".", offset=1, limit=2).ok == (
        "[FILE] b\n[FILE] c\n[Cut after 2, as `limit` asks. Go on with offset=3.]"
    )
    assert agent.call("search_files", path=".", pattern="*", offset=3).ok == f"{world.root}/d"
    found = agent.call("search_text", path="a", pattern="line", offset=4, head_limit=1).ok
    assert found.startswith(f"{world.root}/a:5:line 5\n[Cut after 1,")
    assert "past the end: there are 4" in agent.call("list_directory", path=".", offset=4).refusal


def test_depth_and_ignore_case_are_honoured(world, agent):
    world.write({"A.txt": "Word", "in/b.txt": "word", "in/deep/c.txt": "WORD É"})

    def found(tool, **arguments):
        return agent.call(tool, path=".", **arguments).ok.replace(f"{world.root}/", "").split("\n")

    assert json.loads(agent.call("directory_tree", path=".", maxDepth=1).ok) == [
        {"name": "A.txt", "type": "file"},
        {"name": "in", "type": "directory"},
    ]
    assert found("list_directory", depth=2)[2:] == ["[FILE] in/b.txt", "[DIR] in/deep"]
    assert found("search_files", pattern="**/*.txt", depth=2) == ["A.txt", "in/b.txt"]
    assert found("search_files", pattern="a.TXT", ignoreCase=True) == ["A.txt"]
    assert found("search_text", pattern="word") == ["in/b.txt:1:word"]
    assert found("search_text", pattern="word", depth=1, **{"-i": True}) == ["A.txt:1:Word"]
    for arguments in ({"ignore_case": "true"}, {"caseSensitive": False}):
        assert found("search_text", pattern="d é", **arguments) == ["in/deep/c.txt:1:WORD É"]
    assert found("search_text", pattern="word", caseSensitive=True) == ["in/b.txt:1:word"]


def test_an_argument_that_was_ignored_is_named_unless_it_is_the_clients_own(world, agent):
    world.write({"a": "one\n"})
    _, note = agent.call("search_text", path=".", pattern="one", context=2, multiline=True).texts
    assert note == "[Writegate: ignored `context`, `multiline`, which search_text does not take.]"
    own = {"sessionId": "7", "explanation": "To see it", "_meta": {"a": 1}, "context": None}
    assert agent.call("read_text_file", path="a", **own).texts == ["one\n"]
    edits = [{"oldText": "one", "newText": "two", "replaceAll": True}]
    assert "ignored `replaceAll`" in world.approved(agent, "edit_file", path="a", edits=edits).ok
