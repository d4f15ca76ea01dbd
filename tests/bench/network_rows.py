"""What a run's own network costs. Both sides of a row are in a network with no way out."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from proxy.util.units import MB
from tests.bench.measuring import Rows, added_by, interleaved
from tests.bench.run_rows import timed
from tests.support.forking import NETWORK_VARIABLE
from tests.support.networks import REMOTE, ClosedNetwork, RunNetwork, read_until
from tests.support.world import WRITEGATE, write_tree

ROWS = Rows()
DOWNLOAD_SIZE = 1000 * MB
_TUNNEL = "CONNECT files.test:80 HTTP/1.1\r\nHost: files.test:80\r\n\r\n"
_GET = "GET http://files.test/ HTTP/1.1\r\nHost: files.test\r\n\r\n"


class Site:
    """A server's listening socket, and three ways for a client to send it a request."""

    def __init__(self, rig):
        self._outside = rig.enter_context(ClosedNetwork(rig.world.base / "network"))
        rig.world.env[NETWORK_VARIABLE] = str(self._outside.pid)
        self._outside.name("files.test")
        self._listener = self._outside.listen(REMOTE, 80)
        self._run = rig.enter_context(RunNetwork(rig.world, "--allow-host", "files.test"))

    def directly(self):
        (client := self._outside.connect(80, REMOTE)).sendall(_GET.encode())
        return client, self._accept()

    def plainly(self):
        return self._run.send(_GET), self._accept()

    def tunnelled(self):
        read_until(client := self._run.send(_TUNNEL))
        client.sendall(_GET.encode())
        return client, self._accept()

    def _accept(self):
        read_until(server := self._listener.accept()[0])
        return server


def _slower_way(site, measure, **rounds):
    """The most that the proxy adds, through a tunnel or in plain HTTP."""
    direct = partial(measure, site.directly)
    ways = site.tunnelled, site.plainly
    pairs = (interleaved(partial(measure, way), direct, **rounds) for way in ways)
    return max(proxied - plain for proxied, plain in pairs)


def _download(way):
    started, (client, server) = time.perf_counter(), way()

    def send():
        server.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % DOWNLOAD_SIZE)
        piece = bytes(MB)
        for _ in range(DOWNLOAD_SIZE // MB):
            server.sendall(piece)

    with client, server, ThreadPoolExecutor() as pool:
        pool.submit(send)
        read_until(client)
        left, buffer = DOWNLOAD_SIZE, bytearray(MB)
        while left:
            count = client.recv_into(buffer)
            assert count, "the download was cut off"
            left -= count
    return time.perf_counter() - started


def _connection(way):
    started, (client, server) = time.perf_counter(), way()
    with client, server:
        server.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        read_until(client)
        return time.perf_counter() - started


def _stream(way):
    """The 99th percentile of the delays of 200 small pieces, each sent after a pause."""
    (client, server), delays = way(), []
    with client, server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        read_until(client)
        for _ in range(200):
            time.sleep(0.002)
            started = time.perf_counter()
            server.sendall(b"1\r\n!\r\n")
            read_until(client, b"!\r\n")
            delays.append(time.perf_counter() - started)
    return sorted(delays)[-3]


@ROWS.add("Download 1 GB in a run, by the slower of CONNECT and plain HTTP", "200 MB/s", 1)
def network_download(rig):
    site = Site(rig)
    return max(_download(site.tunnelled), _download(site.plainly)), DOWNLOAD_SIZE / (200 * MB)


@ROWS.add("Added to a new connection and its first request", "the limit", 1)
def network_connection(rig):
    return _slower_way(Site(rig), _connection, rounds=20, each=10), 0.005


@ROWS.add("Added to each piece of a streamed reply, 99th percentile", "the same limit", 1)
def network_stream(rig):
    return _slower_way(Site(rig), _stream, rounds=3, warm_up=0), 0.005


@ROWS.add("Added to a run's start by a home of 1,000 dot files", "the limit", 1)
def home_start(rig):
    home = rig.world.base / "full-home"
    files = {f".rc{number}": "export EDITOR=vi  # A setting.\n" * 40 for number in range(20)}
    folders = [f".tool{number}" for number in range(25)]
    folders += [f"{top}/app{n}" for top in (".config", ".cache", ".local/share") for n in range(33)]
    files |= {f"{folder}/file{number}": "" for folder in folders for number in range(8)}
    files |= {".ssh/id_rsa": "", ".config/gh/hosts.yml": "", ".npmrc": "_authToken=made-up\n"}
    write_tree(home, files)

    def start_in(folder):
        command = *WRITEGATE, "run", "--no-network", "--", "echo"
        where = {"cwd": rig.root, "env": rig.world.env | {"HOME": str(folder)}}
        started = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **where
        ) as run:
            assert run.stdout.readline()
            return time.perf_counter() - started

    sides = (partial(start_in, folder) for folder in (home, rig.world.outside))
    return added_by(*sides, rounds=40), 0.05


@ROWS.add("Added to a run's start and finish, over `--open-network`", "the limit", 1)
def network_start(rig):
    network = rig.enter_context(ClosedNetwork(rig.world.base / "network"))
    run = partial(timed, rig, *network.prefix, *WRITEGATE, "run")
    sides = partial(run, "--", "true"), partial(run, "--open-network", "--", "true")
    return added_by(*sides, rounds=40), 0.05
