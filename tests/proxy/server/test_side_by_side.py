"""The same calls on the same tree, to Writegate and to the servers that it replaces.

The deliberate differences come last. docs/reference/switching.md gives their reasons.
"""

import json
import os
import re
import shutil

import pytest

from tests.support.servers import npm_server
from tests.support.world import Symlink, World, edit, numbered, snapshot, write_tree

TREE = {
    "README.md": "# Title\n\nText, and é, 日本語 and 🎉.\n",
    "lines.txt": numbered(30),
    "no-newline.txt": "one\ntwo",
    "crlf.txt": "one\r\ntwo\r\n",
    "empty.txt": "",
    ".hidden": "h",
    "Zebra.txt": "z" * 3000,
    "_under score.txt": "```\nfence\n```\n",
    "src/app.py": "def f():\n    if x:\n        return 1\n    return 2\n",
    "src/lib/util.py": "pass\n",
    "src/node_modules/dep/index.js": "//\n",
    "media/dot.png": b"\x89PNG\r\n\x1a\n\0\0",
    "media/beep.wav": b"RIFF\4\0\0\0WAVE",
    "media/data.bin": b"\0\1\2",
    "links/readme": Symlink("../README.md"),
    "links/out": Symlink("../../outside"),
    "vacant": None,
}
MODIFIED_NS = 1_700_000_000_123_456_789


class Pair:
    """Each call starts from a fresh TREE at the same path, so replies compare as they are."""

    def __init__(self, world, theirs, ours):
        self.world, self.theirs, self.ours = world, theirs, ours

    def run(self, tool, arguments, files=None):
        arguments = json.loads(json.dumps(arguments).replace("{root}", str(self.world.root)))
        outcomes = []
        for client in (self.theirs, self.ours):
            self._plant(TREE | (files or {}))
            reply = self.world.approved(client, tool, **arguments)
            outcomes.append((reply, snapshot(self.world.root)))
        return outcomes

    def _plant(self, tree):
        shutil.rmtree(self.world.root)
        write_tree(self.world.root, tree)
        for name in snapshot(self.world.root):
            os.utime(self.world.root / name, ns=(MODIFIED_NS,) * 2, follow_symlinks=False)


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("pair"))
    write_tree(world.outside, {"secret": "s"})
    yield world
    world.close()


@pytest.fixture(scope="module")
def official(shared_world, node_modules):
    theirs = shared_world.spawn(*npm_server(node_modules, "official"), shared_world.root)
    return Pair(shared_world, theirs.handshake(), shared_world.serve())


@pytest.fixture(scope="module")
def atlas(shared_world, node_modules):
    env = {"ATLAS_FILES_ROOTS": str(shared_world.root)}
    theirs = shared_world.spawn(*npm_server(node_modules, "atlas"), env=env)
    return Pair(shared_world, theirs.handshake(), shared_world.serve(roots=[], env=env))


def each(tool, *arguments):
    """A string stands for a `path`."""
    return [(tool, {"path": given} if isinstance(given, str) else given) for given in arguments]


def cases(server, calls):
    return [
        pytest.param(server, *call, id=f"{server}-{call[0]}-{n}") for n, call in enumerate(calls)
    ]


