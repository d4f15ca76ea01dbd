"""The first process in a new network: `unshare --net python network.py FD ENV COMMAND...`.

It sends the test a socket on this network's loopback, on which the test answers as the model.
Then it runs the command, and ends whatever that leaves behind.
"""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

PORT = 8765  # each client has a network of its own
_SET_CHILD_SUBREAPER = 36


def main(descriptor, environment, *command):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "more than loopback is here"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with (
        socket.socket(fileno=int(descriptor)) as test,
        socket.create_server(("127.0.0.1", PORT)) as listener,
    ):
        socket.send_fds(test, [b"."], [listener.fileno()])
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        return subprocess.call(command, env=json.loads(environment))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            for child in map(int, children):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
