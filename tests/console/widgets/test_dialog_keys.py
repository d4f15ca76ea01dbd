"""Keys that arrive in one burst with the key that closes a dialog, as they do over a slow link."""

import pytest
from textual import events

pytestmark = pytest.mark.anyio


def burst(person, *keys):
    """The pilot would let the app come to rest after each key."""
    for key in keys:
        person.app.post_message(events.Key(key, key if len(key) == 1 else None))


@pytest.mark.parametrize(
    ("opening", "shown"),
    [("ctrl+p", "Search for"), ("r", "cancel"), ("slash", "case counts"), ("A", "cancel")],
)
@pytest.mark.slow_cases
async def test_the_key_after_escape_reaches_the_screen_below(world, person, opening, shown):
    world.held(world.serve(), "write_file", path="a.txt", content="new\n")
    await person.sees("new")
    await person.decide(opening)
    await person.sees(shown)
    burst(person, "escape", "u")
    await person.hears("There is nothing to undo")


async def test_the_text_before_enter_is_the_answer_and_the_key_after_it_is_not(world, person):
    number, _ = world.held(world.serve(), "write_file", path="a.txt", content="new\n")
    await person.sees("new")
    await person.decide("r")
    await person.sees("cancel")
    burst(person, "n", "o", "enter", "h")
    await person.sees("History")
    entry = await person.until(lambda: not world.queue() and world.gate.changes.get(number))
    assert (entry.state, entry.reason) == ("rejected", "no")
