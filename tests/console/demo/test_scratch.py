"""`writegate demo` on a real terminal uses nothing of the person's, and leaves nothing behind."""

import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from console.demo import scratch
from tests.support.terminal import Terminal
from tests.support.world import WRITEGATE


def processes_with(folder):
    """The processes whose variables name the folder, as all of a demo's do."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if str(folder).encode() in path.read_bytes():
                found.append(path.parent.name)
    return found


@contextmanager
def demo(world, network, **variables):
    temporary = world.base / "temporary"
    temporary.mkdir()
    before = sorted(world.outside.rglob("*"))
    env = world.env | {"TMPDIR": str(temporary)} | variables
    with Terminal("demo", env=env, program=[*network.prefix, *WRITEGATE]) as terminal:
        yield terminal
    assert not list(temporary.iterdir())
    assert not processes_with(temporary)
    assert sorted(world.outside.rglob("*")) == before
    assert not world.state.exists()
    assert "Traceback" not in terminal.output


def answer(world, *arguments):
    (state,) = world.base.glob("temporary/*/.writegate")
    world.cli(*arguments, env={"WRITEGATE_HOME": str(state)})


def test_it_answers_for_the_host_itself_and_follows_an_early_approval(world, git, network):
    real, own_proxy = network.web("rates.example.com", 80), network.web()
    with demo(world, network, http_proxy=own_proxy.url) as terminal:
        terminal.shows("has a question")
        answer(world, "approve", 1)
        terminal.shows("The rate is 21%")
        terminal.shows("The agent is done")  # Its output can show before its work is queued.
        answer(world, "approve", "--all")
        terminal.shows("You approved the work")
        terminal.type("q")
        assert terminal.finish() == 0
    assert "writegate start" in terminal.output
    assert not real.requests and not own_proxy.requests


@pytest.mark.new_interpreter
def test_it_goes_on_after_a_refused_host_and_ends_on_a_signal(world, network):
    with demo(world, network) as terminal:
        terminal.shows("has a question")
        answer(world, "reject", 1)
        terminal.shows("You refused the host")
        terminal.shows("I guessed 20%")
        terminal.process.send_signal(signal.SIGHUP)
        assert terminal.finish() == 1


@pytest.mark.proof
@pytest.mark.parametrize("then_signal", [False, True])
def test_a_closed_terminal_ends_it_and_its_agent(world, network, then_signal):
    with demo(world, network) as terminal:
        terminal.shows("Step 1 of" if then_signal else "has a question")
        assert len(processes_with(world.base / "temporary")) >= 3
        terminal.close()
        if then_signal:
            terminal.process.send_signal(signal.SIGHUP)
        assert terminal.finish() == 1


def test_no_variable_leads_to_the_persons_settings_logins_or_proxy():
    own = dict.fromkeys(("CODEX_HOME", "OPENAI_API_KEY", "GIT_DIR", "no_proxy", "HOME"), "mine")
    variables = scratch.variables_for("scratch", own | {"TERM": "xterm", "NO_COLOR": "1"})
    assert "mine" not in variables.values()
    assert (variables["TERM"], variables["NO_COLOR"]) == ("xterm", "1")


def test_the_tour_refuses_a_home_that_is_not_the_demos(world):
    assert "Only `writegate demo` itself" in world.cli("demo", "--part", "tour", status=1).stderr
    assert not world.state.exists()
