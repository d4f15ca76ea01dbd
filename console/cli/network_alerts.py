"""Tell the person at once what a sandboxed command asks of the network, on its own terminal."""

import os
import sys
from contextlib import suppress

from console.look import notifications
from console.text.escape import visible
from console.text.warnings import warn
from proxy.frontend import screens
from proxy.queue.state import Gate
from proxy.run.network.host_gate import NetworkListener


def terminal_listener(gate: Gate) -> NetworkListener:
    """Return the listener for a command that shares this process's standard error."""

    def asked(number: int, host: str) -> None:
        text = f"{host} waits for your answer: `writegate approve {number}`, or the console."
        is_seen = screens.is_console_in_view(gate)
        if not (is_seen and _is_full_screen()):
            _say(text)
        dialect = gate.config.current().notify
        if sys.stderr and sys.stderr.isatty() and not is_seen and dialect != "off":
            _write("\a" + notifications.sequence(f"Waiting for you: connect {host}", dialect))

    return NetworkListener(asked, _say)


def _say(text: str) -> None:
    if _is_full_screen():
        # A line at the cursor would shift the agent's screen. Its next redraw removes this one.
        _write(f"\x1b7\x1b[H\x1b[?7l\x1b[0;7mwritegate: {visible(text)}\x1b[K\x1b[?7h\x1b8")
    else:
        with suppress(OSError):
            warn(text)


def _is_full_screen() -> bool:
    """Return True if the command has put the terminal in raw mode, as an agent's screen does."""
    if sys.platform != "win32" and sys.stderr and sys.stderr.isatty():
        import termios

        with suppress(termios.error):
            return not termios.tcgetattr(sys.stderr)[3] & termios.ICANON
    return False


def _write(text: str) -> None:
    with suppress(OSError):  # One call, so that the command's output does not split it.
        os.write(sys.stderr.fileno(), text.encode())
