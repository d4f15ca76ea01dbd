"""An ordinary user among other people's files: nothing is queued that the system would refuse."""

import atexit
import ctypes
import json
import os
import shutil
import stat
import struct
import tempfile
from functools import partial
from pathlib import Path

import pytest

from proxy.change.records import Agent
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.system import libc
from tests.faults.scenarios import write
from tests.faults.test_metadata import DAC_READ_SEARCH, STRANGER, as_root
from tests.support.world import Symlink, World, edit, snapshot

pytestmark = as_root
USER, TEAM, OTHERS = 4000, 4001, 4002
KEEP_CAPABILITIES = 8


def as_user():
    """Who may still read anything, since Python may be installed in root's own folder."""
    assert libc.library.prctl(KEEP_CAPABILITIES, 1, 0, 0, 0) == 0
    os.setgroups([TEAM])
    os.setgid(USER)
    os.setuid(USER)
    sets = (ctypes.c_uint32 * 6)(1 << DAC_READ_SEARCH, 1 << DAC_READ_SEARCH)
    assert libc.library.capset(struct.pack("Ii", 0x20080522, 0), sets) == 0


@pytest.fixture
def world():
    """Not under pytest's own folder, which is private to root."""
    world = World(tempfile.mkdtemp())
    for folder in (world.base, world.root, world.outside):
        os.chown(folder, USER, USER)
    yield world
    world.close()
    shutil.rmtree(world.base)


def make(world, files):
    """Each value is the content, then the user, the group and the mode."""
    for name, (content, user, group, mode) in files.items():
        world.write({name: content})
        os.lchown(world.root / name, user, group)
        if not isinstance(content, Symlink):
            (world.root / name).chmod(mode)


def owned(path):
    status = Path(path).lstat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def cli(world, *arguments, **options):
    return world.cli(*arguments, prepare=as_user, **options)


@pytest.mark.parametrize("flags", [["--hold", "0"], ["--stage"]])
def test_what_could_not_keep_its_owner_or_be_removed_is_refused_at_once(world, flags):
    make(
        world,
        {
            "shared": ("old\n", STRANGER, TEAM, 0o664),
            "other-group": ("old\n", USER, OTHERS, 0o664),
            "mine": ("old\n", USER, USER, 0o644),
            "theirs": (None, STRANGER, TEAM, 0o755),
            "sub": (None, USER, USER, 0o755),
            "sub/tmp": (None, STRANGER, TEAM, 0o1777),
            "sub/tmp/a": ("old\n", STRANGER, TEAM, 0o666),
        },
    )
    before, agent = snapshot(world.root), world.serve(*flags, prepare=as_user)
    for path in ("shared", "other-group"):
        for tool, arguments in (
            ("write_file", {"path": path, "content": "new\n"}),
            ("edit_file", {"path": path, "edits": edit("old", "new")}),
            ("append_text_file", {"path": path, "content": "new\n"}),
        ):
            assert f"{world.root / path} cannot be kept" in agent.call(tool, **arguments).refusal
    for tool, arguments, cause in (
        ("delete_path", {"path": "sub/tmp/a"}, "sticky"),
        ("delete_path", {"path": "sub", "recursive": True}, "sticky"),
        ("move_file", {"source": "sub/tmp/a", "destination": "a"}, "sticky"),
        ("move_file", {"source": "theirs", "destination": "sub/theirs"}, "read-only"),
    ):
        assert cause in agent.call(tool, **arguments).refusal
    assert cli(world, "pending", "--json").stdout == "[]\n"
    assert snapshot(world.root) == before


def test_what_can_keep_its_owner_is_done(world):
    make(
        world,
        {
            "team": ("old\n", USER, TEAM, 0o2674),
            "inheriting": (None, USER, OTHERS, 0o2775),
            "inheriting/a": ("old\n", USER, OTHERS, 0o664),
            "theirs": ("old\n", STRANGER, OTHERS, 0o644),
        },
    )
    agent = world.serve("--hold", "0", prepare=as_user)
    for path in ("team", "inheriting/a"):
        agent.call("write_file", path=path, content="new\n")
    agent.call("move_file", source="theirs", destination="moved")
    cli(world, "approve", "--all")
    assert world.read("team") == world.read("inheriting/a") == b"new\n"
    assert owned(world.root / "team") == (USER, TEAM, 0o2674)
    assert owned(world.root / "inheriting/a") == (USER, OTHERS, 0o664)
    assert owned(world.root / "moved") == (STRANGER, OTHERS, 0o644)


def propose_forwarded(root):
    as_user()
    session = Session(Gate(), Agent(name="host", roots=(root,)), {})
    session.propose("Write", write("shared", "new\n"), forwarded=True)
    atexit.register(session.close)  # a forwarded change waits only while its agent is there


def test_another_program_may_write_a_shared_file_since_it_does_so_in_place(world):
    make(world, {"shared": ("old\n", STRANGER, TEAM, 0o664)})
    listed = world.cli("pending", "--json", prepare=partial(propose_forwarded, str(world.root)))
    (change,) = json.loads(listed.stdout)
    assert change["problem"] is None
    assert f"an undo could not give {world.root}/shared" in change["warnings"][0]


def test_an_undo_restores_all_content_and_says_beforehand_whose_it_will_be(world):
    make(
        world,
        {
            "d": (None, USER, USER, 0o755),
            "d/mine": ("mine\n", USER, TEAM, 0o640),
            "d/built": ("built\n", 0, 0, 0o4774),
            "d/shared": (None, STRANGER, TEAM, 0o2775),
            "d/shared/a": ("a\n", STRANGER, TEAM, 0o660),
            "d/link": (Symlink("mine"), STRANGER, OTHERS, 0),
        },
    )
    before, top = snapshot(world.root), world.root / "d"
    world.serve("--hold", "0", prepare=as_user).call("delete_path", path="d", recursive=True)
    shown = cli(world, "show", 1)
    assert f"an undo could not give {top}/built and 3 more" in shown.stdout + shown.stderr
    cli(world, "approve", 1)
    assert not top.exists()
    warning = f"cannot give {top}/built and 3 more"
    assert warning in cli(world, "undo", 1, "--dry-run").stderr
    assert warning in cli(world, "undo", 1).stderr
    contents = {path: content for path, (_, content) in snapshot(world.root).items()}
    assert contents == {path: content for path, (_, content) in before.items()}
    assert owned(top / "mine") == (USER, TEAM, 0o640)
    assert owned(top / "built") == (USER, USER, 0o744)
    assert owned(top / "shared") == (USER, TEAM, 0o2775)
    assert owned(top / "shared/a") == (USER, TEAM, 0o660)
