"""The scratch project and scratch queue that the demo runs on, and removes afterwards."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from console.demo import codemod, project
from proxy.queue.state import Gate


@contextmanager
def scratch_demo() -> Iterator[Gate]:
    with TemporaryDirectory(prefix="demo-") as scratch:
        gate = Gate(os.path.join(scratch, "state"))
        shop = project.create(Path(scratch).resolve(), gate.config.path)
        codemod.furnish(gate, shop)
        with _performing(gate, shop):
            yield gate


@contextmanager
def _performing(gate: Gate, shop: Path) -> Iterator[None]:
    over = threading.Event()
    agents = threading.Thread(target=asyncio.run, args=(_until(over, gate, shop),))
    agents.start()
    try:
        yield
    finally:
        over.set()
        agents.join()


async def _until(over: threading.Event, gate: Gate, shop: Path) -> None:
    from console.demo.script import perform  # imports `mcp`, which the screen need not wait for

    performance = asyncio.create_task(perform(gate, shop))
    await asyncio.to_thread(over.wait)
    performance.cancel()
    with suppress(asyncio.CancelledError):
        await performance
