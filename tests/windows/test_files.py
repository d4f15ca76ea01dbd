"""What only Windows does to names, modes, open files and access lists."""

import ctypes
import os
import stat
from contextlib import contextmanager

import pytest

from proxy.change.intents import Copy, Delete, Mkdir, Move, Patch
from proxy.disk.files import DISK
from proxy.util.errors import Refusal
from tests.support.desk import Desk, write
from tests.support.systems import WINE, only_windows
from tests.support.world import write_tree

pytestmark = only_windows
DENY = "[[rule]]\naction = '{}'\npaths = ['{}']\n"


@pytest.fixture
def desk(world):
    return Desk(world)


def test_a_name_that_windows_takes_for_another_is_refused(world, desk):
    world.write({"a": "a"})
    names = {
        "dot or space": [".env.", ".mcp.json.", ".env ", ".git./config", "a. .", "..."],
        "hidden stream": [".env::$DATA", "ab:hidden", ".git::$INDEX_ALLOCATION/config"],
        "a device": ["NUL", "con.txt", "d/Aux .c", "COM1", "lpt\u00b9", "CONOUT$"],
        "control character": ["a*", ".e<", 'a"b', "a\tb"],
        "device's path": ["\\\\.\\NUL", "\\\\?\\Volume{0}\\a", "//./pipe/a"],
    }
    for cause, name in ((key, each) for key in names for each in names[key]):
        for intent in (write(name), Mkdir(name), Move("a", name), Copy("a", name), Delete(name)):
            with pytest.raises(Refusal, match=cause):
                desk.propose(intent)
    with pytest.raises(Refusal, match="dot or space"):
        desk.propose(Patch("--- /dev/null\n+++ b/.env.\n@@ -0,0 +1 @@\n+a\n", "."))
    assert desk.apply(write("console.txt")) and desk.files == {"a": "a", "console.txt": "new"}


def test_every_way_to_write_a_path_leads_to_one(world, desk):
    path = str(world.root / "a")
    uri = (world.root / "a").as_uri()
    for asked in (path.upper()[:-1] + "a", path.lower(), path[2:], f"\\\\?\\{path}", uri):
        assert desk.session.scope().resolve(asked) == path


def test_a_short_name_meets_the_rules_and_marks_of_the_long_one(world, desk):
    world.write({".env.local": "secret", ".github/workflows/a.yml": ""})
    world.configure(DENY.format("deny", ".env.local"))
    secret, folder = short_name(world.root / ".env.local"), short_name(world.root / ".github")
    for intent in (write(secret), Delete(secret), Move(secret, "b"), Copy(secret, "b")):
        assert desk.is_denied(intent)
    assert desk.propose(Delete(f"{folder}/workflows/a.yml")).warnings


def short_name(path):
    ctypes.windll.kernel32.GetShortPathNameW(
        str(path), found := ctypes.create_unicode_buffer(999), 999
    )
    if "~" not in (name := os.path.basename(found.value)):
        pytest.skip("this disk makes no short names")
    return name


@pytest.mark.parametrize(
    "glob",
    [
        "keys\\*.pem",
        "{root}\\keys\\**",
        "{root}\\KEYS",
        "{forward}/keys/*",
        "{drive}/**/*.pem",
        "{drive}\\**\\keys",
        "~\\..\\root\\keys",
    ],
)
def test_a_deny_may_have_backslashes_and_a_drive(world, desk, glob):
    places = {
        "root": world.root,
        "forward": world.root.as_posix(),
        "drive": world.root.drive.lower(),
    }
    world.configure(DENY.format("deny", glob.format(**places)))
    assert desk.is_denied(write("keys/id.pem"))
    assert desk.propose(write("other.txt")).state == "pending"


@pytest.mark.parametrize("glob", ["{}/docs/**", "~/../root/docs/**"])
def test_an_allow_may_start_at_a_drive_or_at_home(world, desk, glob):
    world.configure(DENY.format("allow", glob.format(world.root.as_posix())))
    assert desk.propose(write("docs/a")).state == "applied"
    assert desk.propose(write("a")).state == "pending"


@pytest.mark.parametrize("name", ["a.bat", "a.cmd", "a.exe", "d/a.com"])
def test_a_program_is_rewritten_deleted_and_brought_back(world, desk, name):
    world.write({name: "old"})
    desk.apply(write(name))
    desk.undo(desk.apply(Delete(name.partition("/")[0], True)))
    assert desk.files == {name: "new"}


