"""Turns, through each real SDK and a real proxy."""

import asyncio
import threading

import pytest

from console.chat.messages import LONGEST_TEXT
from proxy.gate import decisions
from tests.console.chat.driving import KEY, both, gemini, stop
from tests.console.chat.service import call, says
from tests.support.person import until
from tests.support.world import edit

pytestmark = pytest.mark.anyio


@both
async def test_the_model_gets_the_servers_tools_and_the_folders(world, agent, service, chat):
    service.will(says("Hello, ", "there."))
    assert await chat.say("Hi") == "Hello, there."
    (request,) = service.requests
    listed = {name: tool["inputSchema"] for name, tool in agent.tools().items()}
    assert service.api.tools(request.body) == listed
    assert str(world.root) in str(request.body)
    assert service.history == [("user", "Hi")]


@gemini
async def test_gemini_is_asked_for_the_default_model_with_the_key(service, chats):
    service.will(says("One."), says("Two."))
    await chats().say()
    await chats(model="gemini-pro").say()
    assert [request.path for request in service.requests] == [
        "/v1beta/models/gemini-3.5-flash:streamGenerateContent?alt=sse",
        "/v1beta/models/gemini-pro:streamGenerateContent?alt=sse",
    ]
    assert service.requests[0].headers["x-goog-api-key"] == KEY


@both
async def test_text_is_passed_on_before_the_reply_ends(service, chat):
    rest = threading.Event()
    service.will(says("First é", rest, " second"))
    turn = chat.say()
    assert await until(lambda: chat.heard.of("wrote")) == ["First é"]
    rest.set()
    assert await turn == "First é second"


@both
async def test_several_calls_over_several_rounds(world, service, chat):
    world.write({"a.txt": "alpha", "b.txt": "beta"})
    service.will(
        says("Looking.", call("read_file", path="a.txt"), call("read_file", path="b.txt")),
        says(call("list_directory", path="."), call("list_allowed_directories")),
        says("Two files."),
    )
    assert await chat.say() == "Two files."
    assert await chat.goes_on() == [
        ("user", "Go."),
        ("model", "Looking."),
        *[("call", "read_file")] * 2,
        ("result", "alpha"),
        ("result", "beta"),
        ("call", "list_directory"),
        ("call", "list_allowed_directories"),
        ("result", "[FILE] a.txt\n[FILE] b.txt"),
        ("result", f"Allowed directories:\n{world.root}"),
        ("model", "Two files."),
    ]


@both
async def test_one_change_is_approved_and_the_next_rejected(world, service, chat):
    world.write({"a.txt": "one\n"})
    change = call("edit_file", path="a.txt", edits=edit("one", "twö"))
    service.will(says(change, call("delete_path", path="a.txt")), says("Done."))
    turn = chat.say()
    first = await chat.held()
    assert world.read("a.txt") == b"one\n"
    world.approve(first)
    decisions.reject(world.gate, [await chat.held(2)], "test", "I need it")
    await turn
    assert world.read("a.txt") == "twö\n".encode()
    (ok, diff), (failed, reason) = service.history[-2:]
    assert (ok, failed) == ("result", "error")
    assert "+twö" in diff and "Reason: I need it" in reason


async def test_waiting_costs_no_model_calls_whatever_the_configured_hold(world, service, chat):
    world.configure("hold = 0")
    service.will(says(call("write_file", path="a.txt", content="x")), says("Done."))
    turn = chat.say()
    number = await chat.held()
    assert not (await asyncio.wait([turn], timeout=0.3))[0]
    assert len(service.requests) == 1
    world.approve(number)
    await turn
    assert service.history[-1] == ("result", "Successfully wrote to a.txt")


@both
async def test_a_loop_stops_at_the_limit(service, chats):
    chat = chats(rounds=3)
    service.will(*[says(call("list_allowed_directories"))] * 3)
    assert await chat.failure() == "Stopped after 3 rounds of tool calls (--max-rounds)."
    assert [kind for kind, _ in await chat.goes_on()] == ["user", *["call", "result"] * 3, "model"]


