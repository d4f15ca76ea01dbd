"""The real commands on a real terminal."""

import re
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.terminal import Terminal
from tests.support.wire import until

HOSTILE = "[b]\x1b]0;owned\x07\x1b[9Z\x9b9Z\u202e$(touch owned)"
SHOWN = "[b]␛]0;owned␇␛[9Z‹U+009B›9Z‹U+202E›$(touch owned)"
ACTING = re.compile("\x1b]0|\x1b\\[9Z|\x9b|\u202e")


def hostile_changes(world, text, *flags):
    name = re.sub("[/\0]", "", text)
    agent = world.serve("--hold", "0", *flags, name=text)
    (world.outside / f"out{name}").mkdir(exist_ok=True)
    world.write({f"old{name}/{name}.": "x"})
    agent.call("write_file", path=f"new{name}", content=f"{text}\n")
    agent.call("delete_path", path=f"old{name}", recursive=True)
    agent.call("request_directory", path=f"~/out{name}", reason=text)
    return agent


def test_agent_text_is_only_text_in_the_console(world):
    with Terminal(env=world.env) as terminal:
        terminal.shows("give an agent a task")
        hostile_changes(world, HOSTILE)
        terminal.shows("\x1b]2;(3) writegate")
        terminal.shows(f"+ {SHOWN}")
        terminal.type("j")
        terminal.shows(f"− {SHOWN}.")
        terminal.type("j")
        terminal.shows(f"Its reason: {SHOWN}")
        world.cli("reject", 3, "--reason", HOSTILE)
        hostile_changes(world, HOSTILE, "--stage")
        terminal.shows("5 waiting")
        terminal.type("A")
        terminal.shows("Approve 5 changes?")
        terminal.type("\r")
        terminal.shows("✓ Approved")
        terminal.type("h")
        terminal.shows("✗ rejected")
        terminal.type("q")
        assert terminal.finish() == 0
    assert not ACTING.search(terminal.output)


def as_if_on_a_terminal():
    sys.stdout.isatty = lambda: True


def test_agent_text_is_only_text_in_a_commands_output(world):
    assert_commands_print_only_text(world, HOSTILE)


@pytest.mark.proof
@settings(max_examples=4)
@given(
    st.text(st.characters(codec="utf-8", categories=["Cc", "Cf", "Zl"]), min_size=8, max_size=30)
)
def test_no_agent_text_puts_a_control_character_in_a_commands_output(world, text):
    assert_commands_print_only_text(world, text)


def assert_commands_print_only_text(world, text):
    agent = hostile_changes(world, text)
    write, delete, root = (entry.id for entry in world.queue())
    commands = [["pending"], ["roots"], ["show", write], ["show", delete], ["show", root]]
    commands += [["export"], ["approve", write], ["undo", write], ["undo", delete]]
    for command in [*commands, ["reject", "--all", "--reason", text], ["log", "--diff"]]:
        done = world.cli(*command, status=None, prepare=as_if_on_a_terminal)
        output = re.sub(r"\x1b\[\d+m|\n", "", done.stdout + done.stderr)
        assert output
        assert output.isprintable(), command
    agent.close()


@pytest.mark.new_interpreter
def test_show_numbers_its_hunks_on_a_terminal(world):
    hostile_changes(world, HOSTILE)
    with Terminal("show", 1, env=world.env) as terminal:
        assert terminal.finish() == 0
    assert f"@@ hunk 1\r\n+{SHOWN}" in terminal.output
    assert not ACTING.search(terminal.output)


def test_show_keeps_the_shape_of_code_with_tabs_on_a_terminal(world, agent):
    world.write({"a.go": "\tkept\n\told\n"})
    world.held(agent, "write_file", path="a.go", content="\tkept\n    old\n")
    printed = world.cli("show", 1, prepare=as_if_on_a_terminal).stdout
    assert all(row in printed for row in ("     kept", "-→   old", "+    old"))


@pytest.mark.new_interpreter
def test_the_console_ends_when_its_terminal_closes_without_a_signal(world):
    agent = world.serve("--hold", "0")
    with Terminal(env=world.env) as terminal:
        terminal.shows("nothing waiting")
        terminal.close()
        for number in range(20):  # more to draw, with nowhere to draw it
            agent.call("write_file", path=str(number), content="x")
        assert terminal.finish() == 1
    assert len(world.queue()) == 20
    assert not world.gate.presence.console_is_open()


@pytest.mark.new_interpreter
def test_a_reason_typed_in_one_burst_with_its_key_is_text_and_not_keys(world, agent):
    sent = [world.held(agent, "write_file", path=name, content=name)[1] for name in "ab"]
    with Terminal(env=world.env) as terminal:
        terminal.shows("#1 new")
        terminal.type("jrquite a bad hunch\r")
        assert "Reason: quite a bad hunch" in sent[1].reply().refusal
        assert [entry.id for entry in world.queue()] == [1]
        terminal.type("\x03")
        assert terminal.finish() == 0


@pytest.mark.new_interpreter
def test_interrupting_the_editor_leaves_the_console_running(world, agent):
    world.held(agent, "write_file", path="a", content="a")
    with Terminal(env=world.env | {"EDITOR": "sh -c 'kill -INT $PPID $$'"}) as terminal:
        terminal.shows("#1 new")

        def interrupted():
            terminal.type("e")
            time.sleep(0.5)  # or it would be a held key
            return "The editor was ended by signal 2" in terminal.output

        until(interrupted)
