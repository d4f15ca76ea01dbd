"""A change alters content and nothing else: mode, owner, attributes and other hard links stay."""

import ctypes
import os
import stat
import struct
import sys
from functools import partial

import pytest

from proxy.change.intents import Append, Copy, Delete, Edit, Move
from proxy.change.nodes import File
from proxy.change.text.replacement import Replacement
from proxy.system import libc
from proxy.system.xattrs import read_xattrs, write_xattrs
from tests.faults import tripwire
from tests.faults.scenarios import command, propose, write
from tests.support.world import Symlink, snapshot

STRANGER = 4321
REWRITES = {
    "write": write("a", "new\n"),
    "edit": Edit("a", (Replacement("old", "new"),)),
    "append": Append("a", File.of(b"new\n")),
    "copy-over": Copy("b", "a", overwrite=True),
}
as_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="changing owners needs root on Linux"
)


def metadata(path):
    status = path.lstat()
    xattrs = {} if path.is_symlink() else read_xattrs(str(path))
    return oct(status.st_mode), status.st_uid, status.st_gid, xattrs


def tag(path, name="user.origin", value=b"\x00\xff"):
    try:
        write_xattrs(str(path), read_xattrs(str(path)) | {name: value})
    except OSError as error:
        pytest.skip(f"this file system has no {name}: {error}")


def acl(user, owner_may=6):
    """As `setfacl -m u:USER:r` gives for mode 640, in the kernel's format."""
    entries = [(1, owner_may, -1), (2, 4, user), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def apply(world, *intents, **flags):
    propose(world, intents, **flags)
    assert command("approve", "--all").exit_code == 0


def undo_last(world):
    assert command("undo", str(next(world.gate.changes.newest_first()).id)).exit_code == 0


@pytest.fixture
def a(world):
    world.write({"a": "old\n", "b": "new\n"})
    return world.root / "a"


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_and_its_undo_keep_everything_but_the_content(world, a, name, staged):
    if os.geteuid() == 0:
        os.chown(a, STRANGER, STRANGER + 1)
    tag(a)
    a.chmod(0o6750)
    os.link(a, other := world.outside / "hard-link")
    before = metadata(a)
    apply(world, REWRITES[name], *staged * [write("c", "c")], stage=staged)
    assert a.read_text().endswith("new\n")
    assert metadata(a) == metadata(other) == before
    assert (other.read_text(), other.stat().st_nlink) == ("old\n", 1)
    undo_last(world)
    assert (a.read_text(), metadata(a)) == ("old\n", before)


@pytest.mark.parametrize("file_system", [tripwire.like_nfs, tripwire.like_fat])
def test_other_hard_links_stay_where_there_is_no_atomic_swap(world, a, file_system):
    os.link(a, other := world.root / "hard-link")
    world.cli("approve", *propose(world, [REWRITES["write"]]), prepare=file_system)
    assert (a.read_text(), other.read_text(), other.stat().st_nlink) == ("new\n", "old\n", 1)


def test_what_was_set_while_the_change_waited_is_kept(world, a):
    propose(world, [REWRITES["edit"]])
    tag(a)
    a.chmod(0o700)
    before = metadata(a)
    world.cli("approve", 1)
    assert metadata(a) == before


@pytest.mark.parametrize("has_its_own", [False, True])
def test_an_access_list_is_kept_and_none_is_inherited(world, a, has_its_own):
    tag(world.root, "system.posix_acl_default", acl(STRANGER))
    if has_its_own:
        tag(a, "system.posix_acl_access", acl(STRANGER + 1))
    before = metadata(a)
    apply(world, REWRITES["write"])
    assert metadata(a) == before


def test_a_new_file_is_as_any_program_would_make_it(world):
    tag(world.root, "system.posix_acl_default", acl(STRANGER, owner_may=7))
    apply(world, write("d/ours", "x"))
    world.write({"e/theirs": "x"})
    assert metadata(world.root / "d") == metadata(world.root / "e")
    assert metadata(world.root / "d/ours") == metadata(world.root / "e/theirs")


def _check_private(root, _, what):
    for path in root.glob(".writegate-*"):
        if path.stat().st_mode & 0o077:
            tripwire.kill(what)


def test_a_secret_is_at_no_step_readable_by_others(world, a):
    a.chmod(0o600)
    watch = partial(tripwire.at_every_step, partial(_check_private, world.root))
    world.cli("approve", *propose(world, [REWRITES["write"]]), prepare=watch)
    assert stat.S_IMODE(world.state.stat().st_mode) == 0o700


def _check_content(path, allowed, _, what):
    if (path.read_text() if path.exists() else None) not in allowed:
        tripwire.kill(what)


@pytest.mark.parametrize(
    ("file_system", "allowed"),
    [(None, ("old\n", "new\n")), (tripwire.like_nfs, ("old\n", None, "new\n"))],
)
def test_a_reader_never_finds_part_of_a_file(world, a, file_system, allowed):
    """With no atomic swap, the name is free for a moment, so that no save can be overwritten."""
    watch = partial(tripwire.at_every_step, partial(_check_content, a, allowed))
    prepare = partial(tripwire.together, file_system, watch)
    world.cli("approve", *propose(world, [REWRITES["write"]]), prepare=prepare)


@as_root
@pytest.mark.parametrize("how", ["delete-and-undo", "move-across"])
def test_a_tree_that_is_rebuilt_keeps_everything(world, mounts, how):
    world.write({"d/sub/x": "x", "d/link": Symlink("sub/x"), "d/empty": None})
    top = world.root / "d"
    os.mkfifo(top / "pipe")
    for path in (top, *top.rglob("*")):
        os.lchown(path, STRANGER, STRANGER)
    tag(top / "sub", "trusted.origin")
    (top / "sub/x").chmod(0o4400)
    (top / "empty").chmod(0o2700)
    os.utime(top / "sub/x", ns=(1, 1))

    def described(top):
        return {path.relative_to(top): metadata(path) for path in (top, *top.rglob("*"))}

    before = described(top)
    if how == "move-across":
        mounts.tmpfs(world.root / "other")
        apply(world, Move("d", "other/d"))
        top = world.root / "other/d"
    else:
        apply(world, Delete("d", recursive=True))
        undo_last(world)
    assert described(top) == before
    assert (top / "sub/x").stat().st_mtime_ns == 1


def _without(*capabilities):
    """Root, but as bound by owners and modes as anyone else."""
    header, sets = struct.pack("Ii", 0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.library.capget(header, sets) == 0
    sets[0] &= ~sum(1 << capability for capability in capabilities)
    assert libc.library.capset(header, sets) == 0


CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FSETID = 0, 1, 2, 4


@as_root
@pytest.mark.parametrize(
    ("owner", "mode", "lacking"), [(STRANGER, 0o666, CHOWN), (0, 0o2775, FSETID)]
)
def test_what_cannot_be_kept_is_refused(world, a, owner, mode, lacking):
    os.chown(a, owner, STRANGER)
    a.chmod(mode)
    before = snapshot(world.root), metadata(a)
    (number,) = propose(world, [REWRITES["write"]])
    result = world.cli("approve", number, prepare=partial(_without, lacking), status=1)
    assert f"The owner, mode or attributes of {a} cannot be kept" in result.stderr
    assert (snapshot(world.root), metadata(a)) == before


@as_root
def test_a_folder_that_can_be_written_but_not_listed(world):
    (world.root / "drop").mkdir(0o300)
    (number,) = propose(world, [write("drop/a", "x")])
    world.cli("approve", number, prepare=partial(_without, DAC_OVERRIDE, DAC_READ_SEARCH))
    assert world.read("drop/a") == b"x"
