"""The chat's screen, driven by keys."""

import threading
from contextlib import asynccontextmanager
from tempfile import gettempdir

import pytest
from textual import events

from console.chat.screen import transcript
from console.chat.screen.answer import Answer
from console.chat.screen.app import ChatApp
from tests.console.chat import screenshot
from tests.console.chat.driving import Chatter, conversation_of
from tests.console.chat.service import Fails, call, says
from tests.support.world import edit, numbered

pytestmark = pytest.mark.anyio

WRITE = call("write_file", path="new.txt", content="brand new\n")


@pytest.fixture
def opened(world, service, proxies):
    @asynccontextmanager
    async def opened(*flags, size=(80, 24)):
        async with ChatApp(conversation_of(world, service, flags)).run_test(size=size) as pilot:
            yield Chatter(pilot)

    return opened


async def test_an_answer_streams_in_as_markdown(service, opened):
    rest = threading.Event()
    service.will(says("It is **bo", "ld**.\n\n| a | b |\n", rest, "|---|---|\n| 1 | 2 |\n\n- last"))
    async with opened() as person:
        await person.asks("How?")
        await person.sees("❯ How?", "It is bold.", "Writing", "esc stop")
        rest.set()
        await person.sees("│ 1 ", "• last", "enter send")
        assert "| a" not in person.screen


async def test_an_answer_keeps_its_paragraphs_lines_and_rules(service, opened):
    service.will(says("One.\n\na.py\nb.py\n\n---\n\n# End"))
    async with opened() as person:
        await person.asks()
        await person.sees("End")
        rows = "|".join(row.strip()[:4] for row in person.screen.split("\n"))
        assert "|One.||a.py|b.py||────||End|" in rows


async def test_a_change_is_approved_and_the_next_rejected_in_place(world, service, opened):
    service.will(says(WRITE, call("delete_path", path="new.txt")), says("Done."))
    async with opened() as person:
        await person.asks()
        await person.reviews()
        await person.sees("+ brand new", "a approve")
        assert not [*world.root.iterdir()]
        await person.press("a")
        await person.sees("✓ write_file new.txt  #1 applied")
        assert person.app.focused is person.app.composer
        await person.reviews(2)
        await person.press("r")
        await person.sees("Reject #2")
        person.types("keep it\n")
        await person.sees("✗ delete_path new.txt  #2 rejected: keep it", "Done.")
        assert person.app.focused is person.app.composer and not person.app.panel.display
    assert world.read("new.txt") == b"brand new\n"
    assert service.history[-1][1].endswith("Reason: keep it")


async def test_only_the_chosen_hunks_are_written(world, service, opened):
    world.write({"a": numbered(30)})
    edits = edit("line 2\n", "x\n") + edit("line 28", "y")
    service.will(says(call("edit_file", path="a", edits=edits)), says("Done."))
    async with opened(size=(140, 40)) as person:
        await person.asks()
        await person.reviews()
        await person.press("space")
        await person.pauses()
        await person.press("a")
        await person.sees("Done.")
    assert world.read("a").decode() == numbered(30, l28="y")


@pytest.mark.proof
async def test_typing_never_decides_a_change(world, service, opened):
    service.will(says(WRITE), says("Done."))
    async with opened() as person:
        composer = person.app.composer
        await person.asks()
        await person.until(lambda: person.app.panel.guard.is_open)
        for text in ("a", "\ta\n", "y\n"):  # in the message box
            person.types(text)
            await person.pauses()
        assert composer.text == "aay"
        for text in (
            "add a test",
            "a test",
            "sample",
            "go on",
            "rename",
            "edit",
            "can",
            "Redo",
        ):  # in the diff
            composer.clear()
            await person.reviews()
            person.types(text)
            await person.until(lambda: composer.text == text)  # noqa: B023
            await person.pauses()
            assert person.app.focused is composer
        composer.clear()
        person.types("\ta")  # before anyone could have looked
        await person.pauses()
        assert [entry.id for entry in world.queue()] == [1] and len(service.requests) == 1

        world.cli("approve", 1)
        await person.sees("#1 applied", "Done.")
        assert person.app.focused is composer


