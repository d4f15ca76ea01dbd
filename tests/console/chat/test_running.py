"""Calls that cannot run, and a proxy that dies."""

import shutil

import pytest

from proxy.gate import access
from tests.console.chat.driving import both, stop
from tests.console.chat.service import call, says
from tests.support.person import until

pytestmark = pytest.mark.anyio

RESTARTED = "The file server had stopped, and was started again."


def kill(proxy):
    proxy.kill()
    proxy.wait()


@both
async def test_calls_that_cannot_work_are_reported_and_the_turn_goes_on(world, service, chat):
    (world.outside / "secret").write_text("hidden")
    unknown, incomplete = call("format_disk"), call("write_file", path="a")
    outside = call("read_file", path=str(world.outside / "secret"))
    service.will(says(unknown, incomplete, outside), says("Sorry."))
    assert await chat.say() == "Sorry."
    kinds, texts = zip(*service.history[-3:], strict=True)
    assert kinds == ("error",) * 3
    assert texts[0].startswith("Unknown tool: format_disk.") and "write_file" in texts[0]
    assert "content" in texts[1] and "hidden" not in texts[2]
    assert [result.text for result, _ in chat.heard.of("called")] == [*texts]


async def test_malformed_arguments_never_reach_the_proxy(world, service, chat):
    texts = ['{"path": "a", "content": "cut', "[1]", "null", '{"path": "a", "content": "\\ud800"}']
    service.will(says(*(("write_file", text) for text in texts)), says("Sorry."))
    await chat.say()
    assert service.history[-4:] == [
        ("error", f"Malformed arguments.\nThis is not a JSON object: {text}") for text in texts
    ]
    assert not [*world.gate.changes.newest_first()]


async def test_a_proxy_that_died_between_turns_is_started_again(world, service, chat, proxies):
    world.write({"a": "alpha"})
    await chat.goes_on()
    kill(proxies[0])
    service.will(says(call("read_file", path="a")), says("Read."))
    await chat.say()
    assert service.history[-1] == ("result", "alpha")
    assert chat.heard.of("noticed") == [RESTARTED]
    assert len(proxies) == 2


async def test_a_restart_keeps_the_roots_as_the_person_left_them(world, service, chats, proxies):
    chat = chats(roots=[world.root, world.outside])
    await chat.goes_on()
    (agent,) = world.gate.agents.connected()
    access.revoke_root(world.gate, agent.id, str(world.outside))
    kill(proxies[0])
    service.will(says(call("list_allowed_directories")), says("One."))
    await chat.say()
    assert service.history[-1] == ("result", f"Allowed directories:\n{world.root}")


async def test_a_change_outlives_its_proxy_and_is_made_once(world, service, chat, proxies):
    world.write({"log": "1\n"})
    service.will(says(call("append_text_file", path="log", content="2\n")), says("Added."))
    turn = chat.say()
    number = await chat.held()
    kill(proxies[0])
    assert await until(lambda: chat.heard.of("noticed")) == [RESTARTED]
    assert [entry.id for entry in world.queue()] == [number] and not turn.done()
    world.approve(number)
    assert await turn == "Added."
    kind, text = service.history[-1]
    assert kind == "result" and "was approved and is on disk" in text
    assert world.read("log") == b"1\n2\n" and not world.queue()


async def test_stopping_withdraws_a_change_whose_proxy_died(world, service, chat, proxies):
    service.will(says(call("write_file", path="a", content="x")))
    turn = chat.say()
    await chat.held()
    kill(proxies[0])
    await stop(turn)
    assert "was withdrawn" in (await chat.goes_on())[2][1]
    assert not world.queue()


async def test_a_read_that_waited_on_a_dead_proxy_is_withdrawn(world, service, chat, proxies):
    world.write({"secret": "hidden"})
    world.configure('[[rule]]\naction = "ask"\npaths = ["secret"]\nkinds = ["read"]')
    service.will(says(call("read_file", path="secret")), says("Pity."))
    turn = chat.say()
    await chat.held()
    kill(proxies[0])
    await turn
    assert (
        service.history[-1][1] == "The file server stopped during this call. Nothing was changed."
    )
    assert not world.queue()


async def test_a_proxy_that_cannot_start_says_why_and_is_tried_again(world, chat, proxies):
    await chat.goes_on()
    kill(proxies[0])
    shutil.rmtree(world.root)
    assert await chat.failure() == "The file server did not start: None of the directories exists."
    world.root.mkdir()
    assert len(await chat.goes_on()) == 2
