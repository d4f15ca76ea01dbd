"""A run's workspace and the project stay in step, and neither side loses anything."""

import os
import threading
from contextlib import closing, suppress

import pytest

from proxy.change.marks.concerns import Concern
from proxy.disk.nofollow import NoFollowDir, remove_tree
from proxy.disk.scan.project_tree import scan
from proxy.gate import edit_proposal
from proxy.gate.decisions import Stale
from proxy.workspace.dirty_paths import DirtyPaths
from tests.faults.size import FULL
from tests.proxy.workspace.test_changes import concerns
from tests.support.wire import until
from tests.support.world import Symlink, numbered, snapshot, write_tree


def test_a_rejection_and_an_edit_go_back_into_the_copy(sandboxed):
    world = sandboxed.world
    world.write({"a": "old\n", "b": "old\n", "c": "kept\n"})
    shell = sandboxed.shell()
    shell.do("echo new > a; echo new > b; rm c; mkdir d; echo new > d/e")
    world.cli("reject", *(sandboxed.change(name).id for name in ("a", "c", "d/e")))
    edit_proposal.revise(world.gate, world.gate.changes.get(sandboxed.change("b").id), b"edited\n")
    for name, text in {"a": "old\n", "b": "edited\n", "c": "kept\n", "d": None}.items():
        shell.sees(name, text)
    shell.end()
    assert sandboxed.pending() == ["b"]


def test_the_persons_saves_appear_in_the_copy_and_are_not_queued(sandboxed):
    many = {f"deep/node_modules/p{n}": "" for n in range(600)}
    sandboxed.world.write(
        {".gitignore": "node_modules\n", "a": "old\n", "b": "", "d/x": "", **many}
    )
    shell = sandboxed.shell()
    sandboxed.sh("echo new > t; mv t a; rm b; mv d e; mkdir -p deep/n; ln -s a l; chmod 700 e a")
    shell.sees("l", "new\n")
    sandboxed.sh("echo later > deep/n/f")
    shell.sees("deep/n/f", "later\n")
    assert shell.do("ls; stat -c %a a e") == "a\ndeep\ne\nl\n700\n700\n"
    assert "nothing to review" in shell.end()


def test_where_both_changed_a_file_it_is_merged_or_shown_as_a_conflict(project):
    project.world.write({"merged": numbered(20), "clash": numbered(20)})
    shell = project.shell()
    shell.do("sed -i s/line.2$/theirs/ merged clash")
    project.world.waiting(2)
    project.world.write({"merged": numbered(20, l18="mine"), "clash": numbered(20, l2="mine")})
    shell.sees("merged", numbered(20, l2="theirs", l18="mine"))
    until(lambda: project.change("clash").conflict, "the conflict")
    assert shell.do("cat clash") == numbered(20, l2="theirs")
    assert "1 in conflict" in shell.end()
    assert not project.change("merged").conflict


def test_a_file_that_the_command_holds_open_is_not_replaced_under_it(project):
    project.world.write({"log": numbered(9)})
    shell = project.shell()
    shell.do("exec 7>> log")
    project.world.write({"log": numbered(9, l1="mine"), "later": "x"})
    shell.sees("later", "x")
    shell.do("echo theirs >&7; exec 7>&-")
    shell.sees("log", numbered(9, l1="mine") + "theirs\n")