TEXTS = ("README.md", "{root}/crlf.txt", "empty.txt", "no-newline.txt", "links/readme")
LINES = {"path": "lines.txt"}
OFFICIAL = [
    *each("read_file", "README.md"),
    *each("read_text_file", *TEXTS, LINES | {"head": 3}, LINES | {"head": 99}),
    *each("read_text_file", {"path": "no-newline.txt", "tail": 1}),
    *each("read_media_file", "media/dot.png", "media/beep.wav", "media/data.bin"),
    *each("read_multiple_files", {"paths": ["README.md", "{root}/empty.txt", "{root}-twin"]}),
    *each("list_directory", ".", "links", "vacant"),
    *each("list_directory_with_sizes", ".", "vacant", {"path": "media", "sortBy": "size"}),
    *each("directory_tree", "{root}", "vacant"),
    *each("directory_tree", {"path": "{root}", "excludePatterns": ["node_modules", "**/*.py"]}),
    *each("search_files", *({"path": ".", "pattern": p} for p in ("*.txt", "**/*.py", "none"))),
    *each("search_files", {"path": "src", "pattern": "**", "excludePatterns": ["lib"]}),
    *each("get_file_info", "README.md", "src"),
    *each("list_allowed_directories", {}),
    *each("write_file", *({"path": p, "content": "é\r\nx"} for p in ("new", *TEXTS))),
    *each("write_file", {"path": "empty.txt", "content": ""}),
    *each(
        "edit_file",
        LINES | {"edits": edit("line 2\n", "") + edit("line 28", "$& 28\nmore")},
        LINES | {"edits": edit("line 15", "x"), "dryRun": True},
        LINES | {"edits": edit("line 15", "line 15")},
        {"path": "no-newline.txt", "edits": edit("two", "2")},
        {"path": "_under score.txt", "edits": edit("fence", "gate")},
        {"path": "src/app.py", "edits": edit("if x:  ", "if y:")},
    ),
    *each("create_directory", "a/b", "src"),
    *each("move_file", {"source": "README.md", "destination": "src/README.md"}),
    *each("move_file", {"source": "{root}/src", "destination": "lib"}),
]
OFFICIAL_FAILURES = [
    *each("read_text_file", "missing", "src", "../outside/secret", "links/out/secret", {}),
    *each("read_text_file", LINES | {"head": 1, "tail": 1}),
    *each("list_directory", "README.md"),
    *each("write_file", *({"path": p, "content": ""} for p in ("src", "links/out/new"))),
    *each("edit_file", LINES | {"edits": edit("line 1\n", "") + edit("absent", "x")}),
    *each("create_directory", "README.md"),
    *each("move_file", {"source": "README.md", "destination": "lines.txt"}),
    *each("move_file", {"source": "missing", "destination": "new"}),
    *each("no_such_tool", {}),
]
ATLAS = [
    *each("list_roots", {}),
    *each("list_directory", ".", "vacant", "links", {"path": "{root}", "includeHidden": True}),
    *each("read_text_file", *TEXTS, {"path": "crlf.txt", "endLine": 1}),
    *each("read_text_file", *(LINES | {"startLine": n} for n in (29, 31, 99))),
    *each("read_text_file", *(LINES | {"startLine": 3, "endLine": n} for n in (1, 3, 30, 31, 99))),
    *each("stat_path", "README.md", "src", "links/readme"),
    *each("write_text_file", *({"path": p, "content": "é\r\nx"} for p in ("a/b/c", *TEXTS))),
    *each("write_text_file", {"path": "no-newline.txt", "content": "one\ntwo"}),
    *each("append_text_file", *({"path": p, "content": "é\n"} for p in ("new", "crlf.txt"))),
    *each("append_text_file", LINES | {"content": ""}),
    *each("delete_path", "README.md", {"path": "src", "recursive": True}),
    *each("move_path", {"from": "src", "to": "lib"}),
    *each("move_path", {"from": "README.md", "to": "lines.txt", "overwrite": True}),
    *each("copy_path", {"from": "src", "to": "a/b"}, {"from": "src/lib", "to": "media"}),
    *each("copy_path", {"from": "README.md", "to": "lines.txt", "overwrite": True}),
    *each("create_directory", "a/b", "src", {"path": "a", "recursive": False}),
]
ATLAS_FAILURES = [
    *each("read_text_file", "missing", "src", "../outside/secret", "links/out/secret", ""),
    *each("read_text_file", LINES | {"startLine": 0}),
    *each("stat_path", "missing"),
    *each("write_text_file", {"path": "a/b", "content": "", "createParents": False}),
    *each("delete_path", "src", "vacant", "missing"),
    *each("move_path", {"from": "README.md", "to": "lines.txt"}),
    *each("copy_path", {"from": "README.md", "to": "lines.txt"}, {"from": "src", "to": "src/a"}),
    *each("create_directory", {"path": "a/b", "recursive": False}),
]


def comparable(reply):
    """Without the times of creation and access, which planting the tree cannot set."""
    text = json.dumps(reply.result)
    text = re.sub(r'((?:created|accessed)At\\": \\")[-\dT:]+\.\d{3}Z', r"\1TIME", text)
    text = re.sub(r"((?:created|accessed): )\w{3} \w{3} [\d :]+", r"\1TIME ", text)
    return json.loads(re.sub(r"(GMT[-+]\d{4}) \([^)]*\)", r"\1", text))


@pytest.mark.parametrize(
    ("server", "tool", "arguments"), cases("official", OFFICIAL) + cases("atlas", ATLAS)
)
def test_the_same_reply_and_the_same_tree(request, server, tool, arguments):
    (theirs, their_tree), (ours, our_tree) = request.getfixturevalue(server).run(tool, arguments)
    assert not theirs.failed, theirs.text
    assert comparable(ours) == comparable(theirs)
    assert our_tree == their_tree


@pytest.mark.parametrize(
    ("server", "tool", "arguments"),
    cases("official", OFFICIAL_FAILURES) + cases("atlas", ATLAS_FAILURES),
)
def test_the_same_calls_fail(request, server, tool, arguments):
    (theirs, their_tree), (ours, our_tree) = request.getfixturevalue(server).run(tool, arguments)
    assert theirs.result["isError"]
    assert ours.result["isError"]
    assert ours.text.startswith("Error: ") == theirs.text.startswith("Error: ")
    assert our_tree == their_tree


