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
from types import SimpleNamespace

import pytest

from tests.support.forking import NETWORK_VARIABLE
from tests.support.wire import DEADLINE

# Every address of 192.0.2.0/24 is in the test's network, and stands for another machine.
REMOTE = "192.0.2.7"


@pytest.fixture
def network(world, bubblewrap):
    with ClosedNetwork(world.base / "network") as network:
        world.env[NETWORK_VARIABLE] = str(network.pid)
        yield network


class ClosedNetwork(ExitStack):
    def __init__(self, folder):
        super().__init__()
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        if not all(shutil.which(name, path=path) for name in ("ip", "unshare")):
            assert not os.environ.get("CI"), "CI must have ip and unshare"
            pytest.skip("needs ip and unshare")
        folder.mkdir()
        self._hosts, self._lock = folder / "hosts", threading.Lock()
        self._hosts.write_text("127.0.0.1 localhost\n::1 localhost\n")
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        self._holder, theirs = socket.socketpair()
        unshare = ["unshare", "--net", "--mount", *["--map-root-user"] * bool(os.getuid())]
        script = Path(__file__).with_name("network_holder.py")
        with theirs:
            command = [*unshare, sys.executable, "-I", "-S", script, str(theirs.fileno()), folder]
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

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        with self._lock:
            self._holder.send(bytes([family, kind]))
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