@pytest.mark.proof
def test_a_busy_command_saves_and_approvals_all_at_once_lose_no_line(sandboxed):
    world, rounds = sandboxed.world, 60 if FULL else 8
    world.write({"f": numbered(9)})
    shell = sandboxed.shell()
    shell.do(
        """n=0; while test ! -e stop; do
            n=$((n+1)); echo theirs $n >> f; echo $n > /tmp/count; sleep 0.$((n % 7))
        done & writer=$!"""
    )
    for number in range(rounds):
        sandboxed.sh(f"sed -i '1i mine {number}' f")
        until(lambda number=number: f"mine {number}\n" in shell.do("cat f"), "the save")
        if number % 2 and (queue := world.queue()):
            with suppress(Stale):
                world.approve(queue[len(queue) // 2].id)
    world.write({"stop": ""})
    count = int(shell.do("wait $writer; cat /tmp/count")) + 1
    shell.do(f"echo theirs {count} >> f")  # the last approval may have left nothing waiting
    shell.end()
    assert not any(entry.conflict or entry.warnings for entry in world.queue())
    sandboxed.approve_all()
    mine = "".join(f"mine {n}\n" for n in reversed(range(rounds)))
    theirs = "".join(f"theirs {n + 1}\n" for n in range(count))
    assert world.read("f").decode() == mine + numbered(9) + theirs


def test_a_write_from_an_older_read_is_marked(project):
    project.world.write({"f": "one\n"})
    shell = project.shell()
    shell.do("old=$(cat f)")
    project.world.write({"f": "one\nmine\n"})
    shell.sees("f", "one\nmine\n")
    shell.do('printf "%s\\ntheirs\\n" "$old" > f')
    assert concerns(project.change("f")) == {Concern.OVERRIDES}


def test_nothing_is_written_or_read_through_a_link_that_the_command_made(sandboxed):
    write_tree(other := sandboxed.world.base / "other", {"a": "a\n", "private": "secret\n"})
    sandboxed.world.write({"d/a": "a\n"})
    before, shell = snapshot(other), sandboxed.shell()
    shell.do(f"rm -r d; ln -s {other} d")
    sandboxed.world.write({"d/a": "mine\n", "d/new": "mine\n", "later": "x"})
    shell.sees("later", "x")
    shell.end()
    assert snapshot(other) == before
    assert b"secret\n" not in {p.read_bytes() for p in (sandboxed.world.state / "blobs").iterdir()}


def test_a_folder_that_keeps_turning_into_a_link_never_leads_out(tmp_path):
    write_tree(tmp_path, {"copy/d/f": "in", "out/f": "out", "copy/l": Symlink("../out")})
    files, done = NoFollowDir(str(tmp_path / "copy"), "/project"), threading.Event()

    def swap():
        while not done.is_set():
            files.exchange(str(tmp_path / "copy/l"), "/project/d")

    (swapper := threading.Thread(target=swap)).start()
    outcomes = {"in": 0, "refused": 0}
    try:
        while min(outcomes.values()) < 100:
            try:
                files.overwrite("/project/d/new", b"x", str(tmp_path / "draft"))
                with files.open("/project/d/f") as file:
                    outcomes[file.read().decode()] += 1
            except NotADirectoryError:
                outcomes["refused"] += 1
    finally:
        done.set()
        swapper.join()
    assert os.listdir(tmp_path / "out") == ["f"]


def test_a_copy_is_removed_however_deep_it_is(tmp_path):
    (top := tmp_path / "top").mkdir()
    folder = os.open(top, os.O_RDONLY)
    for _ in range(1200):
        os.mkdir("deeper", dir_fd=folder)
        outer, folder = folder, os.open("deeper", os.O_RDONLY, dir_fd=folder)
        os.close(outer)
    os.close(folder)
    remove_tree(str(top))
    assert not top.exists()


def test_a_save_is_heard_of_beside_a_large_folder_and_in_a_new_one(tmp_path):
    """Or only the sweeps would find it, seconds later."""
    write_tree(tmp_path, {f"app/modules/{n}/m": "" for n in range(60)} | {"app/src/a": ""})
    (tmp_path / ".gitignore").write_text("modules")
    heard = set()

    def hears(path):
        dirty_paths.follow(scan(str(tmp_path)).top)
        dirty_paths.take()
        (tmp_path / path).write_text("new")
        until(lambda: heard.update(dirty_paths.take(at_rest=True)) or path in heard, path)

    with closing(DirtyPaths(str(tmp_path), scan(str(tmp_path)).top)) as dirty_paths:
        hears("app/src/a")
        (tmp_path / "new").mkdir()
        hears("new/b")


def test_two_runs_work_side_by_side_and_see_what_is_approved(sandboxed):
    sandboxed.world.write({"f": numbered(20)})
    one, other = sandboxed.shell(), sandboxed.shell()
    one.do("sed -i s/line.2$/one/ f")
    first = sandboxed.change("f")
    other.do("sed -i s/line.18/other/ f")
    assert len({entry.task for entry in sandboxed.world.waiting(2)}) == 2
    assert other.do("cat f") == numbered(20, l18="other")
    sandboxed.world.approve(first.id)
    other.sees("f", numbered(20, l2="one", l18="other"))
    assert one.do("cat f") == numbered(20, l2="one")
    one.end()
    other.end()
    sandboxed.approve_all()
    assert sandboxed.world.read("f").decode() == numbered(20, l2="one", l18="other")
