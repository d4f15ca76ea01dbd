import socket
from contextlib import closing

import pytest

from proxy.network.tcp_tables import NetlinkTable, ProcTable

_SOCK_DIAG = 4


@pytest.mark.parametrize("source", ["netlink", "proc"])
def test_each_listening_port_is_found_with_an_address_that_reaches_it(network, source):
    bound = {"0.0.0.0": 1, "::": 2, "127.0.0.9": 3, "::1": 4, "::ffff:127.0.0.8": 5}
    many = dict.fromkeys(range(3000, 3300), "127.0.0.1")  # They take more than one message.
    for address, port in (*bound.items(), *(pair[::-1] for pair in many.items())):
        network.listen(address, port)
    network.connect(1)
    if source == "proc":
        table = ProcTable(network.pid)
    else:
        table = NetlinkTable(network.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG))
    expected = {1: "127.0.0.1", 2: "::1", 3: "127.0.0.9", 4: "::1", 5: "127.0.0.8"}
    with closing(table):
        assert table.listening() == expected | many
