"""A model service that fails. After each failure the chat must be able to go on."""

import socket
import threading
import time
from email.utils import formatdate

import pytest

from console.chat import model_client
from console.chat.models.waits import retry_after
from tests.console.chat.driving import KEY, both, gemini, stop
from tests.console.chat.service import HANGS, HANGS_UP, Fails, Raw, call, says
from tests.support.person import until

pytestmark = pytest.mark.anyio

UNANSWERED = "(This turn ended before I could finish.)"
WRITE = call("write_file", path="a.txt", content="x")


@both
async def test_each_passing_failure_gets_another_attempt(world, service, chat):
    failures = [
        (Fails(500, "It broke"), "answered 500: It broke."),
        (Fails(503, "Overloaded."), "answered 503: Overloaded."),
        (Fails(408), "answered 408"),
        (HANGS_UP, "The connection to"),
        (says("Half", WRITE, end="drop"), "The connection to"),
        (says("Half", WRITE, end="unfinished"), "it ended before the reply did."),
        (says("Half", WRITE, end="error"), "It went wrong."),
        (Raw(["<html>"]), "sent something that is not a reply"),
        (Raw(["[1]"]), ""),
    ]
    for failure, cause in failures:
        service.will(failure, says("Whole."))
        assert await chat.say() == "Whole."
        ((problem, attempt, _),) = chat.heard.of("retrying")
        assert cause in problem and attempt == 2
        assert service.requests[-1].body == service.requests[-2].body
    assert await chat.goes_on() == [("user", "Go."), ("model", "Whole.")] * len(failures)
    assert not [*world.gate.changes.newest_first()]


@both
async def test_three_attempts_with_a_doubling_wait(service, chat):
    service.will(*[Fails(503, "Busy")] * 3)
    assert (await chat.failure()).endswith("answered 503: Busy. Gave up after 3 attempts.")
    first = model_client.FIRST_BACKOFF
    assert [told[1:] for told in chat.heard.of("retrying")] == [(2, first), (3, 2 * first)]
    assert await chat.goes_on() == [("user", "Go."), ("model", UNANSWERED)]


@both
@pytest.mark.slow_cases
async def test_silence_times_out_before_and_during_a_reply(service, chats):
    chat = chats(timeout=1)
    service.will(HANGS, says("Half", end="hang"), says("Whole."))
    assert await chat.say() == "Whole."
    for problem, _, _ in chat.heard.of("retrying"):
        assert problem.endswith("sent nothing for 1 s (--timeout).")
    assert len(service.requests) == 3


async def test_a_slow_reply_that_keeps_coming_does_not_time_out(service, chats):
    gates = [threading.Event() for _ in range(5)]
    service.will(says(*(piece for gate in gates for piece in (gate, "."))))
    chat = chats(timeout=1.5)
    turn = chat.say()
    await until(lambda: service.requests)
    for gate in gates:
        threading.Timer(0.4, gate.set).start()
        await until(gate.is_set)
    assert await turn == "....."


@both
async def test_a_429_waits_as_long_as_it_asks(service, chat):
    service.will(Fails(429, "Slow down", wait=0.3), says("Fine."))
    await chat.say()
    assert [told[1:] for told in chat.heard.of("retrying")] == [(2, 0.3)]
    assert service.requests[1].arrived - service.requests[0].arrived >= 0.3

    service.will(Fails(429, "Quota spent", wait=3600))
    assert "Quota spent. It asks for a pause of 3,600 s" in await chat.failure()

    service.will(Fails(429, wait=60))
    turn = chat.say()
    await until(lambda: chat.heard.of("retrying"))
    await stop(turn)
    await chat.goes_on()


def test_retry_after_is_seconds_or_a_date():
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    assert 50 < retry_after({"retry-after": in_a_minute}) <= 60
    assert retry_after({"retry-after": formatdate(0, usegmt=True)}) == 0
    assert retry_after({"retry-after": "7"}) == 7
    for junk in ("", "soon", "-1", "nan", "inf", "1.2.3", "Mon, 99 Foo 2020", "1 Jan 99999 0:0"):
        assert retry_after({"retry-after": junk}) is None


@both
async def test_other_client_errors_fail_at_once_with_the_cause(service, chat):
    variable = chat.conversation.asker.service.key_variable
    no_key = "No key was sent. Name the variable that has it with --api-key-env."
    advice = f"Check {variable}." if variable else no_key
    for failure, ending in [
        (Fails(401, "Who are you?"), f"answered 401: Who are you? {advice}"),
        (Fails(400, "API key not valid."), f"API key not valid. {advice}"),
        (Fails(403, "Not in your region"), "answered 403: Not in your region."),
        (Fails(404, "No such model"), "answered 404: No such model. Check --model."),
        (Fails(400, "Over the context length"), "Attach less, or start afresh with /clear."),
    ]:
        service.will(failure)
        assert (await chat.failure()).endswith(ending)
    assert len(service.requests) == 5
    assert await chat.goes_on() == []


async def test_results_that_were_refused_are_shortened(world, service, chat):
    world.write({"big": "x" * 5000})
    service.will(says(call("read_file", path="big")), Fails(400, "Too many tokens"))
    await chat.failure()
    assert "[Cut after 1,000 of 5,000 characters." in (await chat.goes_on())[2][1]


@gemini
async def test_a_key_that_the_service_repeats_is_not_shown(service, chat):
    service.will(Fails(403, f"{KEY} is suspended"))
    assert await chat.failure() == "Gemini answered 403: [key] is suspended."


@both
async def test_a_retry_never_runs_a_tool_twice(world, service, chat):
    append = call("append_text_file", path="log", content="once\n")
    service.will(says(append, end="drop"), says(append), Fails(500), HANGS_UP, says("Added."))
    turn = chat.say()
    world.approve(await chat.held())
    assert await turn == "Added."
    assert world.read("log") == b"once\n"
    assert len([*world.gate.changes.newest_first()]) == 1


@both
async def test_flawed_replies_are_reported_and_their_calls_not_run(world, service, chat):
    for reply, report, kept in [
        (says(), "The model's reply was empty.", ""),
        (says(" \n"), "The model's reply was empty.", ""),
        (says(end="blocked"), "blocked the reply", ""),
        (says("So far", end="length"), "cut off at the model's length limit.", "So far\n"),
        (says(WRITE, end="length"), "Its tool calls were not run.", ""),
    ]:
        service.will(reply)
        assert report in await chat.failure()
        assert (await chat.goes_on())[-2:] == [("user", "Go."), ("model", kept + UNANSWERED)]
    assert not [*world.gate.changes.newest_first()]


async def test_nothing_listens_at_the_address(service, chats):
    with socket.socket() as bound:  # ours, so that nobody else can listen there
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        service.base_url = f"http://{address}/v1"
        chat = chats()
        await chat.conversation.start()
        failure = await chat.failure()
    assert failure.startswith(f"The connection to {address} failed: ")
    assert failure.endswith("Is the server running? Gave up after 3 attempts.")


async def test_with_no_model_named_a_servers_only_one_is_taken(service, chats):
    service.models = ["qwen", "llama", "text-embedding"]
    chat = chats()
    assert (await chat.failure()).endswith("lists qwen, llama.")
    service.models.remove("qwen")
    await chat.goes_on()
    assert service.requests[0].body["model"] == "llama"
