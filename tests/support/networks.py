"""A network with no way out, for a test's servers and for the Writegate processes of its world.

    def test_download(world, network):
        site = network.web("files.test")
        inside(world, f"curl {site.url}/a", "--allow-host", "files.test")
        assert site.requests[0].path == "/a"

Whatever starts as `Forked` with the world's variables runs in it, as `world.cli`, `inside`, `shell`
and `Running` do. Put `network.prefix` before any other command.
"""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from proxy.network.private import PROXY_PORT
from tests.support.forking import NETWORK_VARIABLE
from tests.support.running_command import Running
from tests.support.wire import DEADLINE

# Every address of 192.0.2.0/24 is in the test's network, and stands for another machine.
REMOTE = "192.0.2.7"
_RESOLVER = "192.0.2.53"
_HOLDER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("network_holder.py"))]


@pytest.fixture
def network(world, bubblewrap):
    with ClosedNetwork(world.base / "network") as network:
        world.env[NETWORK_VARIABLE] = str(network.pid)
        yield network


class _OtherNetwork(ExitStack):
    """A network in which `network_holder.py` makes sockets for the test. They close with it."""

    def __init__(self):
        super().__init__()
        self._holder, self._lock = None, threading.Lock()

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0):
        with self._lock:
            self._holder.send(bytes([family, kind, protocol]))
            _, descriptors, *_ = socket.recv_fds(self._holder, 1, 1)
        assert descriptors, "the test got no network of its own"
        return self.enter_context(socket.socket(fileno=descriptors[0]))

    def listen(self, address="127.0.0.1", port=0):
        listener = self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen(4096)
        listener.settimeout(DEADLINE)
        return listener

    def connect(self, port, address="127.0.0.1"):
        client = self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        client.settimeout(DEADLINE)
        client.connect((address, port))
        return client


class ClosedNetwork(_OtherNetwork):
    def __init__(self, folder):
        super().__init__()
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        if not all(shutil.which(name, path=path) for name in ("ip", "unshare")):
            assert not os.environ.get("CI"), "CI must have ip and unshare"
            pytest.skip("needs ip and unshare")
        folder.mkdir()
        self._hosts = folder / "hosts"
        self._hosts.write_text("127.0.0.1 localhost\n::1 localhost\n")
        self._sources = folder / "nsswitch.conf"
        self._sources.write_text("hosts: files\n")
        (folder / "resolv.conf").write_text(f"nameserver {_RESOLVER}\n")
        self._holder, theirs = socket.socketpair()
        unshare = ["unshare", "--net", "--mount", *["--map-root-user"] * bool(os.getuid())]
        with theirs:
            command = [*unshare, *_HOLDER, str(theirs.fileno()), folder]
            process = subprocess.Popen(command, env={"PATH": path}, pass_fds=[theirs.fileno()])
        self.enter_context(process)
        self.enter_context(self._holder)
        self.pid = process.pid
        as_user = ["--user", "--preserve-credentials"] * bool(os.getuid())
        self.prefix = ["nsenter", f"--target={self.pid}", *as_user, "--net", "--mount", "--wd=."]
        self.socket().close()  # The network is ready once it has answered.

    def name(self, name, address=REMOTE):
        """Make a name lead to an address."""
        with open(self._hosts, "a") as hosts:
            hosts.write(f"{address} {name}\n")

    def resolver(self):
        """Have unknown names looked up by DNS, and return the socket that gets the queries."""
        self._sources.write_text("hosts: files dns\n")
        queries = self.socket(kind=socket.SOCK_DGRAM)
        queries.bind((_RESOLVER, 53))
        return queries

    def web(self, host="localhost", port=0, handler=None, tls=None):
        """Start a web server on `localhost`, on an address, or under a name that leads to REMOTE.

        By default it answers "hello from HOST", and keeps its `requests`. `tls` is an SSLContext.
        """
        address = "127.0.0.1" if host == "localhost" else host
        if not address[0].isdigit():
            self.name(host, address := REMOTE)
        server = ThreadingHTTPServer(("", 0), handler or Greeter, bind_and_activate=False)
        server.socket.close()
        server.socket = self.listen(address, port)
        server.host, server.port, server.requests = host, server.socket.getsockname()[1], []
        server.url = f"{'https' if tls else 'http'}://{host}:{server.port}"
        if tls:
            server.socket = self.enter_context(tls.wrap_socket(server.socket, server_side=True))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.shutdown)
        return server


class RunNetwork(_OtherNetwork):
    """The own network of a live `writegate run`, in which the test acts as the command."""

    def __init__(self, world, *flags, env=None):
        super().__init__()
        assert NETWORK_VARIABLE in world.env, "the run must be in a network with no way out"
        with TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path := f"{folder}/socket")
            listener.listen()
            listener.settimeout(DEADLINE)
            opened = ["--root", world.root, "--write", path, *flags]
            self.run = Running(world, "run", *opened, "--", *_HOLDER, path, env=env)
            self.callback(self._finish)
            self._holder = self.enter_context(listener.accept()[0])

    def _finish(self):
        self.output = self.run.finish()
        assert "Traceback" not in self.output, self.output

    def send(self, request):
        """Send text or bytes to the proxy on a new connection, and return the connection."""
        client = self.connect(PROXY_PORT)
        client.sendall(request.encode() if isinstance(request, str) else request)
        return client

    def ask(self, request):
        """Send a request to the proxy, and return all that comes back."""
        with self.send(request) as client:
            client.shutdown(socket.SHUT_WR)
            return read_all(client).decode("latin-1")


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def read_until(connection, end=b"\r\n\r\n"):
    """Read up to and including `end`, and no further."""
    connection.settimeout(DEADLINE)
    data = b""
    while not data.endswith(end):
        byte = connection.recv(1)
        assert byte, f"the connection closed after {data}"
        data += byte
    return data


class Greeter(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        self.server.requests.append(seen)
        self.reply(f"hello from {self.server.host}\n".encode())

    do_POST = do_GET

    def reply(self, body, kind="text/plain", status=200):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
