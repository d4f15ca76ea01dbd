"""What a command reaches from its own network, through a real `writegate run`."""

import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from proxy.network.private import PROXY_PORT
from proxy.util.units import MB
from tests.support.networks import REMOTE, RunNetwork, read_all, read_until
from tests.support.sandboxes import inside
from tests.support.wire import DEADLINE, until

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
try:
    socket.socket(socket.AF_VSOCK)  # It is only made, and never connected.
except PermissionError:
    print("nothing")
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
    assert output.splitlines() == ["hello from files.test"] * 2 + ["nothing"] * 4 + ["lo"]
    assert [request.path for request in site.requests] == ["/plain", "/tunnel"]
    with pytest.raises(BlockingIOError):
        datagrams.recv(1, socket.MSG_DONTWAIT)


def test_a_name_lookup_reaches_no_server(world, network):
    """The network's own resolver is asked by a command outside, and not by one inside."""
    resolver = network.resolver()
    world.configure("hold = 0")
    script = "getent hosts secret.example; curl -sI http://secret.example"
    assert inside(world, script).stdout.startswith("HTTP/1.1 403 ")
    with pytest.raises(BlockingIOError):
        resolver.recv(512, socket.MSG_DONTWAIT)
    with subprocess.Popen([*network.prefix, "getent", "hosts", "secret.example"]) as outside:
        resolver.settimeout(DEADLINE)
        assert b"secret" in resolver.recv(512)
        outside.kill()


@pytest.mark.proof
def test_memory_stays_flat_under_a_thousand_connections(world, network):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    listener = network.listen(REMOTE, 443)
    request = f"CONNECT {REMOTE}:443 HTTP/1.0\r\n\r\n"
    with RunNetwork(world, "--allow-host", REMOTE) as run:
        process = psutil.Process(run.run.process.pid)
        process.rlimit(resource.RLIMIT_NOFILE, (1024, hard))  # This is the usual soft limit.

        def open_and_close(count):
            """Return the memory in use while `count` tunnels are open, once they have ended."""
            with ExitStack() as opened:
                for _ in range(count):
                    client = opened.enter_context(run.send(request))
                    opened.enter_context(listener.accept()[0]).sendall(bytes(50_000) + b"!")
                    while not client.recv(1 << 20).endswith(b"!"):
                        pass
                memory = process.memory_info().rss
            until(lambda: process.num_threads() < 20, "the connections' threads to end")
            return memory

        before = open_and_close(1)
        first, *later = (open_and_close(1000) for _ in range(3))
        assert first - before < 64 * MB
        assert max(later) - first < 8 * MB
        assert process.num_fds() < 100


@pytest.mark.proof
def test_connections_past_the_limit_are_refused_and_the_run_goes_on(world, network):
    with RunNetwork(world) as run:
        psutil.Process(run.run.process.pid).rlimit(resource.RLIMIT_NOFILE, (532, 532))
        held = [run.connect(PROXY_PORT) for _ in range(10)]
        assert read_all(run.connect(PROXY_PORT)).startswith(b"HTTP/1.1 503 Writegate: ")
        held[0].close()
        until(lambda: read_until(run.send("hello\r\n\r\n")).startswith(b"HTTP/1.1 400 "))