async def test_escape_stops_the_turn_and_quitting_withdraws_too(world, service, opened, proxies):
    service.will(says("Let me", end="hang"), says(WRITE), says(WRITE))
    async with opened() as person:
        await person.asks()
        await person.sees("Let me")
        await person.press("escape")
        await person.sees("■ Stopped.", "enter send")
        await person.asks()
        await person.reviews()
        await person.press("escape")
        assert person.app.busy
        await person.press("escape")
        await person.sees("#1 withdrawn", "enter send")
        await person.asks()
        await person.sees("#2 waits")
        await person.press("ctrl+q")
    assert [entry.state for entry in world.gate.changes.newest_first()] == ["withdrawn"] * 2
    assert proxies[0].wait(10) == 0


async def test_staged_changes_are_approved_together(world, service, opened):
    service.will(says(WRITE, call("write_file", path="b", content="b")), says("Staged."))
    async with opened("--stage") as person:
        await person.asks()
        await person.sees("2 changes to review.", "Staged.", "○ write_file b  #2 to review")
        await person.press("tab")
        await person.pauses()
        await person.press("a")
        await person.sees("Approve 2 changes?")
        await person.press("enter")
        await person.sees("✓ write_file new.txt  #1 applied", "✓ write_file b  #2 applied")
    assert world.read("b") == b"b"
    assert "No console is open" not in str(service.history)


async def test_retries_and_failures_show_and_the_prompt_comes_back(service, opened):
    service.will(
        says("Half", end="drop"), Fails(429, "Slow down", wait=30), Fails(401), says("Hi.")
    )
    async with opened(size=(120, 24)) as person:
        await person.asks()
        await person.sees("Attempt 2 of 3", "Slow down. Attempt 3 of 3 in 30 s.", "3 in 29 s")
        assert "Half" not in person.screen
        await person.press("ctrl+c")
        await person.waits_for_the_answer()
        await person.asks()
        await person.sees("✗ 127.0.0.1", "answered 401", "enter send")
        await person.asks()
        await person.sees("Hi.")


async def test_a_call_opens_to_its_arguments_and_result(world, service, opened):
    world.write({"a": "alpha\nomega\n", "b": "beta\ngamma\n"})
    service.will(says(call("read_file", path="a"), call("read_file", path="b")), says("Read."))
    async with opened() as person:
        await person.asks()
        await person.sees("▸ ✓ read_file a  2 lines", "Read.")
        assert "gamma" not in person.screen
        await person.press("ctrl+o")
        await person.sees("▾ ✓ read_file b", "path: b", "gamma")
        await person.press("shift+tab", "up", "enter")
        await person.sees("omega")
        await person.pilot.click("CallLine")
        await person.sees("▸ ✓ read_file a")
        person.types("hi")
        await person.until(lambda: person.app.composer.text == "hi")
        await person.press("shift+tab")
        person.app.post_message(events.Paste(" there"))
        await person.until(lambda: person.app.composer.text == "hi there")


async def test_a_long_path_leaves_room_for_its_name_and_its_fate(world, service, opened):
    path = "a/" * 30 + "日本語/" * 5 + "name.txt"
    service.will(says(call("write_file", path=path, content="x\n")), says("Done."))
    async with opened() as person:
        await person.asks()
        await person.sees("/name.txt  #1 waits for you")
        world.approve(1)
        await person.sees("write_file …", "/name.txt  #1 applied +1 −0")


async def test_other_peoples_text_is_only_text(world, service, opened):
    evil = "[/b][@click=app.quit]x\x1b]0;t\x07\u202e"
    shown = "[/b][@click=app.quit]x␛]0;t␇‹U+202E›"
    name = evil.replace("/", "")
    world.write({name: evil})
    markdown = (
        f"{evil} <b> &#x202e; ![&#27;](%1b) <http://a/%1b>\n\n|h|\n|-|\n|{evil}|\n\n```\n{evil}"
    )
    calls = call("read_file", path=name), call(evil, **{evil: evil})
    service.will(says(markdown, *calls), Fails(400, evil))
    async with opened(size=(200, 50)) as person:
        await person.asks(shown)
        await person.sees(f"answered 400: {shown}", f"{shown} <b> ‹U+202E›", f"│ {shown}")
        await person.press("ctrl+o", "shift+tab", "up", "enter", "escape")
        await person.sees(f"result: {shown}", f"{shown}: {shown}")
        person.app.post_message(events.Paste(f"{evil}\r\n@"))
        await person.sees("tab complete")
        await person.press("tab")
        assert person.app.composer.text == f"{shown}\n@{shown.replace('/', '')} "
        await person.pilot.hover("MarkdownTableCellContents")
        assert not set(person.screen) & set("\x1b\x07\u202e")


