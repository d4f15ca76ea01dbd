"""What a command reaches from its own network, through a real `writegate run`."""

import socket
import sys

import pytest

from tests.support.networks import REMOTE
from tests.support.sandboxes import inside

_PROBES = """
import socket, sys
def attempt(action):
    try:
        action()
    except OSError:
        return "nothing"
    return "reached"
remote, tcp, udp, local = sys.argv[1], *map(int, sys.argv[2:])
print(attempt(lambda: socket.create_connection((remote, tcp))))
print(attempt(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (remote, udp))))
print(attempt(lambda: socket.create_connection(("127.0.0.1", local))))
print(*(name for _, name in socket.if_nameindex()))
"""


def test_the_proxy_is_the_only_way_out(world, network, each_bubblewrap):
    site, local = network.web("files.test"), network.web("localhost")
    datagrams = network.socket(kind=socket.SOCK_DGRAM)
    datagrams.bind((REMOTE, 0))
    world.write({"probes.py": _PROBES})
    ports = f"{site.port} {datagrams.getsockname()[1]} {local.port}"
    script = f"""
        curl -sS {site.url}/plain; curl -sS --proxytunnel {site.url}/tunnel
        {sys.executable} -S probes.py {REMOTE} {ports}
    """
    output = inside(world, script, "--allow-host", f"files.test:{site.port}").stdout
    assert output.splitlines() == ["hello from files.test"] * 2 + ["nothing"] * 3 + ["lo"]
    assert [request.path for request in site.requests] == ["/plain", "/tunnel"]
    with pytest.raises(BlockingIOError):
        datagrams.recv(1, socket.MSG_DONTWAIT)
