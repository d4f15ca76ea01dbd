"""Start and stop the wrapped server's process, and make sure that it ends when the proxy does."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from proxy.server.transport.stdio import read_chunks
from proxy.system import programs
from proxy.util.errors import Refusal, explain

_EXIT_WAIT_SECONDS = 1
# The proxy may be killed outright, and `npx` leaves grandchildren. So a shell waits for the end
# of a pipe that only the proxy holds, and then ends the server's whole process group.
_GUARD = 'read -r _; kill -s TERM -- "-$1" || exit; sleep 1; kill -s KILL -- "-$1"'


class ServerProcess(asyncio.SubprocessProtocol):
    """The wrapped server's process, which shares the proxy's standard error.

    Its output arrives in chunks, and the last chunk is empty.
    """

    def __init__(self, on_output: Callable[[bytes], None], on_end: Callable[[str], None]) -> None:
        self._on_output, self._on_end = on_output, on_end
        self._transport: asyncio.SubprocessTransport | None = None
        self._input: asyncio.WriteTransport | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._exited = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def start(self, command: Sequence[str]) -> None:
        program = programs.find(command[0])
        # A pipe made by asyncio would deliver each reply one turn of the event loop later.
        read_end, write_end = os.pipe()
        try:
            self._transport, _ = await self._loop.subprocess_exec(
                lambda: self,
                program,
                *command[1:],
                stdout=write_end,
                stderr=None,
                start_new_session=True,
            )
        except OSError as error:
            raise Refusal(f"could not be started. {explain(error)}") from None
        finally:
            os.close(write_end)
        self._input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        read_chunks(read_end, self._read)
        if sys.platform != "win32":
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "writegate-guard", str(self._transport.get_pid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )

    def write(self, line: bytes) -> None:
        if self._input and not self._input.is_closing():
            self._input.write(line)

    async def stop(self) -> None:
        """Stop the server as MCP asks: close its input, then terminate it, then kill it."""
        if not (self._transport and self._input):
            return
        self._input.close()
        await self._until_exited()
        if self._guard:
            await asyncio.to_thread(self._guard.communicate)
        elif not self._exited.is_set():
            tree = ["taskkill", "/T", "/F", "/PID", str(self._transport.get_pid())]
            await asyncio.to_thread(subprocess.run, tree, capture_output=True)
        await self._until_exited()
        self._transport.close()

    def _read(self, chunk: bytes) -> None:
        self._on_output(chunk)
        if not chunk:
            self.pipe_connection_lost(1, None)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        # The exit status usually follows at once and says more, so wait for it.
        self._loop.call_later(_EXIT_WAIT_SECONDS, self._on_end, "closed its connection.")

    def process_exited(self) -> None:
        self._exited.set()
        # The last lines of output may still be on their way.
        self._loop.call_later(0.05, self._report_exit)

    def _report_exit(self) -> None:
        code = (self._transport and self._transport.get_returncode()) or 0
        self._on_end(f"was ended by signal {-code}." if code < 0 else f"exited with status {code}.")

    async def _until_exited(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _EXIT_WAIT_SECONDS)
