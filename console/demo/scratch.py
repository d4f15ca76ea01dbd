"""Set up the demo's temporary project and queue, run its agents, and clean up afterwards."""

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
    """Yield the gate of a temporary state folder, while the scripted agents work on the project."""
    with TemporaryDirectory(prefix="demo-") as scratch:
        gate = Gate(os.path.join(scratch, "state"))
        shop = project.create(Path(scratch).resolve(), gate.config.path)
        codemod.add_files(gate, shop)
        with _agents_running(gate, shop):
            yield gate


@contextmanager
def _agents_running(gate: Gate, shop: Path) -> Iterator[None]:
    """Run the scripted agents in a background thread until the block ends."""
    stop = threading.Event()
    agents = threading.Thread(target=asyncio.run, args=(_run_script_until(stop, gate, shop),))
    agents.start()
    try:
        yield
    finally:
        stop.set()
        agents.join()


async def _run_script_until(stop: threading.Event, gate: Gate, shop: Path) -> None:
    # This import loads `mcp`, which is slow. In this thread it does not delay the screen.
    from console.demo.script import run_script

    script = asyncio.create_task(run_script(gate, shop))
    await asyncio.to_thread(stop.wait)
    script.cancel()
    with suppress(asyncio.CancelledError):
        await script
