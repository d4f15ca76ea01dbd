"""Reach into a sandbox's network from outside: make sockets there, and see what listens there."""

import errno
import os
import socket
import sys
import threading

assert sys.platform == "linux"

from proxy.network.relay import prepare
from proxy.network.tcp_tables import NetlinkTable, ProcTable

_TIMEOUT_SECONDS = 10


class InsideNetwork:
    """The network of the sandbox whose first process is `process_id`.

    A socket stays in the network in which it was made. So for each byte on `channel`, which is an
    address family, the first process makes a socket and passes it out.
    """

    def __init__(self, channel: socket.socket, process_id: int) -> None:
        self._channel = channel
        self._channel_lock, self._table_lock = threading.Lock(), threading.Lock()
        channel.settimeout(_TIMEOUT_SECONDS)
        self._table: NetlinkTable | ProcTable
        try:
            self._table = NetlinkTable(self.new_socket(socket.AF_NETLINK))
        except OSError:
            self._table = ProcTable(process_id)
        self.scan_seconds = self._table.scan_seconds

    def close(self) -> None:
        with self._table_lock:
            self._table.close()

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        """Return a TCP socket, or for AF_NETLINK a sock_diag socket."""
        with self._channel_lock:
            self._channel.send(bytes([family]), socket.MSG_NOSIGNAL)
            reply, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            code = reply[0] if reply and reply[0] else errno.ECONNRESET
            raise OSError(code, os.strerror(code))
        os.set_inheritable(descriptors[0], False)
        made = socket.socket(fileno=descriptors[0])
        if made.family != family:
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
        with self._table_lock:
            return self._table.listening()
