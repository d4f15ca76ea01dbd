"""Whatever a change destroys is saved first, once, and intact."""

import hashlib
from functools import partial

import pytest

from proxy.change.intents import Copy, Delete, Move
from tests.faults import tripwire
from tests.faults.scenarios import command, propose, write

DESTROYING = [
    write("d/a", "new"),
    Delete("d", recursive=True),
    Move("b", "d/a", overwrite=True),
    Copy("b", "d/a", overwrite=True),
]


def blob(world, content):
    return world.state / "blobs" / hashlib.sha256(content).hexdigest()


def _kill_at_first_touch(root, _, what):
    if str(root) in what or what == "_rename":
        tripwire.kill(what)


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("rot")])
@pytest.mark.parametrize("intent", DESTROYING)
def test_it_is_saved_before_the_root_is_touched_even_if_its_first_copy_was_harmed(
    world, intent, harm
):
    world.write({"d/a": "old", "b": "new"})
    (number,) = propose(world, [intent])
    harm(blob(world, b"old"))
    prepare = partial(tripwire.at_every_step, partial(_kill_at_first_touch, world.root))
    world.cli("approve", number, prepare=prepare, status=-9)
    assert blob(world, b"old").read_bytes() == b"old"


def test_equal_content_is_kept_once(world):
    world.write({"a": "same", "b": "same"})
    propose(world, [write("a", "new"), write("b", "new"), write("c", "same")])
    command("approve", "--all")
    assert set((world.state / "blobs").iterdir()) == {blob(world, b"same"), blob(world, b"new")}


@pytest.mark.parametrize(("damaged", "action"), [(b"new", "approve"), (b"old", "undo")])
def test_damaged_content_is_never_written(world, damaged, action):
    world.write({"a": "old"})
    propose(world, [write("a", "new")])
    if action == "undo":
        command("approve", "1")
    before = world.read("a")
    blob(world, damaged).write_text("rot")
    assert "damaged" in world.cli(action, 1, status=1).stderr
    assert world.read("a") == before
