"""`writegate try`: a command on the project as approval would leave it."""

import os

import pytest

from tests.support.world import edit, numbered, snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")


def tried(world, script, *chosen, **options):
    options.setdefault("cwd", world.root)
    return world.cli("try", *chosen, "--", "sh", "-c", script, **options)


def test_it_sees_all_that_is_pending_here_and_keeps_nothing(world, agent, each_bubblewrap):
    world.write({"a": numbered(20), "gone": "", "old/b": "b\n"})
    stager = world.serve("--stage")
    world.held(agent, "edit_file", path="a", edits=edit("line 1\n", "held\n"))
    stager.call("edit_file", path="a", edits=edit("line 20", "staged"))
    stager.call("delete_path", path="gone")
    stager.call("move_file", source="old", destination="new")
    before = snapshot(world.root), world.queue()
    script = "pwd; grep -v line a; ls . new; touch c; mkdir ~/.codex; echo {} > ~/.codex/auth.json"
    done = tried(world, f"{script}; exit 3", status=3)
    assert done.stdout.split() == [str(world.root), "held", "staged", ".:", "a", "new", "new:", "b"]
    assert "Trying 4 changes" in done.stderr
    assert (snapshot(world.root), world.queue()) == before
    assert not snapshot(world.outside) and not os.listdir(world.state / "runs")


def test_numbers_and_a_task_narrow_it_from_any_folder(world, agent):
    stager = world.serve("--stage")
    stager.call("write_file", path="a", content="1")
    stager.call("append_text_file", path="a", content="2")
    stager.call("write_file", path="b", content="3")
    world.held(agent, "write_file", path="c", content="4")
    task = world.queue()[0].task
    for chosen, seen in {(2,): "12", (3, 4): "34", ("--task", task): "123"}.items():
        assert tried(world, "cat *", *chosen, cwd=world.outside).stdout == seen


def test_another_projects_changes_are_left_out(world):
    write_tree(world.base, {"other": None})
    world.serve("--stage", roots=[world.base / "other"]).call("write_file", path="a", content="")
    done = tried(world, "ls")
    assert not done.stdout and "Nothing is waiting" in done.stderr
    assert "None of these changes" in tried(world, "ls", 1, "--root", world.root, status=1).stderr


def test_the_project_of_a_change_is_the_repository_around_it(world):
    world.write({"shop/.git/HEAD": "ref: refs/heads/main\n", "shop/src": None})
    for number, root in enumerate((world.root, world.root / "shop/src"), 1):
        stager = world.serve("--stage", roots=[root])
        stager.call("write_file", path=str(world.root / f"shop/src/{number}"), content="")
        seen = tried(world, "pwd; ls src", number, cwd=world.outside).stdout
        assert seen == f"{world.root}/shop\n{number}\n"


def test_the_persons_own_edit_is_merged_or_the_change_is_refused(world, agent):
    world.write({"a": numbered(9)})
    world.held(agent, "write_file", path="a", content=numbered(9, l1="theirs"))
    world.write({"a": numbered(9, l9="mine")})
    assert tried(world, "cat a").stdout == numbered(9, l1="theirs", l9="mine")
    world.write({"a": numbered(9, l1="mine")})
    done = tried(world, "echo ran", status=1)
    assert not done.stdout and "Change 1 cannot be tried. It conflicts" in done.stderr
    world.cli("reject", 1)
    assert "already rejected" in tried(world, "echo ran", 1, status=1).stderr
    assert "must follow" in world.cli("try", "--", status=2).stderr


def test_a_change_that_the_copy_cannot_hold_is_named(world):
    world.write({".git/HEAD": "", ".gitignore": "build/\n", "build/old": ""})
    world.serve("--stage").call("write_file", path="build/new", content="")
    assert f"{world.root}/build/new" in tried(world, "true").stderr


def test_what_a_rule_hides_from_an_agent_is_hidden_from_its_code(world):
    world.write({"notes": "secret"})
    world.configure('[[rule]]\naction = "deny"\npaths = ["notes"]\nagents = ["wary"]\n')
    for name in ("trusted", "wary"):
        world.serve("--stage", name=name).call("write_file", path=name, content="")
    assert tried(world, "ls -A", 1).stdout == "notes\ntrusted\n"
    assert tried(world, "ls -A").stdout == "trusted\nwary\n"


def test_with_no_command_it_is_the_projects_check(world):
    def told(config, **options):
        world.configure(config)
        return world.cli("try", cwd=world.root, **options)

    assert 'check = "make test"' in told("", status=1).stderr
    every, own = 'check = "echo every"\n', f'[project."{world.root}"]\n'
    assert told(f'{every}[project."~/other"]\ncheck = "echo other"').stdout == "every\n"
    assert told(f'{every}{own}write = "~/cache"').stdout == "every\n"
    assert told(f'{every}{own}check = "echo own"').stdout == "own\n"
    assert "No check is set" in told(f'{every}{own}check = ""', status=1).stderr
    assert "chek: no such key (at line 3)" in told(f'{every}{own}chek = ""', status=1).stderr
    assert "start with ~ (at line 2)" in told(f"{every}[project.shop]", status=1).stderr


def test_an_empty_command_is_a_mistake(world):
    assert "must follow" in world.cli("try", "--", "", cwd=world.root, status=2).stderr
