import pytest

from tests.support.world import Symlink, edit, numbered, snapshot

CALLS = [
    ("write_file", {"path": "a.txt", "content": "new\n"}),
    ("write_file", {"path": "new/deep/file", "content": "new\n"}),
    ("append_text_file", {"path": "dir/run.sh", "content": "more\n"}),
    ("copy_path", {"from": "dir/blob", "to": "a.txt", "overwrite": True}),
    ("copy_path", {"from": "dir", "to": "copy"}),
    ("move_file", {"source": "copy", "destination": "other/place"}),
    ("create_directory", {"path": "made/here"}),
    ("delete_path", {"path": "dir", "recursive": True}),
]


@pytest.fixture
def states(world, agent):
    """The tree before and after each of the calls."""
    world.write({"a.txt": numbered(30), "dir/run.sh": "#!/bin/sh\n", "dir/blob": bytes(range(256))})
    world.write({"dir/empty": None, "dir/link": Symlink("../nowhere")})
    (world.root / "dir/run.sh").chmod(0o751)
    (world.root / "dir/empty").chmod(0o700)
    states = [snapshot(world.root)]
    for tool, arguments in CALLS:
        assert world.approved(agent, tool, **arguments).ok
        states.append(snapshot(world.root))
    return states


def test_each_kind_is_taken_back_exactly(world, states):
    for number in range(len(CALLS), 0, -1):
        world.cli("undo", number)
        assert snapshot(world.root) == states[number - 1]


def test_several_are_taken_back_at_once_and_that_can_be_undone(world, states):
    numbers = range(1, len(CALLS) + 1)
    assert "deleted file mode" in world.cli("undo", "--dry-run", *numbers).stdout
    assert snapshot(world.root) == states[-1]
    world.cli("undo", *numbers)
    assert snapshot(world.root) == states[0]
    undo, *changes = world.json("log")
    assert (undo["kind"], {entry["state"] for entry in changes}) == ("undo", {"undone"})
    assert "is undone" in world.cli("undo", 1, status=1).stderr
    world.cli("undo", undo["id"])
    assert snapshot(world.root) == states[-1]
    assert {entry["state"] for entry in world.json("log")[2:]} == {"applied"}


def test_later_work_elsewhere_in_the_file_is_kept(world, agent):
    world.write({"a.txt": numbered(30)})
    world.approved(agent, "edit_file", path="a.txt", edits=edit("line 15", "agent"))
    world.write({"a.txt": numbered(30, l1="mine", l15="agent")})
    (world.root / "a.txt").chmod(0o600)
    world.cli("undo", 1)
    assert snapshot(world.root) == {"a.txt": ("0o100600", numbered(30, l1="mine").encode())}


@pytest.mark.parametrize(
    ("number", "later"),
    [
        (2, {"new/deep/file": "new\nmine\n"}),
        (4, {"a.txt": b"\0mine"}),
        (6, {"copy": "mine"}),
        (7, {"made/here/mine": ""}),
        (8, {"dir/mine": ""}),
    ],
)
@pytest.mark.slow_cases
def test_an_undo_that_would_destroy_later_work_is_refused(world, states, number, later):
    world.write(later)
    before = snapshot(world.root)
    world.cli("undo", number, status=1)
    assert snapshot(world.root) == before


def test_several_are_all_undone_or_none(world, states):
    world.write({"new/deep/file": "mine\n"})
    before = snapshot(world.root)
    assert "Change 2 cannot be undone" in world.cli("undo", 2, 8, status=1).stderr
    assert snapshot(world.root) == before


def test_a_folder_that_holds_later_work_stays(world, agent):
    world.approved(agent, "write_file", path="new/file", content="x")
    world.write({"new/mine": "mine"})
    world.cli("undo", 1)
    assert list(snapshot(world.root)) == ["new", "new/mine"]


def test_an_undo_does_not_follow_a_folder_that_became_a_link(world, agent):
    world.write({"dir/file": "old"})
    world.approved(agent, "delete_path", path="dir/file")
    (world.root / "dir").rmdir()
    world.write({"dir": Symlink(world.outside)})
    assert "has become a link" in world.cli("undo", 1, status=1).stderr
    assert not snapshot(world.outside)


def test_a_change_too_large_to_save_says_so_and_is_approved_only_by_name(world):
    world.configure('keep_size = "1 KB"\n[[rule]]\naction = "allow"\npaths = ["**"]\n')
    world.write({"big": bytes(5000)})
    number, sent = world.held(world.serve(), "delete_path", path="big")
    assert "cannot be undone" in world.cli("pending").stdout
    assert "cannot be undone" in world.cli("approve", "--all", status=1).stderr
    world.cli("approve", number)
    assert sent.reply().ok
    assert "too large to save" in world.cli("undo", number, status=1).stderr


def test_an_undo_does_not_make_a_root_again(world, agent):
    world.write({"file": "old"})
    world.approved(agent, "delete_path", path="file")
    world.root.rmdir()
    assert "is gone" in world.cli("undo", 1, status=1).stderr
    world.root.mkdir()
    world.cli("undo", 1)
    assert world.read("file") == b"old"
