"""Searching, hidden whitespace, notebooks and files that are hard to read, in the console."""

import threading

import pytest

from proxy.util.units import MB
from tests.support.notebooks import BOOK, saved, with_source
from tests.support.wire import DEADLINE
from tests.support.world import edit, numbered

pytestmark = pytest.mark.anyio

FLAT = "def f(a):\n\n    check(a)\n    first = 1\n    second = 2\n    return a\n"
NESTED = "def f(a):\n    check(a)\n    if a:\n        first = 1\n        second = 2\n    return b\n"


def at_cursor(person):
    """The diff's line that has the cursor."""
    shown = (line.rpartition("││")[2] for line in person.screen.split("\n"))
    return next((line for line in shown if line.startswith("▸")), "")


async def cursor_on(person, text):
    await person.until(lambda: text in at_cursor(person))


async def test_a_search_goes_from_match_to_match_and_round(world, agent, person):
    lines = {"line50": "the Needle\n", "line120": "a needle, [b]\n", "line190": "NEEDLE\n"}
    content = "".join(lines.get(f"line{n}", f"hay {n}\n") for n in range(200))
    world.held(agent, "write_file", path="a.txt", content=content)
    await person.sees("hay 1")
    await person.press("slash", *"needle")
    await person.sees("the Needle", "“needle” 1 of 3")
    await person.press("enter")
    await person.sees("n/p matches")
    for key, number, text in (("n", 2, "a needle"), ("p", 1, "the Needle"), ("p", 3, "NEEDLE")):
        await person.press(key)
        await person.sees(f"“needle” {number} of 3")
        await cursor_on(person, text)
    for typed, tally in (("Needle", "1 of 1"), ("[b]", "1 of 1"), ("n.edle", "not found")):
        await person.press("slash", *typed, "enter")
        await person.sees(f"“{typed}” {tally}")
    await person.press("escape")
    await person.sees_no("not found")
    assert [entry.state for entry in world.queue()] == ["pending"]


async def test_a_search_widens_to_the_set_and_finds_what_was_viewed(world, person):
    stager = world.serve("--stage")
    for name, word in (("a", "needle"), ("b", "straw")):
        stager.call("write_file", path=name, content=f"{word}\n")
    await person.sees("needle", "straw")
    await person.press("j")
    await person.sees_no("straw")
    await person.decide("v")
    await person.sees_no("needle")
    await person.press("slash", *"needle", "enter")
    await person.sees("Not in b, so the whole set is searched", "“needle” 1 of 1")
    await cursor_on(person, "needle")


async def test_in_the_history_the_key_searches_the_diff_once_that_is_selected(world, agent, person):
    world.approved(agent, "write_file", path="a.txt", content=numbered(99))
    await person.press("h")
    await person.click("line 2")
    await person.press("slash", *"line 88", "enter")
    await person.sees("“line 88” 1 of 1", "+ line 88")
    await person.press("escape")
    await person.sees_no("1 of 1")
    await person.sees("History")


async def test_hidden_whitespace_is_counted_in_sight_and_still_written(world, agent, person):
    rest = numbered(80)
    world.write({"a.py": FLAT + rest})
    new = NESTED + rest.replace("line 40", "line 40 ").replace("line 7", "other 7")
    _, sent = world.held(agent, "write_file", path="a.py", content=new)
    await person.sees("−     first = 1")
    await person.press("w")
    await person.sees("Whitespace-only changes are hidden: 4 lines.", "+     if a:")
    await person.sees(" 4  4           first = 1", " 6    −     return a")
    await person.press("space")
    await person.hears("Press w to show it")
    await person.press("f", "f")
    await person.sees("other 79", "hidden: 4 lines")
    assert "line 40" not in person.screen
    await person.decide("a")
    assert (await person.reply(sent)).ok
    assert world.read("a.py") == new.encode()


