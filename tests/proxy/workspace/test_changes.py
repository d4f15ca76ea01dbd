"""What a command did, as changes in the queue."""

import os

from proxy.change.marks.concerns import Concern
from tests.support.wire import until
from tests.support.world import Symlink, numbered


def concerns(entry):
    return {mark.concern for mark in entry.warnings}


def test_each_kind_of_change_is_queued_and_approval_gives_the_bare_tree(sandboxed):
    sandboxed.commit(
        {
            **{name: f"{name}\n" for name in ("edit", "mode", "old", "gone", "dir/a", "dir/b")},
            "far": numbered(20),
            "link": Symlink("edit"),
            "swap": "file\n",
            "rm/x": "x\n",
        }
    )
    script = r"""
        echo more >> edit; chmod 755 mode; mv old new; rm gone; mv dir folder; rm -r rm
        ln -sfn mode link; mkdir -p empty/inner; mkdir -m 700 own; printf '\0\1\2' > own/binary
        rm swap; mkdir swap; echo in > swap/in; mv far near; sed -i s/line.3/three/ near
    """
    before, bare = sandboxed.tree(), sandboxed.bare(script)
    sandboxed.run(script)
    assert sandboxed.tree() == before
    assert sorted(sandboxed.pending()) == sorted(
        [
            "edit",
            "mode",
            "old→new",
            "gone",
            "dir→folder",
            "rm",
            "link",
            "empty/inner",
            "own",
            "own/binary",
            "swap",
            "far→near",
        ]
    )
    applied = sandboxed.approve_all()
    assert sandboxed.tree() == bare
    sandboxed.world.cli("undo", applied.id)
    assert sandboxed.tree() == before


def test_changes_arrive_while_it_runs_and_a_rewrite_is_a_new_change(sandboxed):
    shell = sandboxed.shell()
    shell.do("mkdir d; echo one > d/f")
    first = sandboxed.change("d/f")
    shell.do("echo two > d/f")
    sandboxed.world.waiting(2)
    assert [(e.revision, e.task, e.staged) for e in sandboxed.world.queue()] == [(1, 1, True)] * 2
    sandboxed.world.approve(first.id)
    assert sandboxed.world.read("d/f") == b"one\n"
    shell.end()
    sandboxed.approve_all()
    assert sandboxed.world.read("d/f") == b"two\n"


def test_what_came_and_went_leaves_the_queue_but_its_folder_stays(project):
    project.world.write({"a": "a\n"})
    shell = project.shell()
    shell.do("mkdir d; echo x > d/f; mv a b")
    project.world.waiting(2)
    shell.do("rm d/f; mv b a")
    until(lambda: project.pending() == ["d"], "only the folder")
    shell.do("test -d d")
    shell.end()
    assert project.pending() == ["d"]


def test_hunks_of_a_change_can_be_chosen(project):
    project.world.write({"f": numbered(30)})
    project.run("sed -i 's/line 2$/two/; s/line 28/late/' f")
    project.world.cli("approve", project.change("f").id, "--hunks", "2")
    assert project.world.read("f").decode() == numbered(30, l28="late")


def test_ignored_folders_are_usable_and_named_but_not_queued(sandboxed):
    many = {f"node_modules/p{n}": "p\n" for n in range(600)}
    ignored = {"pkg/__pycache__/a.pyc": "c", "build/old": "o", "dist/same": "s", ".env": "A=1\n"}
    patterns = "node_modules\n__pycache__\nbuild\ndist\nout\n.env\n"
    sandboxed.commit({".gitignore": patterns, "pkg/a.py": "a\n", **many, **ignored})
    done = sandboxed.run(
        """cat node_modules/p7 dist/same; echo x > node_modules/new || true
        rm -r pkg; echo y > build/old; mkdir out; echo z > out/z; echo B=2 >> .env""",
        *("--read", ".env"),
    )
    assert done.stdout == "p\ns"
    assert "finished: build/, node_modules/." in done.stderr and "dist/" not in done.stderr
    assert "not part of the review: pkg/__pycache__/." in done.stderr
    assert "days: out/z. To add one" in done.stderr
    assert sorted(sandboxed.pending()) == [".env", "pkg"]
    sandboxed.approve_all()
    assert sandboxed.world.read("build/old") == b"o"
    assert [path.name for path in sandboxed.kept()] == ["z"]
    assert os.listdir(sandboxed.root / "pkg") == ["__pycache__"]


