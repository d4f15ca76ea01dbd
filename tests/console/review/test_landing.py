"""Landing a task, and reading its commits, in the console."""

import asyncio

import pytest

from tests.support.project import Project
from tests.support.world import numbered

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git")]
IDENTIFY = "git config user.name me; git config user.email me@example.invalid"


@pytest.fixture
def project(world):
    return Project(world, "--no-sandbox")


async def test_two_tasks_on_one_file_each_land_with_one_key(project, person):
    project.commit({"a": numbered(40)})
    project.sh(IDENTIFY)
    first = "sed -i '1s/^/one/' a; git commit -qam '[b]First' -m 'Its body'; echo b > b"
    long = "x" * 300
    second = f"sed -i '20s/^/two/;40s/^/unwanted/' a; git commit -qam 'Second {long}'"
    for script in (first, second):
        await asyncio.to_thread(project.run, script)
    await person.sees("Task 2 also changes a.", "1 commit", "L land", "C commits")
    await person.press("C")
    await person.sees("Commits of task 1", "[b]First", "Its body", "oneline 1")
    await person.press("escape", "j", "L")  # on a file of the set
    await person.sees("2 commits on main:", "[b]First", "Add b")
    await person.press(*" too")
    await person.decide("enter")
    await person.sees("Landed task 1", "merged with it", "unwanted")
    assert "also changes" not in person.screen

    await person.waits_for_rest()
    await person.press("n", "space", "L")
    await person.sees("1 commit on main:", "  Second xxx", "xxx…")  # A subject takes one row.
    await person.decide("enter")
    await person.sees("Landed task 2")
    subjects = f"Second {long}\nAdd b too\n[b]First\nstart\n"
    assert project.sh("git log --format=%s; git status -s") == subjects
    assert project.sh("git grep -c -e one -e two -e unwanted HEAD") == "HEAD:a:2\n"

    await person.press("u")
    await person.sees("It also takes 1 commit off main.")
    await person.decide("enter")
    await person.answer("Put task 2 back in review?")
    await person.sees("task 2 is back in review")
    assert project.sh("git log -1 --format=%s; git status -s") == "Add b too\n"


async def test_approved_work_lands_later_and_can_be_squashed(project, person):
    project.commit({"a": "a\n"})
    project.sh(IDENTIFY)
    await asyncio.to_thread(project.run, "echo 1 >> a; git commit -qam One; echo 2 >> a")
    await person.sees("L land")
    await person.decide("a")
    await person.sees("Nothing is waiting")
    project.sh("git switch -qd")
    await person.press("L")
    await person.hears("HEAD is detached")
    project.sh("git switch -q main")
    await person.press("L")
    await person.sees("2 commits on main:")
    await person.press("ctrl+s")
    await person.sees("1 commit on main:")
    await person.decide("enter")
    await person.sees("Landed task 1")
    assert project.sh("git log --format=%s; git status -s") == "One\nstart\n"
