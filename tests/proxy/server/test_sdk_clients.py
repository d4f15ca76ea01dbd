"""The official SDKs' clients, in both eras of the protocol, on the installed command."""

import asyncio
import json
import subprocess

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from tests.support.servers import npm_server
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
both_eras = pytest.mark.parametrize(
    "mode", [pytest.param("legacy", marks=pytest.mark.proof), "auto"]
)


def connect(world, mode, *arguments, **options):
    arguments = ["serve", *map(str, arguments)]
    server = StdioServerParameters(command=WRITEGATE[0], args=arguments, env=world.env)
    info = types.Implementation(name="python", version="1")
    return Client(server, mode=mode, client_info=info, read_timeout_seconds=DEADLINE, **options)


async def queued(world, call):
    task = asyncio.ensure_future(call)
    (entry,) = await asyncio.to_thread(world.waiting)
    return entry, task


async def approved(world, call):
    entry, task = await queued(world, call)
    world.approve(entry.id)
    return await task


@both_eras
def test_the_python_client(world, mode):
    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=world.root.as_uri())])

    async def session():
        async with connect(world, mode, list_roots_callback=list_roots) as client:
            assert client.protocol_version == ERAS[mode]
            assert "write_file" in {tool.name for tool in (await client.list_tools()).tools}
            write = client.call_tool("write_file", {"path": "a.txt", "content": "é\n"})
            assert not (await approved(world, write)).is_error
            read = await client.call_tool("read_text_file", {"path": "a.txt"})
            assert read.structured_content == {"content": "é\n"}
            assert (await client.read_resource("file://a.txt")).contents[0].text == "é\n"
            prompt = await client.get_prompt("summarize_file", {"path": "a.txt"})
            assert "é" in prompt.messages[0].content.text
            reference = types.PromptReference(name="summarize_file")
            found = await client.complete(reference, {"name": "path", "value": "a"})
            assert found.completion.values == ["a.txt"]

            entry, task = await queued(world, client.call_tool("delete_path", {"path": "a.txt"}))
            assert entry.agent == "python"
            task.cancel()
            await asyncio.to_thread(until, lambda: not world.queue())
            assert world.gate.changes.entry(entry.id).state == "withdrawn"

    asyncio.run(session())


@both_eras
@pytest.mark.new_interpreter
def test_the_python_client_through_a_wrapped_server(world, node_modules, mode):
    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=world.root.as_uri())])

    async def sample(_, params):
        text = types.TextContent(text=params.messages[0].content.text.upper())
        return types.CreateMessageResult(role="assistant", model="m", content=text)

    async def session():
        command = ("--", *npm_server(node_modules, "everything"))
        callbacks = {"sampling_callback": sample, "list_roots_callback": list_roots}
        async with connect(world, mode, *command, **callbacks) as client:
            assert client.protocol_version == ERAS[mode]
            assert "wait_for_change" in {tool.name for tool in (await client.list_tools()).tools}
            assert "hi" in (await client.call_tool("echo", {"message": "hi"})).content[0].text
            assert str(world.root) in (await client.call_tool("get-roots-list")).content[0].text
            assert (await client.list_prompts()).prompts
            sampling = client.call_tool("trigger-sampling-request", {"prompt": "shout"})
            assert "SHOUT" in (await approved(world, sampling)).content[0].text
            assert world.json("log")[0]["agent"] == "python"
            if mode == "auto":
                uri = (await client.list_resources()).resources[0].uri
                async with client.listen(resource_subscriptions=[uri]) as events:
                    await approved(world, client.call_tool("toggle-subscriber-updates"))
                    assert (await asyncio.wait_for(anext(events), DEADLINE)).uri == uri

    asyncio.run(session())


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("sdk", ["v1", "v2"])
@pytest.mark.slow_cases
def test_the_typescript_client(world, node_modules, sdk, wrapped):
    world.write({"a.txt": "one\r\n"})
    wrapping = ["--", *npm_server(node_modules, "official"), world.root] if wrapped else []
    command = ["node", node_modules.parent / "client.js", sdk, *WRITEGATE, "serve", world.root]
    with subprocess.Popen([*command, *wrapping], env=world.env, stdout=subprocess.PIPE) as client:
        try:
            (entry,) = until(lambda: world.queue() or client.poll() is not None)
            world.approve(entry.id)
            seen = json.loads(client.communicate(timeout=DEADLINE)[0])
        finally:
            client.kill()
    assert entry.agent == f"typescript-{sdk}"
    assert {"edit_file", "wait_for_change"} <= set(seen["tools"])
    assert seen["read"]["structuredContent"] == {"content": "one\r\n"}
    assert seen["refused"]["isError"]
    assert "+1" in seen["edit"]["structuredContent"]["content"]
    assert "is on disk" in seen["waited"]["content"][0]["text"]
    assert seen["progress"]
    if wrapped:
        assert "changed to LF" in seen["edit"]["structuredContent"]["content"]
    else:
        assert seen["resource"]["contents"][0]["text"] == "1\r\n"
