"""The checkpoint that a task's first call takes, and going back to it."""

import os

from proxy.checkpoints import outside_changes
from tests.support.wire import until
from tests.support.world import edit, numbered, snapshot

ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


def task_of(world, name):
    return next(task.id for task in world.gate.tasks.all() if task.agent == name)


def test_a_first_call_takes_one_and_a_handshake_none(world):
    world.write({"a": "a\n"})
    agent = world.serve()
    assert world.json("checkpoints") == []
    for _ in range(2):
        agent.call("read_text_file", path="a")
    (taken,) = until(lambda: world.json("checkpoints"))
    assert (taken["occasion"], taken["task"]) == ("task", task_of(world, "tester"))


def test_a_read_does_not_wait_for_it_and_a_write_does(world):
    world.configure(ALLOW)
    world.write({"a": "a\n"})
    with world.gate.checkpoints.archive(str(world.root)).lock.held():
        agent = world.serve()
        write = agent.start("write_file", path="a", content="new\n")
        for _ in range(20):
            assert agent.call("read_text_file", path="a").text == "a\n"
        assert not write.future.done()
    write.reply()
    assert "-a\n+new\n" in world.cli("diff", "--task", 1).stdout


def test_a_task_is_taken_back_after_a_formatter_and_a_shell(world, sh):
    world.configure(ALLOW)
    world.write({"a.py": numbered(9), "docs/x": "x\n"})
    before, agent = snapshot(world.root), world.serve()
    agent.call("edit_file", path="a.py", edits=edit("line 3", "three"))
    sh("sed -i 's/e/E/' a.py; rm -r docs")
    agent.call("write_file", path="b.py", content="b\n")
    world.cli("undo", "--task", 1, status=1)
    assert "own work: a.py" not in world.cli("restore", "--task", 1, "--yes").stderr
    assert snapshot(world.root) == before


def test_what_other_tasks_applied_is_left(world):
    world.configure(ALLOW)
    world.write({"shared": numbered(20), "clash": "0\n", "moved": "m\n", "gone": "g\n"})
    one, other = world.serve(name="one"), world.serve(name="other")
    one.call("edit_file", path="shared", edits=edit("line 2\n", "one\n"))
    for name in ("clash", "moved", "new/one"):
        one.call("write_file", path=name, content="one\n")
    other.call("edit_file", path="shared", edits=edit("line 19", "other"))
    for name in ("clash", "new/other"):
        other.call("write_file", path=name, content="other\n")
    other.call("move_file", source="moved", destination="there")
    other.call("delete_path", path="gone")
    said = world.cli("restore", "--task", task_of(world, "one"), "--yes").stderr
    assert {name: data for name, (_, data) in snapshot(world.root).items() if data} == {
        "shared": numbered(20, l19="other").encode(),
        "clash": b"other\n",
        "there": b"m\n",
        "new/other": b"other\n",
    }
    assert "another task changed the same part: clash" in said


def test_it_warns_of_what_changed_after_the_task_was_last_active(world, sh):
    world.configure(ALLOW)
    world.write({"a": "a\n", "mine": "1\n"})
    agent = world.serve()
    agent.call("write_file", path="a", content="new\n")
    agent.close()
    until(
        lambda: (
            sh("echo 2 > mine")
            or os.stat(world.root / "mine").st_ctime > world.gate.tasks.get(1).active
        )
    )
    said = world.cli("restore", "--task", 1, "--dry-run").stderr
    assert "after task 1 was last active, so that may be your own work: mine\n" in said


def test_each_root_of_a_task_is_restored_in_one_change(world):
    world.configure(ALLOW)
    (second := world.base / "second").mkdir()
    agent = world.serve(roots=[world.root, second])
    for root in (world.root, second):
        agent.call("write_file", path=str(root / "new"), content="n\n")
    world.cli("restore", "--task", 1, "--yes")
    assert snapshot(world.root) == snapshot(second) == {}
    assert [change["kind"] for change in world.json("log")] == ["restore", "write", "write"]


def test_they_can_be_turned_off(world):
    world.configure(f"checkpoints = false\n{ALLOW}")
    world.serve().call("write_file", path="a", content="a\n")
    assert world.json("checkpoints") == []
    assert "has no checkpoint" in world.cli("restore", "--task", 1, status=1).stderr
    assert world.cli("checkpoint", world.root).stdout == "1\n"


def test_it_names_what_a_task_applied_before_it_had_a_checkpoint(world):
    world.configure("checkpoints = false")
    agent = world.serve("--stage")
    for name in "ab":
        agent.call("write_file", path=name, content="new\n")
    world.approve(1)
    agent.close()
    world.configure("")
    world.serve("--stage").call("write_file", path="c", content="new\n")
    world.approve(2, 3)
    assert "takes them back: #1\n" in world.cli("restore", "--task", 1, "--yes").stderr
    assert os.listdir(world.root) == ["a"]


def test_the_log_of_a_task_points_to_what_its_shell_did(world, sh):
    world.serve().call("list_directory", path=".")
    until(lambda: world.gate.checkpoints.of_task(1))
    since = outside_changes.before_command(world.gate, str(world.root), 1)
    sh(command := "echo a > a")
    outside_changes.after_command(world.gate, str(world.root), since, command, 1, "tester")
    assert "made 1 change, which --outside lists" in world.cli("log", "--task", 1).stderr
    assert command in world.cli("log", "--task", 1, "--outside").stdout


def test_a_home_folder_is_not_copied_unasked_and_the_gate_works_there(world):
    world.configure(ALLOW)
    (world.outside / "diary").write_text("private\n")
    agent = world.serve(roots=[world.outside])
    agent.call("write_file", path="a", content="a\n")
    assert (world.outside / "a").exists()
    assert all(b"private" not in blob.read_bytes() for blob in (world.state / "blobs").iterdir())
    listed = world.cli("checkpoints")
    assert listed.stdout == "No checkpoints.\n"
    for said in (agent.stderr, listed.stderr, world.cli("diff", "--task", 1, status=1).stderr):
        assert "A whole home folder" in said
