"""`writegate run` as a person types it."""

import os
import signal

import pytest

from tests.support.terminal import Terminal
from tests.support.wire import DEADLINE, until


def test_streams_and_status_pass_through_and_our_words_go_to_stderr(sandboxed):
    done = sandboxed.run("cat; echo oops >&2; pwd; echo x > f; exit 7", input="in\n", status=7)
    assert done.stdout == f"in\n{sandboxed.root}\n"
    assert done.stderr.splitlines() == [
        "writegate: Task 1 starts.",
        "oops",
        "writegate: Task 1: 1 change waits for review (+1 −0).",
        "  new      f  +1 −0",
        "  Next: review with `writegate`. Then `writegate approve --task 1` applies it.",
    ]
    assert sandboxed.tree() == {}
    assert [(task["agent"], task["roots"]) for task in sandboxed.world.json("tasks")] == [
        ("sh", [str(sandboxed.root)])
    ]


def test_a_run_names_its_task_and_leads_its_summary_with_the_files(project):
    project.commit({".gitignore": "node_modules/\n", "a": "a\n", "b": "b\n", "c": "moves\n"})
    script = "echo $WRITEGATE_TASK | tee Cargo.lock z >> a; rm b; mv c d; mkdir node_modules"
    done = project.run(f"{script}; touch node_modules/x; echo $WRITEGATE_TASK")
    assert done.stdout == "1\n" and done.stderr.startswith("writegate: Task 1 starts.")
    *lines, note = done.stderr.partition("writegate: Task 1: ")[2].splitlines()
    assert lines == [
        "5 changes wait for review (+3 −1).",
        "  changed  a           +1 −0",
        "  deleted  b           +0 −1",
        "  moved    c → d       6 B",
        "  new      z           +1 −0",
        "  new      Cargo.lock  +1 −0",
        "  Next: review with `writegate`. Then `writegate land --task 1` commits it.",
    ]
    assert "node_modules/" in note
    (created,) = (e for e in project.world.json("pending") if e["paths"][0].endswith("z"))
    assert created["kind"] == "update"
    assert f"{created['id']}  new " in project.world.cli("pending").stdout


def test_a_summary_lists_a_file_once_however_often_it_changed(project):
    project.run("echo 1 > log")
    lines = project.run("echo 2 >> log", "--resume", 1).stderr.splitlines()
    assert [line for line in lines if " log " in line] == ["  new      log  2 changes"]


def test_a_summary_keeps_the_point_of_a_warning_and_words_an_endless_keep_days(project):
    project.commit({".gitignore": "notes/\n", "a": "a\n"})
    project.world.configure("keep_days = inf")
    said = project.run("mkdir notes; mv a notes").stderr
    assert "! deletes a, but does not put it at notes/a" in said
    assert "Not in the review, and kept for ever: notes/" in said


def test_a_run_that_changes_nothing_queues_nothing_and_leaves_nothing(project):
    project.commit({"a": "a\n"})
    done = project.run("touch a; cp a b; mv b a; mkdir d; rmdir d; git status -s")
    assert done.stderr.splitlines()[-1] == "writegate: Task 1: nothing to review."
    assert ".git" not in done.stderr
    assert project.world.json("log") == project.kept() == []


def test_the_root_is_gits_top_level_and_the_command_starts_where_it_was_typed(project):
    project.commit({"src/a": "a\n"})
    project.run("echo new > b; echo top > ../c", cwd=project.root / "src")
    assert project.pending() == ["c", "src/b"]


def test_a_named_root_is_where_a_command_from_elsewhere_starts(project):
    project.run("echo new > b", "--root", project.root, cwd=project.world.outside)
    assert project.pending() == ["b"]


