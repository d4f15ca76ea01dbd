"""What is particular to each API, and to the servers that imitate OpenAI's."""

import pytest

from console.chat.models.service import Service
from proxy.util.errors import Refusal
from tests.console.chat.driving import KEY, gemini
from tests.console.chat.service import SIGNATURE, OpenAI, Raw, says

pytestmark = pytest.mark.anyio


def candidate(*parts, end=None):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": end}]}


@gemini
async def test_gemini_gets_its_thoughts_signatures_and_ids_back(service, chat):
    thought = {"text": "Let me think.", "thought": True}
    listing = {"id": "x1", "name": "list_allowed_directories", "args": {}}
    signed = {"functionCall": listing, "thoughtSignature": SIGNATURE}
    service.will(Raw([candidate(thought), candidate(signed, end="STOP")]), says("Done."))
    await chat.say()
    assert chat.heard.of("wrote") == ["Done."]
    _, reply, results = service.requests[-1].body["contents"]
    assert reply["parts"] == [thought, signed]
    assert results["parts"][0]["functionResponse"]["id"] == "x1"


@gemini
async def test_a_question_that_gemini_blocks_is_not_sent_again(service, chat):
    service.will(Raw([{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}]))
    assert await chat.failure() == "Gemini blocked the request (PROHIBITED_CONTENT)."
    assert await chat.goes_on() == []


@gemini
@pytest.mark.filterwarnings("ignore:.*is not a valid FinishReason")
async def test_geminis_other_endings_are_named(service, chat):
    for reason, report in [
        ("MALFORMED_FUNCTION_CALL", "The model wrote a malformed tool call, which was not run."),
        ("RECITATION", "Gemini blocked the reply (RECITATION)."),
        ("MALFORMED_RESPONSE", "The model wrote a malformed reply."),
        ("MISSING_THOUGHT_SIGNATURE", "Gemini ended the reply early (MISSING_THOUGHT_SIGNATURE)."),
        ("CONTINUATION", "The reply was cut off at the model's length limit."),
        ("OTHER", "Gemini ended the reply early (OTHER)."),
        ("NOT_YET_INVENTED", "Gemini ended the reply early (NOT_YET_INVENTED)."),
    ]:
        service.will(Raw([{"candidates": [{"finishReason": reason}]}]))
        assert await chat.failure() == report
    await chat.goes_on()


def reads(path, **fields):
    return {"function": {"name": "read_file", "arguments": f'{{"path": "{path}"}}'}} | fields


async def test_calls_as_different_servers_stream_them(world, service, chat):
    world.write({"a": "alpha", "b": "beta"})

    def piece(index, **function):
        return {"index": index, "function": function}

    as_object = {"name": "read_file", "arguments": {"path": "b"}}
    for pieces in [
        [reads("a", index=0, id="1"), reads("b", index=0, id="2")],
        [reads("a", id="1"), reads("b", id="2")],
        [reads("a", index=0), reads("b", index=1)],
        [reads("a"), reads("b")],
        [reads("a", index=0, id="1"), {"index": 1, "id": "2", "function": as_object}],
        [
            piece(0, name="read_file", arguments='{"path"') | {"id": "1"},
            piece(1, name="read_file", arguments='{"path"') | {"id": "2"},
            piece(0, arguments=': "a"}'),
            piece(1, name="read_file", arguments=': "b"}'),
        ],
    ]:
        chunks = [OpenAI.chunk({"tool_calls": [piece]}) for piece in pieces]
        service.will(Raw([*chunks, OpenAI.chunk({}, "stop"), "[DONE]"]), says("Both."))
        await chat.say()
        assert service.history[-2:] == [("result", "alpha"), ("result", "beta")], pieces


