"""The terminal's own colours, no colours, and colours for those who confuse red and green."""

import math
import re

import pytest
from textual.color import Color, rgb_to_lab

from console.app.app import ConsoleApp
from console.look.palette import palette_for
from console.look.theme import palette_of
from tests.support.person import Person
from tests.support.terminal import Terminal
from tests.support.world import edit

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHTS = {
    "protanopia": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deuteranopia": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
}
COLOURS = {*range(30, 38), *range(40, 48), *range(90, 98), *range(100, 108)}
EXACT_COLOURS = {38, 48}


def attributes(terminal):
    found = re.findall(r"\x1b\[([0-9;]+)m", terminal.coloured)
    return {int(number) for numbers in found for number in numbers.split(";")}


def tour(world, env):
    """The attributes in a diff, a question, the help, the palette, a complaint and the history."""
    world.write({"a.py": "price = 10\n"})
    world.held(world.serve(), "edit_file", path="a.py", edits=edit("10", "12"))
    with Terminal(env=world.env | env) as terminal:
        terminal.shows("price = 12")
        for key, text in [("A", "1 line added"), ("?", "Deciding"), ("\x10", "Search for")]:
            terminal.type(key)
            terminal.shows(text)
            terminal.type("\x1b[27u")  # an escape that cannot be taken for alt with the next key
        terminal.type("u")
        terminal.shows("There is nothing to undo")
        terminal.type("h")
        terminal.shows("History")
        # The changed word stands out with no background to mark it.
        return attributes(terminal), re.search(r"\x1b\[(\d+;)*7(;\d+)*m12", terminal.coloured)


def test_the_terminal_theme_uses_only_the_terminal_s_colours_and_no_background(world):
    world.configure('theme = "terminal"')
    used, reversed_word = tour(world, {"COLORTERM": "truecolor"})
    assert {31, 32, 34} <= used & (COLOURS | EXACT_COLOURS) <= set(range(31, 37))
    assert reversed_word


@pytest.mark.new_interpreter
def test_no_color_beats_the_theme(world):
    world.configure('theme = "light"')
    used, reversed_word = tour(world, {"NO_COLOR": "1"})
    assert not used & (COLOURS | EXACT_COLOURS)
    assert reversed_word


@pytest.mark.parametrize(("value", "coloured"), [("1", False), ("", True)])
def test_no_color_holds_for_the_commands_unless_it_is_empty(world, value, coloured):
    world.held(world.serve(), "write_file", path="a", content="new\n")
    with Terminal("show", 1, env=world.env | {"NO_COLOR": value}) as terminal:
        assert terminal.finish() == 0
        assert "+new" in terminal.output and (32 in attributes(terminal)) == coloured


@pytest.mark.anyio
async def test_the_colour_blind_theme_has_a_light_side(world):
    world.configure('theme = "colorblind"')
    async with ConsoleApp(world.gate).run_test() as pilot:
        assert palette_of(pilot.app) == palette_for(True, colour_blind=True)
        await Person(pilot).press("t")
        assert palette_of(pilot.app) == palette_for(False, colour_blind=True)


def as_seen(colour, sight):
    linear = [channel**2.2 for channel in Color.parse(colour).normalized]
    mixed = (sum(map(math.prod, zip(row, linear, strict=True))) for row in SIGHTS[sight])
    return rgb_to_lab(Color(*(round(255 * min(max(c, 0), 1) ** (1 / 2.2)) for c in mixed)))


@pytest.mark.parametrize("sight", SIGHTS)
@pytest.mark.parametrize("true_colour", [True, False])
@pytest.mark.parametrize("dark", [True, False])
def test_added_and_removed_differ_for_colour_blind_readers(dark, true_colour, sight):
    palette = palette_for(dark, true_colour, colour_blind=True)
    for added, removed, least in [
        (palette.green, palette.red, 50),
        (palette.added_word, palette.removed_word, 40),
        (palette.added_row, palette.removed_row, 15),
    ]:
        assert math.dist(as_seen(added, sight), as_seen(removed, sight)) > least