@both
async def test_stopping_a_reply_hangs_up_and_keeps_what_was_said(service, chat):
    service.will(says("Half an", end="hang"))
    turn = chat.say()
    await until(lambda: chat.heard.of("wrote"))
    await stop(turn)
    await until(service.abandoned.is_set)
    question, (_, reply) = await chat.goes_on()
    assert question == ("user", "Go.")
    assert reply == "Half an\n(This turn ended before I could finish.)"


@both
async def test_stopping_withdraws_the_change_and_skips_the_later_calls(world, service, chat):
    service.will(says(*(call("write_file", path=name, content="x") for name in "ab")))
    turn = chat.say()
    number = await chat.held()
    await stop(turn)
    assert world.gate.changes.entry(number).state == "withdrawn"
    first, second = (text for kind, text in await chat.goes_on() if kind == "error")
    assert "was withdrawn. Nothing was written." in first
    assert second == "Not run: the turn ended first."
    assert not world.queue() and not [*world.root.iterdir()]


async def test_a_stop_that_comes_after_the_approval_tells_of_the_write(world, service, chat):
    service.will(says(call("write_file", path="a.txt", content="x")))
    turn = chat.say()
    world.approve(await chat.held())
    await stop(turn)
    kind, text = (await chat.goes_on())[2]
    assert kind == "result" and text == "Successfully wrote to a.txt"


async def test_a_call_that_was_stopped_can_be_made_again(world, service, chat):
    service.will(*[says(call("write_file", path="a.txt", content="x"))] * 2, says("Done."))
    turn = chat.say()
    await chat.held()
    await stop(turn)
    turn = chat.say("Do it after all.")
    world.approve(await chat.held())
    assert await turn == "Done." and world.read("a.txt") == b"x"


@both
async def test_text_that_is_not_unicode_does_not_spoil_the_history(world, service, chat):
    world.write({"caf\udce9": ""})
    broken = call("write_file", path="a", content="\ud83d")
    service.will(says("Half \ud83d", broken, call("list_directory", path=".")), says("\ude00 too"))
    await chat.say("Typed \udcff")
    assert [kind for kind, _ in await chat.goes_on()][-3:] == ["error", "result", "model"]


async def test_a_huge_result_is_cut(world, service, chat):
    world.write({"big.txt": "x" * (LONGEST_TEXT + 1)})
    service.will(says(call("read_file", path="big.txt")), says("Big."))
    await chat.say()
    note = "[Cut after 400,000 of 400,001 characters. Ask for a smaller part.]"
    assert service.history[-1] == ("result", f"{'x' * LONGEST_TEXT}\n{note}")


async def test_another_agents_change_is_left_alone(world, agent, service, chat):
    others, _ = world.held(agent, "write_file", path="theirs", content="x")
    service.will(says(call("write_file", path="ours", content="x")))
    turn = chat.say()
    assert await chat.held() != others
    await stop(turn)
    assert [entry.id for entry in world.queue()] == [others]


async def test_staged_changes_do_not_hold_the_turn(world, service, chats):
    write, read = call("write_file", path="a", content="new"), call("read_file", path="a")
    service.will(says(write, read), says("Staged."))
    chat = chats("--stage")
    assert await chat.say() == "Staged."
    assert service.history[-1] == ("result", "new")
    assert not chat.heard.of("held") and not [*world.root.iterdir()]
    assert [entry.staged for entry in world.queue()] == [True]


@pytest.mark.parametrize("flags", [(), ("--stage",)])
async def test_the_model_hears_the_persons_comments(world, service, chats, flags):
    chat = chats(*flags)
    write = says(call("write_file", path="a.txt", content="hello\n"))
    service.will(write, *[says("Staged.")] * len(flags))
    turn = chat.say()
    await (turn if flags else chat.held())
    service.will(says(call("list_directory", path=".")), says("I will."))
    await asyncio.to_thread(world.cli, "comment", 1, "a.txt:1", "Say goodbye.")
    await asyncio.to_thread(world.cli, "request-changes", "--task", 1)
    assert await (chat.say() if flags else turn) == "I will."
    assert sum("a.txt:1\n> hello\nSay goodbye." in text for _, text in service.history) == 1
