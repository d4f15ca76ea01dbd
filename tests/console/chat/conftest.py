import os
import secrets
from contextlib import asynccontextmanager

import pytest
from mcp.client.stdio import StdioServerParameters, get_default_environment, stdio_client

from console.chat import model_client, server
from tests.console.chat.driving import KEY, Chat
from tests.console.chat.service import OpenAI, ScriptedService
from tests.support.forking import Forked


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def api():
    """For what is the same with either API. `both` overrides it."""
    return OpenAI


@pytest.fixture
def service(api, monkeypatch):
    service = ScriptedService(api())
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", service.url)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(model_client, "FIRST_BACKOFF", 0.01)
    yield service
    service.close()


@pytest.fixture
def proxies(tmp_path, monkeypatch):
    """The chat's `writegate serve` processes: forked, and reached through `cat` and two FIFOs."""
    started = []

    @asynccontextmanager
    async def forked_client(launch, log):
        fifos = [str(tmp_path / secrets.token_hex(4)) for _ in range(2)]
        for fifo in fifos:
            os.mkfifo(fifo)
        relay = ["-c", 'cat "$1" & exec cat >"$0"', *fifos]
        async with stdio_client(StdioServerParameters(command="sh", args=relay), log) as streams:
            with open(fifos[0], "rb") as stdin, open(fifos[1], "wb") as stdout:
                arguments = launch.args[launch.args.index("serve") :]
                where = {"env": get_default_environment() | launch.env, "cwd": tmp_path}
                started.append(Forked(arguments, stdin=stdin, stdout=stdout, stderr=log, **where))
            yield streams

    monkeypatch.setattr(server, "stdio_client", forked_client)
    yield started
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
async def chats(world, service, proxies):
    """Makes conversations with no screen."""
    made = []

    def make(*flags, **options):
        made.append(Chat(world, service, flags, **options))
        return made[-1]

    yield make
    for chat in made:
        await chat.conversation.close()


@pytest.fixture
def chat(chats):
    return chats()
