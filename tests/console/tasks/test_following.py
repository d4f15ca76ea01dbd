"""Starting tasks from the console, and following them there."""

import asyncio
import os
import threading
from unittest import mock

import pytest

from console.app.app import ConsoleApp
from console.queue import feed
from proxy.frontend import tasks
from proxy.util.errors import Refusal
from tests.console.scenes import demo_scenes, task_scenes
from tests.support import background
from tests.support.person import Person
from tests.support.project import Project

pytestmark = pytest.mark.usefixtures("bubblewrap", "git")
# It prints its prompt. A word in the prompt makes it do more.
AGENT = """
[agent.{name}]
start = ["sh", "-c", '''{script}''', "agent", "{{prompt}}"]
resume = ["sh", "-c", 'echo "Resumed: $1"', "agent", "{{prompt}}"]
"""
SCRIPT = r"""printf '{name} got [b]%s\a\n' "$1"; case "$1" in
    *write*) echo work > made; echo more > also;;
esac; case "$1" in
    *fetch*) curl -s http://late.test/ > /dev/null;;
    *ever*) sleep 600;;
    *wait*) until test -e go; do sleep 0.05; done;;
    *fail*) exit 3;;
esac"""
TEN_FILES = """
[agent.mine]
start = ["sh", "-c", '''
    for n in $(seq 0 9); do echo "first$n" > f$n; done; git add -A; git commit -qm "$0"
''', "{prompt}"]
resume = ["sh", "-c", '''
    echo "$0" | grep -x second > f3; git commit -qam Reword; echo Reworded
''', "{prompt}"]
"""


@pytest.fixture
def project(world):
    """The console's own process starts the agents, so it gets the world's variables alone."""
    (project := Project(world)).commit({"a": "a\n"})
    project.sh("git config user.name me; git config user.email me@example.invalid")
    with mock.patch.dict(os.environ, world.env | {"PATH": "/usr/bin:/bin"}, clear=True):
        yield project
        for now in tasks.current(world.gate):
            tasks.stop(world.gate, now.task.id)


@pytest.fixture
async def person(world, project, size):
    async with ConsoleApp(world.gate, [str(world.root)]).run_test(size=size) as pilot:
        yield Person(pilot)


def configure(world, *names, top=""):
    tables = (AGENT.format(name=name, script=SCRIPT.format(name=name)) for name in names)
    world.configure(top + "".join(tables))


async def start(world, prompt):
    return await asyncio.to_thread(background.start, world, prompt, agent="one")


def titles(person):
    return [row.listed.title for row in person.app.main.queue.rows if row.listed]


@pytest.mark.proof
@pytest.mark.anyio
async def test_a_task_is_started_watched_stopped_and_landed(world, project, person):
    configure(world, "one", "two")
    await person.sees("Press S to give an agent a task")
    await person.press("S", *"write", "escape", "S", "ctrl+j", *"wait", "enter")
    await person.sees("●\xa0one", "←/→ choose")  # It asks which agent.
    await person.press("right", "tab", "end", *"/absent", "enter")
    await person.sees("Start a task", "exist.", "●\xa0two", "wait")
    await person.until(lambda: person.app.screen.query_one("#cause").display)
    await person.press("tab", "tab", "down", "enter")

    await person.sees("◌ working write wait", "2 changes so far", "two got [b]write", "wait␇")
    assert "nothing waiting" in person.screen and person.app.title == "writegate"
    assert tasks.status_of(world.gate, 1).task.prompt == "write\nwait"
    await person.press("A")
    await person.hears("The agents are still working")
    await person.press("i")
    await person.decide("a")
    await person.sees("Approve 2 changes?", "Task 1 is still working")
    await person.press("escape", "i", "O")
    await person.sees("You: write", "two got [b]write", "ctrl+x stop")
    await person.press("ctrl+x")
    await person.sees("■ stopped")
    await person.press("escape")
    await person.sees("■ Stopped  2 changes to review.", "2 waiting")

    await person.press("a")  # On the story, this only brings the diff.
    await person.sees("+ work", "+ more")
    assert project.pending() == ["also", "made"]
    await person.press("i")
    await person.sees("■ Stopped")
    await person.press("L")
    await person.sees("1 commit on main:", "+ more")
    await person.decide("enter")
    await person.sees("Landed task 1", "Nothing is waiting")
    assert project.sh("git ls-files; git status -s") == "a\nalso\nmade\n"


