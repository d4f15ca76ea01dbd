"""Disks that take several spellings for one name: Windows', a Mac's, and exFAT on Linux."""

import itertools
import os
import shutil
import subprocess
import sys
import unicodedata
from functools import partial

import pytest

from proxy.change.intents import Copy, Delete, Move, Patch
from proxy.system import case_folding
from proxy.util.errors import Refusal
from tests.faults import tripwire
from tests.support.desk import Desk, write
from tests.support.systems import ROOT

DENY = '[[rule]]\naction = "deny"\npaths = [".env", "keys"]\n'
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def world(world):
    """With a root that ignores case."""
    if (world.base / "ROOT").exists():
        yield world
        return
    if not (ROOT and all(map(shutil.which, ["mkfs.exfat", "mount.exfat-fuse"]))):
        assert not (ROOT and os.environ.get("CI")), "CI must have exfatprogs and exfat-fuse"
        pytest.skip("needs a disk that ignores case, or root, exfatprogs and exfat-fuse")
    (image := world.base / "image").touch()
    os.truncate(image, 8 << 20)
    subprocess.run(["mkfs.exfat", image], check=True, capture_output=True)
    mount = ["mount", "-t", "exfat-fuse", "-o", "loop", image, world.root]
    if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
        pytest.skip(f"this machine refuses the mount: {done.stderr.strip()}")
    try:
        (world.root / "project").mkdir()
        disk, world.root = world.root, world.root / "project"
        yield world
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(params=[False, True], ids=["held", "staged"])
def desk(world, request):
    return Desk(world, stage=request.param)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_move_changes_only_the_case_and_is_undone(world, desk, overwrite):
    world.write({"readme.md": "text"})
    change = desk.apply(Move("readme.md", "README.md", overwrite=overwrite))
    assert desk.files == {"README.md": "text"}
    desk.undo(change)
    assert desk.files == {"readme.md": "text"}


def test_a_path_leads_to_the_file_as_it_is_listed(world, desk):
    world.write({"Src/Main.py": "old"})
    assert desk.propose(write("SRC/main.PY")).paths == (str(world.root / "Src" / "Main.py"),)
    desk.approve_all()
    assert desk.files == {"Src/Main.py": "new"}
    assert case_folding.real(str(world.root / "src")) == str(world.root / "Src")


def renaming(old, new):
    return Patch(f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n", ".")


@pytest.mark.parametrize(
    ("asked", "after"),
    [
        ([write("New", "1"), write("new", "2")], {"a": "a", "d/b": "b", "New": "2"}),
        ([write("X/1"), write("x/2")], {"a": "a", "d/b": "b", "X/1": "new", "X/2": "new"}),
        ([write("a", "1"), write("A", "2")], {"a": "2", "d/b": "b"}),
        ([Delete("a"), write("A")], {"A": "new", "d/b": "b"}),
        ([Move("a", "A"), write("a")], {"A": "new", "d/b": "b"}),
        ([Move("a", "t"), Move("t", "A")], {"A": "a", "d/b": "b"}),
        ([Move("d", "D"), write("d/b")], {"a": "a", "D/b": "new"}),
        ([write("d/b"), Move("d", "D")], {"a": "a", "D/b": "new"}),
        ([Move("d/b", "d/c"), Move("a", "D/B")], {"d/B": "a", "d/c": "b"}),
        ([Delete("A"), Move("D/B", "A")], {"A": "b"}),
        ([Delete("d", True), Copy("a", "D/b")], {"a": "a", "D/b": "a"}),
        ([renaming("a", "A"), write("d/B")], {"A": "a", "d/b": "new"}),
    ],
)
def test_a_set_of_twins_is_applied_and_undone(world, asked, after):
    world.write(before := {"a": "a", "d/b": "b"})
    desk = Desk(world, stage=True)
    change = desk.apply(*asked)
    assert desk.files == after
    desk.undo(change)
    assert desk.files == before


def test_what_would_need_both_twins_is_refused(world, desk):
    world.write({"ab": "a"})
    both = "*** Begin Patch\n*** Add File: n\n+1\n*** Add File: N\n+2\n*** End Patch\n"
    with pytest.raises(Refusal, match="are one name on this disk"):
        desk.propose(Patch(both, "."))
    change = desk.apply(Delete("ab"))
    world.write({"Ab": "mine"})
    with pytest.raises(Refusal, match="are one name on this disk"):
        desk.undo(change)
    assert desk.files == {"Ab": "mine"}


def test_a_rule_holds_in_any_case(world, desk):
    world.write({".env": "secret", "a": "a"})
    world.configure(DENY)
    for intent in (write(".ENV"), Delete(".Env"), Move(".ENV", "b"), write("KEYS/new")):
        assert desk.is_denied(intent)
    with pytest.raises(Refusal, match="rule 1 denies"):
        desk.session.scope().resolve_readable(".ENV")


def test_a_deny_rule_holds_on_a_disk_that_is_still_empty(world):
    if world.root.name == "project":
        world.root.rmdir()
        world.root = world.root.parent
    world.configure(DENY)
    assert Desk(world).is_denied(write(".ENV"))


def test_only_a_guarding_rule_takes_a_ligature_for_its_letters(world):
    rule = '[[rule]]\naction = "{}"\npaths = ["{}"]\n'.format
    world.configure(rule("deny", ".ssh") + rule("deny", "Dockerfile") + rule("allow", "class"))
    desk = Desk(world)
    assert desk.is_denied(write(".\u00dfh/key")) and desk.is_denied(write("Docker\ufb01le"))
    assert desk.propose(write("cla\u00df")).state == "pending"


@pytest.mark.proof
def test_a_kill_at_every_step_of_a_change_of_case(world):
    world.write({"a": "text"})
    desk, step = Desk(world), world.base / "step"
    desk.propose(Move("a", "A"))
    for number in itertools.count():
        prepare = partial(tripwire.at_step, number, tripwire.kill, step)
        world.cli("approve", "1", prepare=prepare, status=None)
        pending = world.json("pending")
        assert desk.files == {"a" if pending else "A": "text"}, step.read_text()
        if not pending:
            break
    assert number > 2


@pytest.mark.skipif(sys.platform != "darwin", reason="only a Mac's disk ignores Unicode forms")
def test_a_move_changes_only_the_unicode_form(world, desk):
    world.write({DECOMPOSED: "text"})
    change = desk.apply(Move(DECOMPOSED, COMPOSED))
    assert desk.files == {COMPOSED: "text"}
    desk.undo(change)
    assert desk.files == {DECOMPOSED: "text"}


def test_two_unicode_forms_are_staged_as_one_file(world):
    desk = Desk(world, stage=True)
    desk.apply(write(COMPOSED, "1"), write(DECOMPOSED, "2"))
    assert desk.files == {COMPOSED: "2"}
