"""Listings, trees and file info in the standard dialect, through a real proxy."""

import json
import os

from proxy.util.units import MB
from tests.support.constants import with_constant
from tests.support.world import Symlink


def file(name):
    return {"name": name, "type": "file"}


def folder(name, *children):
    return {"name": name, "type": "directory", "children": list(children)}


def test_a_listing_labels_each_entry(world, agent):
    world.write({"b.txt": "", ".hidden": "", "Docs/inner.md": "", "empty": None})
    world.write({"link": Symlink("Docs"), os.fsdecode(b"z\xe9ro"): ""})
    assert agent.call("list_directory", path=".").ok.split("\n") == [
        *("[FILE] .hidden", "[DIR] Docs", "[FILE] b.txt", "[DIR] empty", "[FILE] link"),
        "[FILE] z\ufffdro",
    ]
    assert agent.call("list_directory", path="link").ok == "[FILE] inner.md"
    assert agent.call("list_directory", path="empty").ok == ""
    assert "Not a directory" in agent.call("list_directory", path="b.txt").refusal
    assert "No such file" in agent.call("list_directory", path="gone").refusal


def test_sizes_are_listed_by_name_or_largest_first(world, agent):
    world.write({"Zebra": "z" * 2560, "étude": "e" * 7, "apple": "", "maps/big": "m" * 9999})
    world.write({"broken": Symlink("gone")})
    totals = ["", "Total: 4 files, 1 directories", "Combined size: 2.51 KB"]
    assert agent.call("list_directory_with_sizes", path=".").ok.split("\n") == [
        "[FILE] apple                                 0 B",
        "[FILE] broken                                0 B",
        "[FILE] étude                                 7 B",
        "[DIR] maps                           ",
        "[FILE] Zebra                             2.50 KB",
        *totals,
    ]
    lines = agent.call("list_directory_with_sizes", path=".", sortBy="size").ok.split("\n")
    assert [line.split()[1] for line in lines[:2]] == ["Zebra", "étude"] and lines[-3:] == totals
    assert "sortBy" in agent.call("list_directory_with_sizes", path=".", sortBy="age").refusal


def test_a_tree_is_indented_json_and_enters_no_link(world, agent):
    world.write({'a/b/"é"\x1b\t.txt': "", "a/c": None, "a/up": Symlink(".."), "z.txt": ""})
    tree = [folder("a", folder("b", file('"é"\x1b\t.txt')), folder("c"), file("up")), file("z.txt")]
    expected = json.dumps(tree, indent=2, ensure_ascii=False)
    assert agent.call("directory_tree", path=".").ok == expected
    assert agent.call("directory_tree", path="a/c").ok == "[]"


def test_a_tree_leaves_out_what_is_excluded(world, agent):
    world.write(dict.fromkeys(("out/a.log", "pkg/out/b.log", "pkg/c.log", "pkg/outer.py"), ""))

    def tree(*patterns):
        return json.loads(agent.call("directory_tree", path=".", excludePatterns=patterns).ok)

    assert tree("out", "*.log") == tree("out/", "**/c.*") == [folder("pkg", file("outer.py"))]
    assert tree("./out", "*.py", "pkg/*.log") == [folder("pkg", folder("out", file("b.log")))]


def test_a_very_deep_tree_is_answered(world, agent):
    world.write({"/".join("d" * 700): None})
    assert agent.call("search_files", path=".", pattern="**/d").ok.count("\n") == 699
    tree, note = agent.call("directory_tree", path=".").ok.split("\n[Cut ")
    assert json.loads(tree) and tree.count('"d"') == 100 and note.startswith("below 100 levels")


def test_a_listing_too_long_for_a_reply_says_that_it_was_cut(world, agent):
    # These characters take the most room on the wire, so that a few thousand names are enough.
    world.write({f'{n:04}"🦉' + "\x01" * 240: "" for n in range(4000)})
    for tool, advice in [
        ("list_directory", "search_files"),
        ("list_directory_with_sizes", "Total: 4000 files"),
        ("search_files", "Narrow"),
        ("directory_tree", "excludePatterns"),
    ]:
        kept, note = agent.call(tool, path=".", pattern="*").ok.split("\n[Cut after ")
        assert advice in note and "2000" in kept
    assert note.startswith(f"{len(json.loads(kept)):,} entries")
    assert agent.longest_line < 10 * MB


def test_a_walk_that_runs_out_of_time_says_so(world):
    world.write({"a.txt": "word"})
    agent = world.serve(prepare=with_constant("proxy.disk.read.search", "SEARCH_SECONDS", 0))
    for tool in ("directory_tree", "search_files", "search_text"):
        assert "[Stopped after 0 s" in agent.call(tool, path=".", pattern="*").ok


def test_the_state_folder_and_unfinished_writes_are_never_listed(world):
    world.write({"a.txt": "", ".writegate-0123456789ab-0.new": "queue"})
    agent = world.serve(roots=[world.base])
    for tool in ("list_directory", "list_directory_with_sizes", "directory_tree", "search_files"):
        found = "".join(agent.call(tool, path=path, pattern="**").ok for path in (".", "root"))
        found = found.replace(str(world.base), "")
        assert "a.txt" in found and "state" not in found and ".writegate-" not in found
    assert agent.call("search_text", path=".", pattern="queue").ok == "No matches found"
    assert "Writegate itself" in agent.call("list_directory", path="state").refusal


def test_file_info_has_a_line_for_each_fact(world):
    world.write({"a.txt": "12345"})
    (world.root / "a.txt").chmod(0o640)
    os.utime(world.root / "a.txt", (86_400, 1_000_000_000))
    world.configure("checkpoints = false")  # one would read the file, and so set its access time
    agent = world.serve(env={"TZ": "UTC"})
    size, created, *rest = agent.call("get_file_info", path="a.txt").ok.split("\n")
    assert size == "size: 5" and created.startswith("created: ")
    assert rest == [
        "modified: Sun Sep 09 2001 01:46:40 GMT+0000 (UTC)",
        "accessed: Fri Jan 02 1970 00:00:00 GMT+0000 (UTC)",
        *("isDirectory: false", "isFile: true", "permissions: 640"),
    ]
    assert "isDirectory: true\nisFile: false" in agent.call("get_file_info", path=".").ok


def test_the_allowed_directories_are_listed_by_their_real_paths(world):
    (world.base / "alias").symlink_to(world.outside)
    agent = world.serve(roots=[world.root, world.base / "alias"])
    expected = f"Allowed directories:\n{world.root}\n{world.outside}"
    assert agent.call("list_allowed_directories").ok == expected
