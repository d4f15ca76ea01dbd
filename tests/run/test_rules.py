"""Rules and grants act on a run's changes only when that is safe."""

import pytest

from proxy.change.concerns import Concern
from proxy.gate import access
from tests.run.test_changes import concerns
from tests.support.wire import until
from tests.support.world import numbered

ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


@pytest.mark.parametrize(("status", "left"), [(0, [".envrc"]), (1, ["a", ".envrc"])])
def test_allow_acts_only_at_a_good_end_and_never_on_a_marked_change(project, status, left):
    project.world.configure(ALLOW)
    shell = project.shell()
    shell.do("echo a > a")
    project.change("a")
    shell.do("echo b > .envrc")
    project.change(".envrc")
    assert project.tree() == {}
    assert ("1 applied by your rules" in shell.end(status)) == (status == 0)
    assert project.pending() == left and ("a" in project.tree()) == (status == 0)
    by = [change["decided_by"] for change in project.world.json("log") if change["decided"]]
    assert by == ["rule 1"] * (status == 0)


@pytest.mark.slow
def test_a_grant_acts_at_the_end_too(project):
    shell = project.shell()
    (agent,) = project.world.gate.agents.connected()
    access.grant(project.world.gate, agent.id, str(project.root / "docs"))
    shell.do("mkdir docs; echo a > docs/a; echo b > b")
    project.world.waiting(2)
    assert project.tree() == {}
    shell.end()
    assert project.pending() == ["b"] and project.world.read("docs/a") == b"a\n"


def test_deny_acts_at_once_and_the_copy_gets_its_file_back(project):
    project.world.configure('[[rule]]\naction = "deny"\npaths = ["lock"]\nkinds = ["write"]\n')
    project.world.write({"lock": "old\n"})
    shell = project.shell()
    shell.do("echo new > lock")
    shell.sees("lock", "old\n")
    assert "1 rejected by your rules" in shell.end()


@pytest.fixture
def dirty(project):
    project.world.configure(ALLOW)
    project.commit({"a": numbered(20), "b": "b\n", "c": "c\n", "clean": "clean\n"})
    project.world.write({"a": numbered(20, l2="mine"), "new": "untracked\n"})
    project.sh("rm b; echo staged >> c; git add c")
    return project


def test_a_passing_stash_wipes_nothing_and_leaves_nothing(dirty):
    before, shell = dirty.tree(), dirty.shell()
    shell.do("git stash -qu")
    assert [concerns(entry) for entry in dirty.world.waiting(4)] == [{Concern.REVERTS}] * 4
    shell.do("git stash pop -q")
    until(lambda: not dirty.pending(), "an empty queue")
    shell.end()
    assert dirty.tree() == before


def test_a_stash_that_is_left_waits_for_the_person_even_under_a_later_edit(dirty):
    before = dirty.tree()
    done = dirty.run("git stash -qu; sed -i s/line.18/theirs/ a; echo more >> clean")
    assert sorted(dirty.pending()) == ["a", "b", "c", "new"] and "4 marked" in done.stderr
    assert dirty.tree() == before | {"clean": ("0o100644", b"clean\nmore\n")}
    assert "It left a stash" in done.stderr


def test_work_on_top_of_uncommitted_work_is_not_marked(dirty):
    dirty.run("sed -i s/line.18/theirs/ a; echo more >> new; echo more >> c; echo other > b")
    assert not dirty.pending()
    assert dirty.world.read("a").decode() == numbered(20, l2="mine", l18="theirs")