async def test_reasoning_and_signatures_go_back_with_the_calls(service, chat):
    extra = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
    delta = {"reasoning_content": "Hm.", "tool_calls": [reads("a", index=0, id="1", **extra)]}
    service.will(Raw([OpenAI.chunk(delta, "tool_calls")]), says("Done."))
    await chat.say()
    reply = service.requests[-1].body["messages"][2]
    assert reply["reasoning_content"] == "Hm."
    assert reply["tool_calls"] == [reads("a", id="1", type="function", **extra)]


async def test_a_refusal_is_reported(service, chat):
    service.will(Raw([OpenAI.chunk({"refusal": "I won't."}, "stop")]))
    assert await chat.failure() == "The model refused: I won't."


async def test_a_server_gets_only_the_key_that_is_meant_for_it(service, chats, monkeypatch):
    service.will(says("One."), says("Two."))
    monkeypatch.setenv("OPENAI_API_KEY", " sk-for-this-server\n")
    await chats().say()
    monkeypatch.setenv("OPENAI_BASE_URL", service.base_url)
    await chats().say()
    keyless, keyed = service.requests
    assert KEY not in str(keyless.headers) and "sk-for" not in str(keyless.headers)
    assert keyed.headers["Authorization"] == "Bearer sk-for-this-server"


def test_openais_key_goes_only_to_openai_or_to_its_base_url(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8000/v1")
    for url in ("https://api.openai.com/v1", "https://eu.api.openai.com", "http://localhost:8000"):
        assert Service.from_environment(url).key == "for-openai"
    for url in ("http://api.openai.com", "https://api.openai.com.example", "http://localhost:8001"):
        assert Service.from_environment(url).key == ""
    with pytest.raises(Refusal, match="is not set"):
        Service.from_environment("https://example.com/v1", "NO_SUCH_KEY")


async def test_reasoning_details_go_back_in_whole_blocks(service, chat):
    def text(**fields):
        return {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0} | fields

    def summary(words, index):
        return {"type": "reasoning.summary", "summary": words, "index": index}

    secrets = [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in "xy"]
    pieces = [
        *(text(text="Let me ", signature=""), text(text="read."), text(signature="first")),
        *(text(text="Then "), text(text="answer.", signature="second")),
        *(summary("Read", 1), summary("ing", 1), summary("Answering", 2), *secrets),
    ]
    chunks = [OpenAI.chunk({"reasoning_details": [piece]}) for piece in pieces]
    last = OpenAI.chunk({"tool_calls": [reads("a", index=0, id="1")]}, "tool_calls")
    service.will(Raw([*chunks, last]), says("Done."))
    await chat.say()
    assert service.requests[-1].body["messages"][2]["reasoning_details"] == [
        text(text="Let me read.", signature="first"),
        text(text="Then answer.", signature="second"),
        summary("Reading", 1),
        summary("Answering", 2),
        *secrets,
    ]


async def test_a_reply_that_ends_in_an_error_is_asked_for_again(service, chat):
    half = OpenAI.chunk({"content": "Half", "tool_calls": [reads("a", index=0, id="1")]})
    bare, explained = OpenAI.chunk({}, "error"), OpenAI.chunk({}, "error")
    explained["choices"][0]["error"] = {"code": 502, "message": "The provider went away."}
    service.will(Raw([half, bare]), Raw([half, bare, OpenAI.chunk({}, "stop")]))
    service.will(Raw([half, explained]))
    assert "failed: The provider went away. Gave up after 3 attempts." in await chat.failure()
    assert not any(role in ("call", "result", "error") for role, _ in await chat.goes_on())


async def test_a_reply_is_whole_only_if_its_ending_says_so(service, chat):
    for reason in ("abort", "insufficient_system_resource"):
        service.will(Raw([OpenAI.chunk({"tool_calls": [reads("a", index=0, id="1")]}, reason)]))
        report = f"The server ended the reply early ({reason}). Its tool calls were not run."
        assert await chat.failure() == report
    for reason in ("eos", "STOP", "end_turn"):
        service.will(Raw([OpenAI.chunk({"content": reason}, reason)]))
        await chat.say()
        assert chat.heard.of("wrote")[-1] == reason
