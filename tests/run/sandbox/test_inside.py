"""Writegate's own commands, started inside a run by the agent."""

import pytest

from tests.support.sandboxes import inside
from tests.support.wire import until
from tests.support.world import WRITEGATE, snapshot

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def serving(world):
    """`serve` as a client's config would start it, with a state folder that it names itself."""

    def start(*arguments):
        serve = ["env", f"WRITEGATE_HOME={world.state}", *WRITEGATE, "serve", *arguments]
        return world.spawn(*WRITEGATE, "run", "--root", world.root, "--", *serve).handshake("agent")

    return start


def test_serve_writes_the_copy_at_once_and_passes_on_a_reason(world, serving):
    world.write({"a.txt": "old\n"})
    agent = serving(world.root, "--stage")
    assert agent.call("write_file", path="a.txt", content="new\n").ok
    assert agent.call("read_text_file", path="a.txt").text == "new\n"
    (change,) = world.waiting()
    assert (change.agent, world.read("a.txt")) == ("env", b"old\n")
    world.cli("reject", change.id, "--reason", "Keep the old word.")
    told = []

    def read():
        told.append(agent.call("read_text_file", path="a.txt").text)
        return told[-1]

    until(lambda: read().startswith("old\n"))
    read()
    assert "".join(told).count("Keep the old word.") == 1
    assert not world.queue() and len(world.json("tasks")) == 1


def test_serve_refuses_what_a_rule_denies_or_no_review_would_show(world, serving):
    world.configure('[[rule]]\naction = "deny"\npaths = ["*.lock"]\nkinds = ["write"]\n')
    agent = serving(world.root, world.outside)
    assert "Rule 1 denies" in agent.call("write_file", path="a.lock", content="").text
    elsewhere = agent.call("write_file", path=str(world.outside / "a"), content="")
    assert f"only changes to files in {world.root}" in elsewhere.refusal
    assert agent.call("request_directory", path="/usr", reason="to look").refusal
    assert not world.queue() and not snapshot(world.outside)


def test_no_command_inside_decides(world, agent):
    number, _ = world.held(agent, "write_file", path="a.txt", content="a")
    commands = (f"approve {number}", "approve --all", f"reject {number}", "run -- true")
    script = ";".join(f"{WRITEGATE[0]} {command}; echo $?" for command in commands)
    done = inside(world, f"{script}; WRITEGATE_HOME=/tmp/other {WRITEGATE[0]} approve --all; :")
    assert done.stdout.split() == ["1"] * 4
    assert done.stderr.count("This is inside `writegate run`") == 5
    assert [entry.id for entry in world.queue()] == [number]


def test_a_process_outside_cannot_pass_for_one_inside(world):
    """It has a run's variables, and in a namespace of its own the notices too, beside the real
    project. Its write is held like any other."""
    variables = inside(world, "env -0").stdout.rstrip("\0").split("\0")
    notices = world.base / "runs/1/scratch/notices"
    notices.mkdir(parents=True)
    (notices / "root").write_text(str(world.root))
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/run", "--bind", world.root, world.root]
    mounts += ["--ro-bind", notices, "/run/writegate/notices", "--die-with-parent"]
    agent = world.spawn("bwrap", *mounts, "env", *variables, *WRITEGATE, "serve", world.root)
    world.held(agent.handshake("agent"), "write_file", path="a.txt", content="a")
    assert not snapshot(world.root)