async def test_paths_and_commands_complete_from_the_server(world, service, opened):
    world.write({"my docs/a b.md": "inside", "my docs/c.md": "", "other": ""})
    service.will(says("One."), says("Two."))
    async with opened() as person:
        person.types("See @m")
        await person.sees("my docs/")
        await person.press("tab")
        await person.sees("my docs/a b.md", "my docs/c.md")
        await person.press("enter")
        assert person.app.composer.text == 'See @"my docs/a b.md" '
        await person.press("enter")
        await person.sees("+ my docs/a b.md · 6 B", "One.", "enter send")
        assert "inside" in service.history[-1][1]

        person.types("/")
        await person.sees("/summarize_file PATH  Summarize a file", "/clean_up_code", "/quit")
        await person.press("down", "tab")
        person.types("ot")
        await person.sees("  other ")
        await person.press("tab", "enter")
        await person.sees("❯ /clean_up_code other", "Two.")


async def test_history_and_the_chats_own_commands(service, opened):
    service.will(says("One."), says("Two."))
    async with opened("--read-only") as person:
        composer = person.app.composer
        await person.sees("read-only")
        await person.press("a", "ctrl+j", "b", "enter")
        await person.sees("One.", "enter send")
        await person.asks("/tools")
        await person.sees("❯ /tools", "Tools that only read", "read_text_file")
        assert [title.content for title in person.app.query(".title")] == ["Tools that only read"]
        await person.press("pageup")
        await person.sees("One.")
        await person.press("x", "up", "up")
        assert composer.text == "a\nb"
        await person.press("down", "down")
        assert composer.text == "x"
        await person.press("ctrl+c")
        person.types("/he")
        await person.sees("Show the keys")
        await person.press("enter")
        await person.sees("❯ /help", "Forget the conversation")
        await person.asks("/clear")
        await person.asks("Afresh")
        await person.sees("Two.")
        assert service.history == [("user", "Afresh")] and len(person.app.query(Answer)) == 1
        await person.asks("/theme")
        await person.until(lambda: not person.app.current_theme.dark)


async def test_help_can_be_read_while_a_change_waits(world, service, opened):
    service.will(says(WRITE), says("Done."))
    async with opened(size=(140, 40)) as person:
        await person.asks()
        await person.sees("#1 waits for you")
        await person.asks("/help")
        await person.sees("❯ /help", "Forget the conversation", "#1 waits for you", "+ brand new")
        await person.reviews()
        await person.press("slash")  # in the console it would search the diff
        await person.until(lambda: person.app.composer.text == "/")
        await person.press("backspace")
        await person.reviews()
        await person.press("a")
        await person.waits_for_the_answer()
        assert world.read("new.txt") == b"brand new\n"
        assert [text for role, text in service.history if role == "user"] == ["Go."]


async def test_a_long_conversation_folds_its_start(service, opened, monkeypatch):
    monkeypatch.setattr(transcript, "KEPT_UNFOLDED", 7)
    service.will(*(says(f"Answer {number}") for number in range(3)))
    async with opened() as person:
        for number in range(3):
            await person.asks()
            await person.sees(f"Answer {number}", "enter send")
        await person.press("pageup")
        await person.sees("⋯ Earlier messages")
        assert "Ask about the files" not in person.screen
        await person.pilot.click(".fold", offset=(3, 0))
        await person.until(lambda: not person.app.query_one(".fold").display)
        await person.press("pageup")
        await person.sees("Ask about the files", "Answer 0")
    assert len(service.history) == 5


async def test_a_chat_that_cannot_start_leaves_with_the_cause(service, opened):
    service.models = ["one", "two"]
    async with opened() as person:
        assert (await person.until(lambda: person.app.return_value)).endswith("lists one, two.")


def test_the_screenshot_shows_a_held_change(proxies):
    svg = screenshot.draw().replace("&#160;", " ")
    assert "#2 waits for you" in svg and "quantize" in svg and gettempdir() not in svg
