"""Play the demo's agent where there is no sandbox, as an MCP client of `writegate serve`."""

import asyncio
import os
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from console.demo import shop
from proxy.frontend import changes, reviews
from proxy.queue.state import Gate
from proxy.system.own_command import own_command

_POLL_SECONDS = 0.1


@contextmanager
def connected(gate: Gate, project: str) -> Iterator[int]:
    """Yield the agent's task once its first round waits, and answer comments until the end."""
    stop, first_round = threading.Event(), Future[int]()
    with ThreadPoolExecutor() as threads:
        agent = threads.submit(asyncio.run, _work(gate, project, first_round, stop))
        try:
            either: list[Future[Any]] = [agent, first_round]
            wait(either, return_when=FIRST_COMPLETED)
            if agent.done():
                agent.result()  # It has failed, and this raises the cause.
            yield first_round.result()
        finally:
            stop.set()


async def _work(gate: Gate, project: str, first_round: Future[int], stop: threading.Event) -> None:
    program, *prefix = own_command()
    arguments = [*prefix, "serve", project, "--stage"]
    server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    async with Client(server, client_info=Implementation(name=shop.AGENT, version="1")) as client:
        await _write(client, shop.first_round(shop.RATE))
        task = changes.waiting(gate)[0].task
        first_round.set_result(task)
        while not stop.is_set():
            # A connected agent gets its comments with the reply to its next call.
            if reviews.count_waiting(gate, task):
                if reviews.is_sent_back(gate, task):
                    await _write(client, shop.second_round(shop.RATE))
                else:
                    await client.call_tool("read_text_file", {"path": shop.CODE})
            await asyncio.sleep(_POLL_SECONDS)


async def _write(client: Client, files: dict[str, str]) -> None:
    for name, text in files.items():
        await client.call_tool("write_file", {"path": name, "content": text})
