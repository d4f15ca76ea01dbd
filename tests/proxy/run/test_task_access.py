"""What a resumed run, a trial and the check inherit from a task."""

from dataclasses import replace

from proxy.change.access import Access
from proxy.change.tasks import Task
from proxy.run.task_access import for_run, for_trial, inherited_notice, to_remember


def stored(world, program):
    place = (str(world.outside),)
    access = Access(
        write=place, read=place, env=("A",), hosts=("a.test",), network="open", agent="codex"
    )
    gone = replace(access, write=(*place, str(world.outside / "gone")))
    return access, world.gate.tasks.add(Task(agent=program, started=0, access=gone)).id


def test_a_resumed_run_keeps_what_was_opened_and_adds_to_it(world):
    access, task = stored(world, "wrapper")
    assert for_run(world.gate, Access(), ["./wrapper"], task) == access
    assert inherited_notice(Access(), access).endswith(f"--write {world.outside}, --open-network.")
    assert inherited_notice(access, access) == ""
    flags = Access(env=("B",), network="none")
    assert for_run(world.gate, flags, ["claude"], task) == replace(
        access, env=("A", "B"), network="none", agent="claude-code"
    )


def test_another_program_does_not_get_the_task_s_agent(world):
    assert for_run(world.gate, Access(), ["make"], stored(world, "codex")[1]).agent == ""
    assert for_run(world.gate, Access(), ["npx", "jest"], stored(world, "npx")[1]).agent == ""


def test_an_agent_that_resumes_another_program_s_task_leaves_it_no_login():
    task = Task(agent="make", started=0, access=Access())
    assert to_remember(task, "codex", Access(env=("A",), agent="codex")) == Access(env=("A",))


def test_a_trial_gets_neither_the_agent_nor_the_writable_places(world):
    (access, task), (_, other) = stored(world, "codex"), stored(world, "codex")
    assert for_trial(world.gate, Access(), (), [task, task]) == replace(access, write=(), agent="")
    assert for_trial(world.gate, Access(), (), [task, other]) == Access()
