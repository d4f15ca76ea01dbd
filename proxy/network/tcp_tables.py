"""Ask the kernel which TCP ports are listened on in another network.

Netlink answers a hundred times faster than /proc, but a kernel may be built without it.
"""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

assert sys.platform == "linux"

_LISTENING = 10
_ERROR, _DONE, _BY_FAMILY = 2, 3, 20
_DUMP_REQUEST = 0x301
# These are nlmsghdr, an nlmsghdr with an inet_diag_req_v2, and the start of inet_diag_msg.
_HEADER, _REQUEST = struct.Struct("=IH10x"), struct.Struct("=IHH8xBB2xI48x")
_PORT_AND_ADDRESS = struct.Struct("!4xH2x16s")
_ADDRESS_SIZES = {socket.AF_INET6: 16, socket.AF_INET: 4}


class NetlinkTable:
    """The listening sockets of the network in which `connection`, a sock_diag socket, was made."""

    scan_seconds = 0.2

    def __init__(self, connection: socket.socket) -> None:
        """Raise `OSError` if the kernel does not answer such requests."""
        self._connection = connection
        try:
            list(self._dump(socket.AF_INET))
        except OSError:
            self.close()
            raise

    def listening(self) -> dict[int, str]:
        """Return each port, with an address at which it answers."""
        found: dict[int, str] = {}
        for family in _ADDRESS_SIZES:
            with suppress(FileNotFoundError):  # The kernel may have no IPv6.
                found |= self._dump(family)
        return found

    def close(self) -> None:
        self._connection.close()

    def _dump(self, family: socket.AddressFamily) -> Iterator[tuple[int, str]]:
        header = _REQUEST.size, _BY_FAMILY, _DUMP_REQUEST
        self._connection.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, 1 << _LISTENING))
        while True:
            messages = self._connection.recv(32 * 1024)
            while messages:
                size, kind = _HEADER.unpack_from(messages)
                body, messages = messages[_HEADER.size : size], messages[size + -size % 4 :]
                if kind in (_ERROR, _DONE):
                    if error := -struct.unpack_from("=i", body)[0]:
                        raise OSError(error, os.strerror(error))
                    return
                port, address = _PORT_AND_ADDRESS.unpack_from(body)
                yield port, _address_to_dial(address[: _ADDRESS_SIZES[family]])


class ProcTable:
    """The listening sockets of a process's network, as /proc shows them."""

    scan_seconds = 1.0

    def __init__(self, process_id: int) -> None:
        self._folder = f"/proc/{process_id}/net"

    def listening(self) -> dict[int, str]:
        """Return each port, with an address at which it answers."""
        found: dict[int, str] = {}
        for name in ("tcp6", "tcp"):
            with suppress(FileNotFoundError), open(f"{self._folder}/{name}") as lines:
                lines.readline()
                for line in lines:
                    _, local, _, state, _ = line.split(maxsplit=4)
                    if int(state, 16) == _LISTENING:
                        address, port = local.split(":")
                        found[int(port, 16)] = _address_to_dial(_unpack_words(address))
        return found

    def close(self) -> None:
        """Do nothing, because no file stays open."""


def _unpack_words(text: str) -> bytes:
    """Decode an address that the kernel printed as 32-bit words in this machine's byte order."""
    words = [int(text[start : start + 8], 16) for start in range(0, len(text), 8)]
    return struct.pack(f"={len(words)}I", *words)


def _address_to_dial(packed: bytes) -> str:
    address = ipaddress.ip_address(packed)
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(address)