@pytest.mark.parametrize(("server", "calls"), [("official", OFFICIAL), ("atlas", ATLAS)])
def test_every_tool_is_compared_and_takes_the_same_arguments(request, server, calls):
    pair = request.getfixturevalue(server)
    theirs, ours = pair.theirs.tools(), pair.ours.tools()
    assert {tool for tool, _ in calls} == set(theirs)
    for name, tool in theirs.items():
        their_schema, our_schema = tool["inputSchema"], ours[name]["inputSchema"]
        assert set(our_schema.get("required", ())) == set(their_schema.get("required", ()))
        for argument, described in their_schema["properties"].items():
            kind = our_schema["properties"][argument]["type"]
            assert kind == described["type"] or (kind, described["type"]) == ("integer", "number")


def content(tree, name):
    return tree.get(name, (None, None))[1]


def test_edits_keep_line_endings(official):
    (_, theirs), (_, ours) = official.run(
        "edit_file", {"path": "crlf.txt", "edits": edit("one", "1")}
    )
    assert (content(theirs, "crlf.txt"), content(ours, "crlf.txt")) == (
        b"1\ntwo\n",
        b"1\r\ntwo\r\n",
    )


def test_edits_keep_indentation(official):
    edits = edit("  if x:\n      return 1", "  if y:\n      return 3")
    (_, theirs), (_, ours) = official.run("edit_file", {"path": "src/app.py", "edits": edits})
    assert b"    if y:\n    return 3\n" in content(theirs, "src/app.py")
    assert b"    if y:\n        return 3\n" in content(ours, "src/app.py")


def test_edits_keep_bytes_that_do_not_decode(official):
    call = "edit_file", {"path": "old", "edits": edit("x", "y")}, {"old": b"x\n\xe9\n"}
    (_, theirs), (_, ours) = official.run(*call)
    assert (content(theirs, "old"), content(ours, "old")) == (b"y\n\xef\xbf\xbd\n", b"y\n\xe9\n")


@pytest.mark.parametrize(
    ("server", "tool", "arguments", "cause"),
    [
        ("official", "edit_file", LINES | {"edits": edit("line 2", "x")}, "more than one place"),
        ("official", "edit_file", LINES | {"edits": edit("", "x")}, "old text is empty"),
        ("official", "read_text_file", {"path": "media/data.bin"}, "binary file"),
        ("atlas", "read_text_file", {"path": "media/data.bin"}, "binary file"),
    ],
)
def test_what_only_we_refuse(request, server, tool, arguments, cause):
    pair = request.getfixturevalue(server)
    (theirs, _), (ours, _) = pair.run(tool, arguments)
    assert not theirs.failed
    assert cause in ours.refusal


@pytest.mark.parametrize(
    ("server", "tool", "arguments"),
    [
        ("official", "move_file", {"source": "README.md", "destination": "a/b"}),
        ("official", "write_file", {"path": "a/b", "content": "x"}),
        ("atlas", "move_path", {"from": "README.md", "to": "a/b"}),
        ("atlas", "append_text_file", {"path": "a/b", "content": "x"}),
        ("atlas", "create_directory", {"path": "src", "recursive": False}),
    ],
)
def test_what_only_they_refuse(request, server, tool, arguments):
    (theirs, _), (ours, _) = request.getfixturevalue(server).run(tool, arguments)
    assert (theirs.failed, ours.failed) == (True, False)


@pytest.mark.parametrize(
    ("server", "tool", "arguments"),
    [
        ("official", "move_file", {"source": "links/readme", "destination": "moved"}),
        ("atlas", "delete_path", {"path": "links/readme"}),
    ],
)
def test_a_link_is_moved_or_deleted_and_not_its_target(request, server, tool, arguments):
    (_, theirs), (_, ours) = request.getfixturevalue(server).run(tool, arguments)
    assert ("README.md" in theirs, "links/readme" in theirs) == (False, True)
    assert ("README.md" in ours, "links/readme" in ours) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "their_text", "our_text"),
    [
        (LINES | {"tail": 2}, "line 30\n", "line 29\nline 30\n"),
        ({"path": "no-newline.txt", "head": 0}, "one\ntwo", ""),
        ({"path": "marked"}, "\ufeffx", "x"),
        ({"path": "wide"}, "\ufffd\ufffdx\0", "x"),
    ],
)
def test_reads_that_differ(official, arguments, their_text, our_text):
    files = {"marked": "\ufeffx", "wide": "x".encode("utf-16")}
    (theirs, _), (ours, _) = official.run("read_text_file", arguments, files)
    assert (theirs.ok, ours.ok) == (their_text, our_text)


def test_a_pattern_with_no_slash_excludes_at_any_depth(official):
    arguments = {"path": ".", "pattern": "**/*.js", "excludePatterns": ["node_modules"]}
    (theirs, _), (ours, _) = official.run("search_files", arguments)
    assert theirs.ok.endswith("index.js")
    assert ours.ok == "No matches found"
