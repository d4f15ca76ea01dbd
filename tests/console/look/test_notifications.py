"""Telling a person who is not looking that something waits."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest
from textual import events

from console.app.app import ConsoleApp
from console.look import notifications
from console.widgets import base_app
from proxy.config.file import parse
from proxy.util.errors import Refusal
from tests.support.person import Person
from tests.support.terminal import Terminal
from tests.support.wire import until
from tests.support.world import WRITEGATE

BLUR, FOCUS = "\x1b[O", "\x1b[I"
HOSTILE = "-x;<b>\x1b\\\x07\x9c\u202e$(touch owned)"
NOTIFICATION = re.compile(r"\x1b\](?:9|99|777);[^\x1b]*\x1b\\")
RECORDER = "import sys, json; open('told', 'a').write(json.dumps(sys.argv[1:]) + '\\n')"


@pytest.fixture
def told(world):
    """Sets a command, and returns how to read the arguments that it was given."""
    command = [sys.executable, "-ISc", RECORDER]
    world.configure(f"notify_command = {json.dumps(command)}")
    (world.state / "told").touch()
    return lambda: [*map(json.loads, (world.state / "told").read_text().splitlines())]


def test_the_terminal_is_told_only_while_it_is_out_of_focus(world):
    agent = world.serve("--hold", "0", name=HOSTILE)
    with Terminal(env=world.env | {"TERM": "foot"}) as terminal:
        terminal.shows("Nothing is waiting")
        terminal.type(f"{BLUR}{FOCUS}")
        agent.call("write_file", path="seen.txt", content="x")
        terminal.shows("(1) writegate")
        terminal.type(f"?{BLUR}")
        terminal.shows("Deciding")
        agent.call("write_file", path="unseen.txt", content="x")
        assert until(lambda: NOTIFICATION.findall(terminal.output)) == [
            "\x1b]777;notify;Writegate;Waiting for you: new unseen.txt, "
            "from -x；‹b›\ufffd\\\ufffd\ufffd\ufffd$(touch owned)\x1b\\"
        ]


@pytest.mark.skipif(not (shutil.which("tmux") or os.environ.get("CI")), reason="needs tmux")
@pytest.mark.new_interpreter
def test_it_passes_through_tmux_when_another_pane_is_selected(world):
    settings, env = world.base / "tmux.conf", world.env | {"LANG": "C.UTF-8"}
    settings.write_text("set -g focus-events on\nset -g allow-passthrough on\n")
    with TemporaryDirectory() as short:  # a socket's path may have about 100 bytes
        tmux = ["tmux", "-S", f"{short}/socket", "-f", str(settings)]
        agent = world.serve("--hold", "0")
        with Terminal("new", *WRITEGATE, env=env | {"TERM": "xterm"}, program=tmux) as terminal:
            try:
                terminal.shows("Connected:")  # what waits before its first look is no news
                subprocess.run([*tmux, "split-window", "echo elsewhere; cat"], env=env, check=True)
                terminal.shows("elsewhere")
                agent.call("write_file", path="a.txt", content="x")
                terminal.shows("\x1b]9;Writegate. Waiting for you: new a.txt, from tester\x1b\\")
            finally:
                subprocess.run([*tmux, "kill-server"], env=env, check=True)


@pytest.mark.parametrize(
    ("environment", "dialect", "expected"),
    [
        ({}, "auto", "\x1b]9;Writegate. Hi\x1b\\"),
        ({"LC_TERMINAL": "iTerm2", "VTE_VERSION": "1"}, "auto", "\x1b]9;Writegate. Hi\x1b\\"),
        ({"TERM": "xterm-ghostty"}, "auto", "\x1b]777;notify;Writegate;Hi\x1b\\"),
        ({"TERM": "xterm-kitty"}, "osc777", "\x1b]777;notify;Writegate;Hi\x1b\\"),
        (
            {"TERM": "xterm-kitty"},
            "auto",
            f"\x1b]99;e=1;{base64.b64encode(b'Writegate. Hi').decode()}\x1b\\",
        ),
        ({"TERM": "tmux-256color"}, "auto", "\x1bPtmux;\x1b\x1b]9;Writegate. Hi\x1b\x1b\\\x1b\\"),
        ({"TERM": "screen", "STY": "1.x"}, "auto", "\x1bP\x1b]9;Writegate. Hi\a\x1b\\"),
    ],
)
def test_each_terminal_gets_its_own_sequence(environment, dialect, expected):
    assert notifications.sequence("Hi", dialect, environment) == expected


def test_with_no_console_the_proxy_runs_the_command_once_for_a_set(world, told):
    stager = world.serve("--stage", name=HOSTILE)
    for name in "abc":
        stager.call("write_file", path=name, content="x")
    until(told)
    world.serve("--hold", "0").call("create_directory", path="last")
    assert until(lambda: told()[1:] and told()) == [
        ["Waiting for you: new a, from -x;<b>\ufffd\\\ufffd\ufffd\ufffd$(touch owned)"],
        ["Waiting for you: mkdir last, from tester"],
    ]
    assert not [*world.base.rglob("owned")]


@pytest.mark.anyio
async def test_with_a_console_the_command_runs_only_when_nobody_looks(world, told, monkeypatch):
    monkeypatch.setattr(base_app, "_QUIET_SECONDS", 0)
    agent = world.serve("--hold", "0")
    async with ConsoleApp(world.gate).run_test() as pilot:
        person = Person(pilot)
        await person.sees("1 agent")
        agent.call("write_file", path="seen", content="x")
        await person.sees("1 waiting")
        with monkeypatch.context() as patch:  # this terminal has not spoken of focus so far
            patch.setattr(base_app, "AWAY_SECONDS", 0)
            agent.call("write_file", path="idle", content="x")
            await person.until(told)
        person.app.post_message(events.AppBlur())
        await person.until(lambda: person.app.is_user_away)
        agent.call("write_file", path="blurred", content="x")
        await person.until(lambda: told()[1:])
    assert [text.split()[4] for (text,) in told()] == ["idle,", "blurred,"]


def test_with_no_console_a_set_is_told_again_once_it_is_amended(world, told):
    stager = world.serve("--stage")
    stager.call("write_file", path="a", content="x")
    until(told)
    world.cli("request-changes", "--task", 1, "--reason", "More.")
    for name in "bc":
        stager.call("write_file", path=name, content="x")
    until(lambda: told()[1:])
    world.serve("--hold", "0").call("create_directory", path="last")
    until(lambda: told()[2:])
    assert [text.split()[4] for (text,) in told()] == ["a,", "b,", "last,"]


@pytest.mark.anyio
async def test_a_set_rings_once_a_round(world, person, monkeypatch):
    rung, stager = [], world.serve("--stage")
    monkeypatch.setattr(person.app, "call_attention", lambda new: rung.append([e.id for e in new]))
    await person.sees("1 agent")
    for number in range(1, 5):
        stager.call("write_file", path=f"{number}.txt", content="x")
        await person.sees(f"{number} waiting")
        if number == 2:
            world.cli("request-changes", "--task", 1, "--reason", "More.")
            await person.sees("sent back")
    assert rung == [[1], [3]]


def test_a_command_that_cannot_run_is_named_and_the_change_still_waits(world):
    world.configure('notify_command = "no-such-notifier --now"')
    agent = world.serve("--hold", "0")
    assert "still waits" in agent.call("write_file", path="a", content="x").text
    until(lambda: "notify_command cannot be run. No such file" in agent.stderr)


def test_a_config_that_an_agent_could_have_written_runs_no_command(world, told):
    os.rename(world.state / "config.toml", world.root / "config.toml")
    (world.state / "config.toml").symlink_to(world.root / "config.toml")
    agent = world.serve("--hold", "0")
    agent.call("write_file", path="a", content="x")
    until(lambda: "notify_command is not run" in agent.stderr)
    assert told() == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('notify_command = "say \'hello"', "No closing quotation"),
        ('notify_command = ["toast.CMD"]', "a batch file"),
        ('notify = "loudly"', "'auto', 'off'"),
    ],
)
def test_mistakes_are_named(line, cause):
    with pytest.raises(Refusal, match=cause):
        parse(line)


def test_a_run_tells_of_its_set(world, told):
    world.cli("run", "--no-sandbox", "--", "sh", "-c", "echo x > a", cwd=world.root)
    ((text,),) = until(told)
    assert re.fullmatch(r"Waiting for you: \w+ a, from sh", text)


@pytest.mark.anyio
async def test_a_change_that_overtakes_the_loss_of_focus_is_told(world, told, person):
    """On a busy machine, the queue's thread can report before the terminal's thread does."""
    await person.sees("Nothing is waiting")
    ring = person.app.bell

    def ring_then_lose_focus():
        ring()
        person.app.post_message(events.AppBlur())

    person.app.bell = ring_then_lose_focus
    world.serve("--hold", "0").call("write_file", path="a", content="x")
    assert await person.until(told) == [["Waiting for you: new a, from tester"]]
