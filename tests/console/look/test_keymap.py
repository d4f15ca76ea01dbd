"""Keys from the config."""

import re

import pytest

from console.app.app import ConsoleApp
from console.look import keymap, keys
from proxy.config.file import parse
from proxy.util.errors import Refusal
from tests.support.checkout import TOP
from tests.support.person import Person
from tests.support.terminal import Terminal

REMAPPED = """
[keys]
approve = "r"
reject = ["a", "ctrl+x"]
edit = ","
history = []
help = "F1"
command-palette = ":"
"""


@pytest.fixture(autouse=True)
def default_keys_afterwards():
    yield
    keys.CHOSEN.clear()


def resolved(line):
    return keymap.resolve(parse(f"[keys]\n{line}").keys)


def test_the_manuals_example_has_no_clash():
    manual = (TOP / "docs/reference/config.md").read_text("utf-8")
    (example,) = re.findall(r"```toml\n\[keys\]\n(.*?)```", manual, re.DOTALL)
    assert resolved(example)["approve"] == ("ctrl+y",)


@pytest.mark.anyio
async def test_the_keys_the_footer_the_help_the_palette_and_the_words_follow(world):
    world.configure(REMAPPED)
    world.write({"a.txt": "one\n"})
    agent = world.serve()
    world.held(agent, "write_file", path="b.txt", content="new\n")
    world.held(agent, "write_file", path="a.txt", content="two\n")
    world.write({"a.txt": "three\n"})
    async with ConsoleApp(world.gate).run_test(size=(120, 70)) as pilot:
        person = Person(pilot)
        await person.sees("r approve", "a reject", ", edit", "f1 help")
        assert " history" not in person.screen
        await person.decide("r")
        await person.sees("Approved #1", "Press , to settle it")
        assert world.read("b.txt") == b"new\n"

        await person.press("h", "question_mark", "ctrl+p")
        assert person.app.screen is person.app.main
        await person.press("f1")
        await person.sees("a ctrl+x  Reject it")
        await person.press("f1", "ctrl+x")
        await person.answer("Reject #2", "a: r")
        await person.sees("Rejected #2")
        assert world.gate.changes.get(2).reason == "a: r"

        await person.press("colon", *"history")
        await person.answer("  Open the history")
        await person.sees("─ History")


@pytest.mark.anyio
async def test_a_key_of_an_older_config_wins_over_a_newer_default(world):
    world.configure('[keys]\nhistory = "enter"')
    async with ConsoleApp(world.gate).run_test() as pilot:
        person = Person(pilot)
        await person.sees("enter history")
        await person.press("enter")
        await person.sees("─ History")


def test_a_clash_stops_the_console_and_no_proxy(world):
    world.configure('[keys]\nzoom = "a"')
    with Terminal(env=world.env) as terminal:
        assert terminal.finish() == 1
        assert "config.toml: in [keys], approve and zoom both have the key a" in terminal.output
    world.write({"a.txt": "one\n"})
    assert world.serve().call("read_text_file", path="a.txt").text == "one\n"


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Z", "Z"),
        ("shift+z", "Z"),
        ("Ctrl+K", "ctrl+k"),
        ("shift+ctrl+left", "ctrl+shift+left"),
        ("alt+z", "alt+z"),
        ("F2", "f2"),
        ("!", "exclamation_mark"),
        ("é", "é"),
        ("ctrl+m", "enter"),
        ("backspace", "backspace"),
    ],
)
def test_spellings(spelling, name):
    assert resolved(f'help = ["{spelling}"]') == {"help": (name,)}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('approve = "F2"\nreject = "f2"', "approve and reject both have the key f2"),
        ('mark = "j"', "mark and next_change both have the key j"),
        ('quit = " "', "toggle_hunk and quit both have the key space"),
        ('zoom = "?"', r"zoom and help both have the key \?"),
        ('aprove = "y"', "'aprove' is no action. They are: .*approve, "),
        ('approve = "yes"', "approve has 'yes', which is no key"),
        ('approve = "a,y"', "which is no key"),
        ('approve = ""', "which is no key"),
        ('approve = "cmd+y"', "which is no key"),
        ('approve = "ctrl+i"', "approve cannot have tab, which moves between panels"),
        ("zoom = 'Z'\napprove = 1", r"approve: should be a list, in \[ \] \(at line 3\)"),
    ],
)
def test_mistakes_are_named(line, cause):
    with pytest.raises(Refusal, match=cause):
        resolved(line)


def test_one_key_may_serve_on_two_screens():
    assert resolved('mark = "a"') == {"mark": ("a",)}


def test_every_action_has_a_name_of_its_own_and_no_defaults_clash():
    listed = [key for group in keys.GROUPS.values() for key in group]
    assert [key.name for key in listed] == list(keys.NAMED)
    assert all(name.isidentifier() for name in keys.NAMED)
    assert {key for screen in keys.SCREENS for key in screen} == set(listed)
    assert keymap.resolve({}) == {}
