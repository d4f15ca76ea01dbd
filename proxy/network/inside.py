"""Reach into a sandbox's network from outside: make sockets there, and see what listens there."""

import errno
import ipaddress
import os
import socket
import struct
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

from proxy.network.relay import prepare

assert sys.platform == "linux"

_LISTENING = b"0A"
_TIMEOUT_SECONDS = 10


class InsideNetwork:
    """The network of the sandbox whose first process is `process_id`.

    A socket stays in the network in which it was made. So for each byte on `channel`, which is an
    address family, the first process makes a socket and passes it out.
    """

    def __init__(self, channel: socket.socket, process_id: int) -> None:
        self._channel = channel
        self._channel_lock, self._tables_lock = threading.Lock(), threading.Lock()
        channel.settimeout(_TIMEOUT_SECONDS)
        self._tables: list[BinaryIO] = []
        for name in ("tcp6", "tcp"):
            with suppress(FileNotFoundError):  # The kernel may have no IPv6.
                table = open(f"/proc/{process_id}/net/{name}", "rb", 0)  # noqa: SIM115
                self._tables.append(table)

    def close(self) -> None:
        with self._tables_lock:
            while self._tables:
                self._tables.pop().close()

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        with self._channel_lock:
            self._channel.send(bytes([family]), socket.MSG_NOSIGNAL)
            reply, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            code = reply[0] if reply and reply[0] else errno.ECONNRESET
            raise OSError(code, os.strerror(code))
        os.set_inheritable(descriptors[0], False)
        made = socket.socket(fileno=descriptors[0])
        if (made.family, made.type) != (family, socket.SOCK_STREAM):
            made.close()
            raise OSError(errno.EPROTOTYPE, os.strerror(errno.EPROTOTYPE))
        return made

    def connect(self, address: str, port: int) -> socket.socket:
        connection = self.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect((address, port))
            return prepare(connection)
        except OSError:
            connection.close()
            raise

    def listening(self) -> dict[int, str]:
        """Return each TCP port that is listened on, with an address at which it answers."""
        found: dict[int, str] = {}
        with self._tables_lock:
            for table in self._tables:
                found |= _read_listeners(table)
        return found


def _read_listeners(table: BinaryIO) -> dict[int, str]:
    """Read a table such as /proc/net/tcp, which lists the listening sockets first."""
    found = {}
    with open(table.fileno(), "rb", closefd=False) as lines:
        lines.seek(0)
        lines.readline()
        for line in lines:
            _, local, _, state, _ = line.split(maxsplit=4)
            if state != _LISTENING:
                break
            address, port = local.split(b":")
            found[int(port, 16)] = _address_to_dial(address)
    return found


def _address_to_dial(hexadecimal: bytes) -> str:
    """Decode an address that the kernel printed as 32-bit words in this machine's byte order."""
    words = [int(hexadecimal[start : start + 8], 16) for start in range(0, len(hexadecimal), 8)]
    address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(address)