def test_a_patch_may_set_a_mode_that_windows_lacks(world, desk):
    world.write({"a": "1\n"})
    head = "diff --git a/a b/a\nold mode 100644\nnew mode 100755\n--- a/a\n+++ b/a\n"
    desk.apply(Patch(head + "@@ -1 +1 @@\n-1\n+2\n", "."))
    assert desk.files == {"a": "2\n"}


@contextmanager
def locked(path):
    """As Word keeps a document: nobody else may even read it."""
    import _winapi

    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@pytest.mark.parametrize(
    ("holding", "asked", "after"),
    [
        (open, [write("b")], {"a": "a", "b": "new"}),
        (open, [Delete("b")], {"a": "a"}),
        (open, [Move("b", "c")], {"a": "a", "c": "b"}),
        (open, [write("a"), write("b")], {"a": "new", "b": "new"}),
        (locked, [write("b")], {"a": "a", "b": "new"}),
        (locked, [write("a"), write("b")], {"a": "new", "b": "new"}),
    ],
)
def test_a_change_to_an_open_file_stays_pending(world, holding, asked, after):
    world.write(before := {"a": "a", "b": "b"})
    desk = Desk(world, stage=len(asked) > 1)
    for intent in asked:
        desk.propose(intent)
    refused = r"Nothing was written, and change \d is still pending\. Another program has it open"
    with holding(world.root / "b"), pytest.raises(Refusal, match=refused):
        desk.approve_all()
    assert (desk.files, len(world.queue())) == (before, len(asked))
    desk.approve_all()
    assert desk.files == after


def test_a_file_that_is_soon_closed_is_waited_for(world, desk, monkeypatch):
    world.write({"a": "old"})
    desk.propose(write("a"))
    with open(world.root / "a") as file:
        monkeypatch.setattr("proxy.system.windows.time.sleep", lambda _: file.close())
        desk.approve_all()
        assert file.closed
    assert desk.files == {"a": "new"}


def test_our_own_reading_keeps_nobody_from_a_file(world):
    world.write({"a": "old"})
    with DISK.open(str(world.root / "a")) as file:
        os.rename(world.root / "a", world.root / "b")
        assert file.read() == b"old"


def test_an_access_list_outlasts_a_rewrite_and_an_undone_delete(world, desk):
    import win32api
    import win32security as security

    world.write({"a": "old"})
    path = str(world.root / "a")
    usual = who_may(path)
    token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
    user = security.ConvertSidToStringSid(
        security.GetTokenInformation(token, security.TokenUser)[0]
    )
    ours = security.ConvertStringSecurityDescriptorToSecurityDescriptor(f"D:P(A;;FA;;;{user})", 1)
    security.SetFileSecurity(path, security.DACL_SECURITY_INFORMATION, ours)
    if WINE:  # it adds the folder's entries even to a list that is protected from them
        security.SetFileSecurity(str(world.root), security.DACL_SECURITY_INFORMATION, ours)
    assert (private := who_may(path)) != usual
    desk.apply(write("a"))
    assert who_may(path) == private
    desk.undo(desk.apply(Delete("a")))
    assert (desk.files, who_may(path)) == ({"a": "new"}, private)


def who_may(path):
    import win32security as security

    found = security.GetFileSecurity(path, security.DACL_SECURITY_INFORMATION)
    acl = found.GetSecurityDescriptorDacl()
    return {str(acl.GetAce(number)[2]) for number in range(acl.GetAceCount())}


def test_a_hidden_file_stays_hidden(world, desk):
    world.write({"a": "old"})
    ctypes.windll.kernel32.SetFileAttributesW(str(world.root / "a"), stat.FILE_ATTRIBUTE_HIDDEN)
    if not (world.root / "a").stat().st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN:
        pytest.skip("this disk cannot hide a file")
    desk.apply(write("a"))
    desk.undo(desk.apply(Delete("a")))
    assert (world.root / "a").stat().st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN


@pytest.mark.skipif(WINE, reason="Wine has no junctions")
def test_a_junction_is_a_link_and_what_it_leads_to_is_left_alone(world, desk):
    import _winapi

    write_tree(world.outside, {"store/a": "theirs"})
    world.write({"modules": None})
    _winapi.CreateJunction(str(world.outside / "store"), str(world.root / "modules" / "j"))
    with pytest.raises(Refusal, match="outside allowed directories"):
        desk.propose(write("modules/j/a"))
    change = desk.apply(Delete("modules", True))
    assert (world.outside / "store" / "a").read_text() == "theirs"
    desk.undo(change)
    assert (world.root / "modules" / "j").resolve() == world.outside / "store"
