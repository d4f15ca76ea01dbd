"""The console shows a task's branch and what is not in its review, and acts on both."""

import pytest

from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git")]
FILES = {".gitignore": "out/\n", "package.json": "{\n}\n"}
BRANCHES = """git init -qb main; git add -A; git commit -qm start; git switch -qc hotfix
git commit -q --allow-empty -m hotfix; git switch -q main"""


async def test_a_path_is_included_and_the_set_is_approved_on_another_branch(world, person):
    world.env |= IDENTITY
    with stepped(world, FILES, BRANCHES) as run:
        run.command(
            "echo changed >> package.json; mkdir out; echo first > out/a; echo second > out/b"
        )
        run.end()
        await person.sees("on main", "Not in the review: out/a, out/b. Press i")
        await person.press("I")
        await person.sees(f"task {run.task} test ", "enter include")
        await person.press("j", "enter")
        await person.sees("+ second", "Not in the review: out/a. Press i")
        run.person("git switch -q hotfix")
        await person.sees("belongs to the branch main, and you are on hotfix", "+ changed")
        await person.decide("a")
        await person.answer(f"Move task {run.task} here?")
        await person.sees("on hotfix")
        await person.sees_no("belongs to the branch")
        assert not (run.root / "out").exists()
        await person.decide("a")
        await person.answer("Approve 2 changes?")
        await person.hears("run `npm install` in")
        run.person("test $(ls out) = b; grep -q changed package.json")


async def test_a_conflict_is_named_before_a_task_leaves_its_branch(world, person):
    world.env |= IDENTITY
    with stepped(world, FILES, BRANCHES) as run:
        run.command("echo theirs > package.json")
        run.end()
        run.person("git switch -q hotfix; echo mine > package.json")
        await person.sees("you are on hotfix", "+ theirs")
        await person.decide("a")
        await person.sees("does not merge cleanly here", "conflicts here, in package.json.")
        await person.press("escape")
        await person.sees_no("move it anyway")
        assert world.gate.tasks.get(run.task).branch == "main"
        await person.decide("a")
        await person.answer("move it anyway")
        await person.sees("! Conflict", "on hotfix")
        assert (run.root / "package.json").read_text() == "mine\n"
