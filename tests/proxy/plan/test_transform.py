"""The intent "this path was A and is now B"."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.change.intents import Transform, Transition
from proxy.change.nodes import File, Folder, Link, Meta
from proxy.disk.apply.temporary_trees import build
from proxy.gate import edit_proposal
from proxy.history import undo_applied
from proxy.review.pending_change import load_review
from proxy.util.errors import Refusal
from tests.faults.scenarios import propose
from tests.faults.size import FULL
from tests.support.world import Symlink, numbered, snapshot


def text(content, mode=None):
    return File.of(content.encode(), mode and Meta(mode))


def change(world, *transitions, **flags):
    (number,) = propose(world, [Transform(tuple(Transition(*t) for t in transitions))], **flags)
    return number


files = st.builds(text, st.sampled_from(["", "a\n", "b\n"]), st.sampled_from([0o644, 0o755, 0o400]))
nodes = st.recursive(
    files | st.builds(Link, st.sampled_from(["a", ".."])),
    lambda inner: st.builds(
        Folder,
        st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
        st.builds(Meta, st.sampled_from([0o755, 0o700])),
    ),
    max_leaves=6,
)


def plant(folder, node):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if node:
        build(str(folder / "top"), node, "top", lambda file: file)
    return snapshot(folder)


@pytest.mark.proof
@settings(max_examples=3000 if FULL else 80)
@given(was=st.none() | nodes, now=st.none() | nodes, moved=st.booleans())
def test_any_node_becomes_any_other_and_is_undone(world, was, now, moved):
    after, before = plant(world.root, now), plant(world.root, was)
    if moved and was and now:
        os.rename(world.root / "top", world.root / "old")
        before = snapshot(world.root)
    if number := change(world, ("top", was, now, "old" * bool(moved and was and now))):
        world.approve(number)
    assert snapshot(world.root) == after
    if number:
        undo_applied.undo(world.gate, [number], "test")
    assert snapshot(world.root) == before


def test_only_what_a_lists_is_removed(world):
    world.write({"d/known": "x", "d/sub/known": "x", "d/sub/mine": "mine"})
    was = Folder({"known": text("x"), "sub": Folder({"known": text("x")})})
    with pytest.raises(Refusal, match="it also holds sub"):
        change(world, ("d", was, text("a file")))
    world.approve(change(world, ("d", was, None)))
    assert list(snapshot(world.root)) == ["d", "d/sub", "d/sub/mine"]


def test_a_is_the_base_of_a_merge_that_keeps_the_persons_mode(world):
    world.write({"a": numbered(20, l18="mine")})
    (world.root / "a").chmod(0o600)
    number = change(world, ("a", text(numbered(20), 0o644), text(numbered(20, l2="new"), 0o644)))
    assert "It was merged" in world.approve(number).note
    assert snapshot(world.root) == {"a": ("0o100600", numbered(20, l2="new", l18="mine").encode())}


@pytest.mark.parametrize(
    ("disk", "was", "now"),
    [
        ({"a": "mine\n"}, text("old\n"), text("new\n")),
        ({"a": "mine\n"}, text("old\n"), None),
        ({"a": "mine\n"}, None, text("new\n")),
        ({}, text("old\n"), text("new\n")),
        ({"a": b"\0mine"}, text("\0old"), text("\0new")),
    ],
    ids=["both-wrote", "deleted", "both-created", "person-deleted", "binary"],
)
def test_other_work_is_never_overridden_in_silence(world, disk, was, now):
    world.write(disk)
    assert world.gate.changes.get(change(world, ("a", was, now))).conflict


def test_an_edited_transition_keeps_its_move_and_its_mode(world):
    world.write({"a": "old\n"})
    number = change(world, ("b", text("old\n", 0o644), text("new\n", 0o755), "a"))
    edit_proposal.revise(world.gate, load_review(world.gate, [number]).change, b"edited\n")
    assert "The person edited it" in world.approve(number).note
    assert snapshot(world.root) == {"b": ("0o100755", b"edited\n")}


def test_a_folders_mode_changes_in_place_in_a_set_too(world):
    world.write({"d/unlisted": "x"})
    inode = (world.root / "d").stat().st_ino
    chmod = Transform((Transition("d", Folder({}, Meta(0o755)), Folder({}, Meta(0o700))),))
    world.approve(
        *propose(world, [chmod, Transform((Transition("d/n", None, text("n")),))], stage=True)
    )
    assert snapshot(world.root)["d"][0] == "0o40700" and world.read("d/n") == b"n"
    assert (world.root / "d").stat().st_ino == inode


def test_the_boundary_and_the_rules_hold_inside_a_tree(world):
    world.write({"out": Symlink(world.outside), "d": None, "alias": Symlink("d")})
    world.configure('[[rule]]\naction = "deny"\npaths = ["**/.env"]\n')
    for transitions, cause in (
        ([("out/x", None, text("x"))], "outside allowed"),
        ([("out", Folder(), Folder({"x": text("x")}))], "has become a link"),
        ([("new", None, Folder({".env": text("x")}))], "rule 1 denies"),
        ([("d/x", None, text("1")), ("alias/x", None, text("2"))], "changed twice"),
    ):
        with pytest.raises(Refusal, match=cause):
            change(world, *transitions)
