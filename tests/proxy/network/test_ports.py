"""Ports that are bridged between the person's loopback and a live run's."""

import os
import sys

import pytest

from proxy.network.private import PROXY_PORT, PrivateNetwork
from proxy.network.tcp_tables import ProcTable
from proxy.queue.state import Gate
from proxy.run.check import CheckRun
from proxy.util.errors import Refusal
from tests.support.networks import RunNetwork, read_all, read_until
from tests.support.running_command import Running
from tests.support.wire import until


def converse(client, listener):
    """Check that `client` leads to `listener`, which speaks first, as a database does."""
    with client, listener.accept()[0] as server:
        server.sendall(b"hello\n")
        assert read_until(client, b"\n") == b"hello\n"
        client.sendall(b"\0bye")
        client.close()
        assert read_all(server) == b"\0bye"


def answers(network, port):
    try:
        network.connect(port).close()
    except ConnectionError:
        return False
    return True


def ports(world):
    return world.json("tasks")[0]["ports"]


def test_a_port_of_the_persons_works_from_the_start_and_while_it_is_open(world, network):
    first, only_ipv6 = network.listen(port=5432), network.listen("::1", 6379)
    with RunNetwork(world, "--allow-host", "localhost:5432") as run:
        converse(run.connect(5432), first)
        converse(run.connect(5432, "::1"), first)
        assert not answers(run, 6379)
        own, theirs = run.listen(port=7000), network.listen(port=7000)
        world.configure('hosts = ["localhost:6379", "localhost:7000"]')
        until(lambda: answers(run, 6379))
        only_ipv6.accept()[0].close()
        converse(run.connect(6379), only_ipv6)
        until(lambda: "7000 cannot be opened: the command itself uses" in run.run.output())
        own.close()
        until(lambda: answers(run, 7000))
        theirs.accept()[0].close()
        world.configure("")
        until(lambda: not answers(run, 6379))


@pytest.mark.parametrize(("port", "cause"), [(80, "below 1024"), (PROXY_PORT, "proxy has that")])
def test_a_port_that_cannot_be_bridged_is_refused_with_the_reason(port, cause):
    with pytest.raises(Refusal, match=cause):
        PrivateNetwork(lambda _: None).open_local_port(port)


def test_the_commands_ports_appear_on_the_persons_loopback_alone(world, network):
    network.listen(port=3000)
    network.listen("::1", 4000)
    with RunNetwork(world) as run:
        next_one, taken = run.listen("0.0.0.0", 3001), run.listen(port=3000)
        only_ipv6, other_address = run.listen("::1", 4000), run.listen("127.0.0.9", 5000)
        expected = {"3000": 3002, "3001": 3001, "4000": 4001, "5000": 5000}
        until(lambda: answers(network, 5000))
        other_address.accept()[0].close()
        until(lambda: ports(world) == expected)
        for port, listener in {3001: next_one, 3002: taken, 4001: only_ipv6}.items():
            converse(network.connect(port), listener)
        converse(network.connect(5000, "::1"), other_address)
        with pytest.raises(ConnectionRefusedError):
            network.connect(3001, "192.0.2.7")
        taken.close()
        until(lambda: not answers(network, 3002))
    assert not answers(network, 3001)


def _run_the_check():
    gate = Gate(os.environ["WRITEGATE_HOME"])
    (check := CheckRun(gate, gate.changes.entries(["pending"]))).carry_out()
    sys.exit(check.problem or check.check.status)


def test_the_check_leaves_a_free_port_to_the_person(world, network, agent):
    serve = "import socket\nsocket.create_server(('', 3000)).accept()[0].sendall(b'checked')\n"
    world.write({"serve.py": serve})
    world.configure(f'[project."{world.root}"]\ncheck = "{sys.executable} -S serve.py"\n')
    world.held(agent, "write_file", path="a.txt", content="a")
    check = Running(world, prepare=_run_the_check)
    (port,) = until(ProcTable(network.pid).listening)
    assert port not in range(3000, 3100) and read_all(network.connect(port)) == b"checked"
    check.finish()