def test_a_home_folder_is_refused_but_not_a_project_in_one_that_git_tracks(project):
    home = project.world.outside
    assert "is your whole home folder" in project.run("true", cwd=home, status=1).stderr
    assert "holds your whole home" in project.run("true", "--root", home.parent, status=1).stderr
    project.sh("git init -q . && mkdir shop", home)
    project.run("echo new > b", cwd=home / "shop")
    assert [entry.root for entry in project.world.queue()] == [str(home / "shop")]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Give the command"),
        (["--", ""], 2, "Give the command"),
        (["--no-network", "--", "true"], 2, "need the sandbox"),
        (["--root", "nowhere", "--", "true"], 1, "nowhere does not exist"),
        (["--resume", "9", "--", "true"], 1, "no task 9"),
        (["--", "no-such-program"], 127, "Cannot run 'no-such-program'"),
    ],
)
def test_a_mistake_is_named(project, arguments, status, cause):
    done = project.world.cli("run", "--no-sandbox", *arguments, cwd=project.root, status=status)
    assert cause in done.stderr and not project.kept()


def test_without_bubblewrap_it_refuses_and_never_falls_back(project):
    empty = {"PATH": str(project.world.outside)}
    command = "run", "--", "/bin/sh", "-c", "echo x > f"
    done = project.world.cli(*command, cwd=project.root, env=empty, status=1)
    assert "bubblewrap" in done.stderr and "--no-sandbox" in done.stderr
    assert project.tree() == {} and not project.pending()


def test_no_sandbox_works_in_the_copy_and_says_what_that_means(project):
    done = project.run("pwd; echo x > f")
    assert done.stdout.startswith(str(project.world.state / "runs"))
    assert done.stdout.endswith("/root\n")
    assert f"Nothing stops a write to {project.root}" in done.stderr
    assert project.tree() == {} and project.pending() == ["f"]


def test_no_sandbox_runs_a_script_with_no_first_line_as_a_shell_would(project):
    project.sh("echo 'echo ran $1' > plain; chmod +x plain; echo text > notes")
    done = project.world.cli("run", "--no-sandbox", "--", "./plain", "it", cwd=project.root)
    assert done.stdout == "ran it\n"
    for name, status in ("./notes", 126), ("x" * 300, 127):
        done = project.world.cli("run", "--no-sandbox", "--", name, cwd=project.root, status=status)
        assert "Cannot run" in done.stderr and not project.kept()


def test_no_sandbox_ends_what_the_command_left_behind(project):
    orphan = int(project.run("(setsid sleep 600 >/dev/null 2>&1 & echo $!)").stdout)
    with pytest.raises(ProcessLookupError):
        os.kill(orphan, 0)


def _terminated_as_the_command_starts():
    from proxy.sandbox import no_sandbox

    start = no_sandbox._start_process
    no_sandbox._start_process = lambda *how: (start(*how), signal.raise_signal(signal.SIGTERM))[0]


def test_a_signal_that_comes_as_the_command_starts_is_passed_on(project):
    project.run("exec sleep 600", prepare=_terminated_as_the_command_starts, status=143)


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGTERM, 143), (signal.SIGUSR1, 128 + signal.SIGUSR1), (signal.SIGINT, -2)],
)
def test_no_sandbox_passes_a_signal_on_and_still_queues_the_work(project, number, status):
    shell = project.shell()
    shell.do("echo x > f")
    shell.signal(number)
    assert shell.process.wait(DEADLINE) == status
    assert project.pending() == ["f"] and "1 change waits" in shell.stderr


@pytest.mark.new_interpreter
def test_on_a_terminal_it_offers_the_review(project):
    command = "run", "--no-sandbox", "--root", project.root, "--", "sh", "-c", "echo hi > f; exit 3"
    with Terminal(*command, env=project.world.env) as terminal:
        terminal.shows("Review it now?")
        terminal.type("\n")
        until(project.world.gate.presence.console_is_open)
        with Terminal(*command, env=project.world.env) as second:
            assert second.finish() == 3
            assert "1 change waits" in second.output and "Review it now?" not in second.output
        terminal.shows("waiting")
        terminal.type("q")
        assert terminal.finish() == 3
