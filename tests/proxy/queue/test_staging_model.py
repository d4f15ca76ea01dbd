"""For any calls, a staging agent sees what it would have seen had they been applied.

The model is a second proxy on a copy, where a rule applies each call at once, even if marked.
"""

import re
import shutil
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.gate import decisions
from proxy.history import undo_applied
from tests.support.world import Symlink, snapshot, write_tree

TREE = {
    "a/x": "one\ntwo\n",
    "a/b/y": "two\r\nthree",
    "b": None,
    "x": "one\n",
    "y": Symlink("a"),
}
PATHS = st.lists(st.sampled_from("abxy"), min_size=1, max_size=2).map("/".join) | st.just("a/b/y")
WORDS = st.sampled_from(["one", "two", "three\n", ""])


def calls(tool, **arguments):
    return st.tuples(st.just(tool), st.fixed_dictionaries(arguments))


CHANGES = st.one_of(
    calls("write_file", path=PATHS, content=WORDS),
    calls("append_text_file", path=PATHS, content=WORDS),
    calls(
        "edit_file",
        path=PATHS,
        edits=st.tuples(st.fixed_dictionaries({"oldText": WORDS, "newText": WORDS})),
    ),
    calls("create_directory", path=PATHS),
    calls("delete_path", path=PATHS, recursive=st.booleans()),
    calls("move_file", source=PATHS, destination=PATHS),
    calls("move_file", source=st.sampled_from("abxy"), destination=PATHS),
    calls("copy_path", **{"from": PATHS, "to": PATHS, "overwrite": st.booleans()}),
)


def reads(path):
    yield "directory_tree", {"path": "."}
    yield "search_text", {"path": ".", "pattern": "o"}
    yield "search_files", {"path": ".", "pattern": "**/x"}
    yield "read_text_file", {"path": path, "tail": 1}
    yield "read_multiple_files", {"paths": [path, "x", "y/x"]}
    yield "list_directory", {"path": path}
    yield "get_file_info", {"path": path}


class Side:
    def __init__(self, world, name, *flags):
        self.root = world.base / name
        self.root.mkdir()
        self.agent = world.serve(*flags, roots=[self.root])

    def reset(self):
        for path in self.root.iterdir():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        write_tree(self.root, TREE)
        self.agent.call("list_allowed_directories")  # takes the news of the last example

    def read(self, tool, arguments):
        """Asks at once. The function that it returns waits for the reply."""
        return partial(self._told, self.agent.start(tool, **arguments))

    def _told(self, sent):
        text = sent.reply().text.replace(str(self.root), "ROOT")
        if "isDirectory: true" in text:  # a folder's own size is up to the file system
            text = re.sub(r"size: \d+", "", text)
        return re.sub(r"(created|modified|accessed): .*", "", text)


@pytest.fixture
def sides(world):
    rule = f'[[rule]]\naction = "allow"\npaths = ["{world.base}/real/**"]\nmarked = true\n'
    world.configure(rule)
    return Side(world, "staged", "--stage"), Side(world, "real", "--hold", "0")


@pytest.mark.proof
@settings(max_examples=100)
@given(
    steps=st.lists(st.tuples(CHANGES, PATHS), min_size=4, max_size=14),
    ending=st.sampled_from(["approve all", "approve one by one", "reject all"]),
)
def test_staging_agrees_with_applying(world, sides, steps, ending):
    check_agreement(world, sides, steps, ending)


def test_staging_agrees_with_applying_a_marked_change(world, sides):
    """Emptying a file is marked."""
    writes = [{"path": "a/b/y", "content": content} for content in ("one", "three\n", "", "")]
    steps = [(("write_file", arguments), "a/b/y") for arguments in writes]
    check_agreement(world, sides, steps, "reject all")


def check_agreement(world, sides, steps, ending):
    staged, real = sides
    if left_over := [entry.id for entry in world.queue()]:
        decisions.reject(world.gate, left_over, "test")
    staged.reset()
    real.reset()
    before = snapshot(staged.root)
    for (tool, arguments), path in steps:
        ours, theirs = (side.agent.call(tool, **arguments) for side in sides)
        assert ours.failed == theirs.failed, (ours.text, theirs.text)
        asked = [(read, staged.read(*read), real.read(*read)) for read in reads(path)]
        for read, when_staged, when_applied in asked:
            assert when_staged() == when_applied(), read
    assert snapshot(staged.root) == before
    if not (ids := [entry.id for entry in world.queue()]):
        return
    if ending == "reject all":
        decisions.reject(world.gate, ids, "test")
        assert snapshot(staged.root) == before
    elif ending == "approve one by one":
        for number in ids:
            decisions.approve(world.gate, {number: 1}, "test")
        assert snapshot(staged.root) == snapshot(real.root)
    else:
        applied = decisions.approve(world.gate, dict.fromkeys(ids, 1), "test")
        assert snapshot(staged.root) == snapshot(real.root)
        if applied.plan.steps:
            undo_applied.undo(world.gate, [applied.id], "test")
        assert snapshot(staged.root) == before