@pytest.mark.anyio
async def test_what_needs_the_person_comes_first_and_is_announced_once(world, person, monkeypatch):
    log = world.base / "announced"
    configure(world, "one", top=f"notify_command = ['sh', '-c', 'echo \"$0\" >> {log}']\n")
    monkeypatch.setattr(ConsoleApp, "is_user_away", True)
    monkeypatch.setattr(feed, "_REORDER_SECONDS", 600)
    monkeypatch.setattr("console.widgets.base_app._QUIET_SECONDS", 0)
    await start(world, "wait for ever")
    await start(world, "write, and wait")
    await person.sees("◌ working wait for ever", "◌ working write, and")
    await person.press("j")
    await person.sees("2 changes so far")
    await start(world, "fail")
    await person.sees("✗ failed  fail", "1 failed")
    world.write({"go": ""})
    await person.sees("● ready   write, and", "● Ready  2 changes")
    await person.until(lambda: log.exists() and "Task 2" in log.read_text())
    assert log.read_text() == "Task 3 has failed: fail\nTask 2 is ready: write, and wait\n"

    # The tasks keep their places while keys are being pressed.
    assert titles(person).index("wait for ever") < titles(person).index("write, and wait")
    await person.press("v", "j")
    monkeypatch.setattr(feed, "_REORDER_SECONDS", 0)
    await person.until(lambda: titles(person) == ["write, and wait", "fail", "wait for ever"])
    assert person.app.main.queue.selected.label == "made"

    await person.press("j")
    await person.sees("✗ Failed  It ended with exit status 3.", "one got [b]fail", "r dismiss")
    await person.press("r")
    await person.answer("Dismiss task 3?")
    await person.sees_no("✗ failed")
    assert tasks.status_of(world.gate, 3).status == "done"
    # A task that has only left words to read comes after those with work to decide.
    await asyncio.to_thread(tasks.stop, world.gate, 1)
    await person.sees("■ stopped wait for ever")
    assert titles(person) == ["write, and wait", "wait for ever"]


@pytest.mark.anyio
async def test_the_next_prompt_starts_empty_and_a_failed_one_comes_back(world, person, monkeypatch):
    configure(world, "one")
    may_fail = threading.Event()

    def start_slowly(*_):
        may_fail.wait(30)
        raise Refusal("No room is left.")

    monkeypatch.setattr(tasks, "start", start_slowly)
    await person.press("S", *"first", "enter", "S")
    await person.sees("What should the agent do?")
    await person.press("escape")
    may_fail.set()
    await person.sees("No room is left.", "first")


@pytest.mark.anyio
@pytest.mark.new_interpreter
async def test_one_key_allows_a_refused_host_and_resumes_the_agent(world, network, person):
    configure(world, "one", top="hold = 0\n")
    # Only this first run uses the network, and the command starts it in the closed one.
    await start(world, "fetch")
    await person.sees("✓ Done", "late.test  nobody answered", " refused ", "H allow and resume")
    await person.until(lambda: person.app.main.story.guard.is_open)
    await person.press("H")
    await person.sees("Resumed: I have now allowed late.test.", "✓ Done")
    assert "nobody answered" not in person.screen
    assert [(a["host"], a["allowed"], a["scope"]) for a in world.json("hosts")] == [
        ("late.test", True, "task")
    ]
    await person.press("R")
    await person.answer("Reply to one, task 1", "go")
    await person.sees("Resumed: go")


@pytest.mark.proof
@pytest.mark.anyio
async def test_an_answer_leaves_the_selection_on_its_task(world, network, person):
    """The key that stops a task asks nothing, so it must not find another task selected."""
    world.configure(background.SHELL_AGENT)
    for script in ("curl -s http://late.test/; sleep 600", "sleep 600"):
        await asyncio.to_thread(background.start, world, script)
    await person.sees("? Asking", "1 connect late.test", "◌ working sleep 600")
    await person.press("j")
    await person.decide("N")
    await person.sees("late.test  refused by you")
    assert person.app.main.queue.selected.task == 1


@pytest.mark.proof
@pytest.mark.anyio
async def test_ten_files_and_a_comment_take_twenty_keys_from_prompt_to_commits(
    world, project, person
):
    """The person reads each file, marks it as viewed, and reads the second round's diff too."""
    world.configure(TEN_FILES)
    main, pressed = person.app.main, []

    async def press(key, *then_seen, text=""):
        pressed.append(key)
        await person.press(*text, key)
        await person.sees(*then_seen)

    await press("S", "What should the agent do?")
    await press("enter", "10 changes to review", "v review", text="Add")
    await press("v")
    for number in range(10):
        await person.sees(f"+ first{number}")
        if number == 3:
            await press("c", "Comment on f3")
            await press("enter", "not sent yet", text="second")
        await person.until(lambda: main.review.guard.is_shown)
        await press("v")
    await person.sees("All viewed")
    await person.sees_no("v review")
    await press("R", "with 1 comment", "with no")
    await press("enter", "Comments      ▎ f3", "Reworded", "f3  new  in 2 changes", "● Ready")
    await person.sees("11 changes to review, in 10 files.", "10 waiting")
    await press("i", "Only what changed since", "+ second", " sent ")
    await press("L", "2 commits on main")
    await person.until(lambda: person.app.screen.guard.is_open)
    await press("enter", "Landed task 1")
    assert len(pressed) <= 20
    assert project.sh("git log --format=%s -2; git status -s") == "Reword\nAdd\n"
    assert project.sh("git show HEAD:f3 HEAD:f9") == "second\nfirst9\n"


def test_screen(world, snap_compare):
    with demo_scenes.steady(), task_scenes.three_tasks(world):
        assert snap_compare(
            ConsoleApp(world.gate),
            terminal_size=task_scenes.SCENES["story"][1],
            run_before=lambda pilot: task_scenes.play("story", world, Person(pilot)),
        )