async def test_a_file_with_nothing_but_whitespace_changes_says_so(world, agent, person):
    world.write({"a.txt": "a\r\nb\r\n"})
    world.held(agent, "write_file", path="a.txt", content="a \r\nb\r\n")
    await person.sees("a.txt", "+ a·")
    await person.press("w")
    await person.sees("Only whitespace changes.", "hidden: 1 line.")
    await person.press("w")
    await person.sees("+ a·")
    await person.sees_no("hidden")


async def test_a_comment_names_the_files_own_line_while_whitespace_is_hidden(world, agent, person):
    world.write({"a.py": FLAT})
    world.held(agent, "write_file", path="a.py", content=NESTED)
    await person.sees("if a:")
    await person.press("w", "slash", *"return a", "enter")
    await person.sees("hidden: 3 lines", "1 of 1")
    await person.press("c")
    await person.answer("Comment on a.py:6, as it was", "Keep it")
    await person.sees("On removed line 6")
    lines = person.screen.split("\n")
    assert "return a" in lines[next(n for n, line in enumerate(lines) if "On removed" in line) - 1]


async def test_a_notebook_shows_its_cells_and_takes_comments_on_them(world, agent, person):
    new = saved(with_source('total = sum(prices)\nprint("all", total)'))
    world.write({"a.ipynb": saved(BOOK)})
    _, sent = world.held(agent, "write_file", path="a.ipynb", content=new.decode())
    await person.sees("code cell total", '+ print("all", total)', "Press E for the exact bytes")
    await person.press("slash", *"all", "enter")
    await cursor_on(person, "all")
    await person.press("c")
    number = 1 + next(n for n, line in enumerate(new.split(b"\n")) if b"all" in line)
    await person.answer(f"Comment on a.ipynb:{number}", "Why")
    await person.sees(f"On line {number}")
    await person.press("E")
    await person.sees(r'"print(\"all\", total)"', f"On line {number}")
    await person.press("E")
    await person.sees("code cell total")
    await person.decide("a")
    assert (await person.reply(sent)).ok
    assert world.read("a.ipynb") == new


async def test_a_file_of_one_long_line_opens_at_its_change(world, agent, person):
    half = "0123456789" * (MB // 4)
    world.write({"a.min.js": f"{half}before{half}"})
    world.held(agent, "edit_file", path="a.min.js", edits=edit("before", "after"))
    await person.sees("789before012", "789after012", f"⋯ {len(half) - 100:,} unchanged characters")
    await person.press("slash", *"changed", "enter")
    await person.sees("“changed” not found")
    await person.press("escape", "E")
    await person.sees_no("unchanged characters")


async def test_text_over_a_binary_file_shows_the_text(world, agent, person):
    world.write({"a.bin": bytes(range(256)) * (3 * MB // 256)})
    world.held(agent, "write_file", path="a.bin", content="plain words\n")
    await person.sees("Replaces a binary file of 3", "+ plain words", "text into a binary file")
    assert "Line endings" not in person.screen


async def test_so_does_text_that_is_copied_over_one(world, person):
    world.write({"a.bin": bytes(range(256)), "words": "plain words\n"})
    world.held(
        world.serve("--dialect", "atlas"),
        "copy_path",
        **{"from": "words"},
        to="a.bin",
        overwrite=True,
    )
    await person.sees("Replaces a binary file of 256 B", "With this text:", "+ plain words")


async def test_while_a_diff_is_worked_out_nothing_says_that_nothing_waits(world, agent, person):
    reader, finished = person.app.main.review.loader.reader, threading.Event()
    read, reader.read = reader.read, lambda *arguments: finished.wait(DEADLINE) and read(*arguments)
    await person.sees("✓ Nothing is waiting")
    world.held(agent, "write_file", path="a.txt", content="at last\n")
    await person.sees("Working out the diff…")
    assert "nothing is waiting" not in person.screen.lower()
    finished.set()
    await person.sees("+ at last")