def test_an_edited_gitignore_hides_nothing(project):
    project.run("echo 'hidden*' > .gitignore; head -c 2000000 /dev/zero > hidden.bin")
    assert project.pending() == [".gitignore", "hidden.bin"]


def test_a_denied_file_is_absent_and_outlives_the_removal_of_its_folder(sandboxed):
    sandboxed.world.configure('[[rule]]\naction = "deny"\npaths = ["**/*.key"]\n')
    sandboxed.commit({"pkg/a.py": "a\n", "pkg/id.key": "secret\n", "lib/b": "b", "lib/b.key": "b"})
    shell = sandboxed.shell()
    assert shell.do("ls pkg; git status -s") == "a.py\n"
    shell.do("rm -r pkg; mv lib other; echo mine > new.key")
    sandboxed.change("pkg")
    sandboxed.world.write({"later": "x"})
    shell.sees("later", "x")
    shell.do("test ! -e pkg")
    assert "new.key was not queued: a rule keeps it from being read" in shell.end()
    sandboxed.approve_all()
    assert sorted(sandboxed.tree()) == [
        "later",
        "lib",
        "lib/b.key",
        "other",
        "other/b",
        "pkg",
        "pkg/id.key",
    ]


def test_a_newly_ignored_folder_is_one_marked_change(project):
    shell = project.shell()
    shell.do(
        "mkdir -p app/node_modules/early; echo i > app/index.js; seq 3 > app/node_modules/early/a"
    )
    project.change("app/node_modules/early/a")
    shell.do("echo node_modules > app/.gitignore; (cd app/node_modules; seq 200 | split -l 1)")
    project.change("app/node_modules")
    shell.do("echo late > app/node_modules/late")
    shell.end()
    assert sorted(project.pending()) == ["app/.gitignore", "app/index.js", "app/node_modules"]
    entry = project.change("app/node_modules")
    assert concerns(entry) == {Concern.NEWLY_IGNORED} and entry.files == 202
    project.approve_all()
    assert len(os.listdir(project.root / "app/node_modules")) == 202


def test_odd_files_are_named_and_kept_and_stop_nothing(project):
    project.world.configure('max_file_size = "1KB"')
    project.world.write({"huge": "h" * 5000, "doomed": "d" * 5000, "idle": "i" * 5000})
    os.mkfifo(project.root / "theirs")
    done = project.run(
        r"""mkfifo pipe; echo x > "$(printf 'caf\351')"; seq 2000 > large; echo y >> huge
        rm doomed; echo fine > fine"""
    )
    assert project.pending() == ["fine"]
    for line in (
        "pipe was not queued: it is a pipe or a socket",
        "was not queued: its name is not UTF-8",
        "large was not queued: it is over max_file_size",
        "huge was not queued",
        "doomed is gone from the copy, and stays in the project",
        "is kept for 30 days in",
    ):
        assert line in done.stderr
    assert "idle" not in done.stderr and "theirs" not in done.stderr
    project.approve_all()
    kept = {os.fsencode(path.name) for path in project.kept()}
    assert kept == {b"pipe", b"caf\xe9", b"large", b"huge"}


def test_past_max_pending_the_rest_is_one_change(project):
    project.world.configure("max_pending = 10")
    bare = project.bare(script := "seq 40 | split -l 1")
    project.run(script)
    assert len(project.pending()) == 6
    project.approve_all()
    assert project.tree() == bare


def test_a_state_folder_inside_the_project_is_not_copied(project):
    inside = {"WRITEGATE_HOME": str(project.root / "state")}
    assert project.run("echo x > f; ls", env=inside).stdout == "f\n"
    assert "1 change waits" in project.run("echo x > g", env=inside).stderr


def test_a_deleted_file_is_called_a_delete_and_an_emptied_one_is_not(project):
    project.world.write({"emptied": "line\n", "gone": "line\n", "folder/file": "line\n"})
    project.run(": > emptied; rm -r gone folder")
    lines = map(str.split, project.world.cli("pending").stdout.splitlines())
    assert {os.path.relpath(path, project.root): kind for _, kind, path, *_ in lines} == {
        "emptied": "update",
        "gone": "delete",
        "folder": "delete",
    }
    assert sorted(entry["removal"] for entry in project.world.json("pending")) == [
        False,
        True,
        True,
    ]
    project.approve_all()
    assert project.world.cli("log").stdout.count("  delete  ") == 2
