import socket
import time

import pytest

from proxy.change.hosts import HostTraffic
from proxy.network.destination import Destination
from proxy.network.routes import NOTICEABLE_WAIT_SECONDS
from proxy.network.traffic import MAX_DESTINATIONS, MAX_REFUSED, OTHER_HOSTS, Traffic, TrafficLog
from proxy.run.network.tally import TrafficTally
from tests.support.networks import REMOTE, RunNetwork, read_all, read_until


def test_made_up_names_share_one_total_and_no_byte_is_lost():
    log = TrafficLog()
    for number in (*range(MAX_DESTINATIONS + 5), 0):
        log.add_sent(Destination(f"n{number}.test", 80), 2)
    totals = log.totals()
    assert len(totals) == MAX_DESTINATIONS + 1 and totals[OTHER_HOSTS] == Traffic(sent=10)
    assert totals[Destination("n0.test", 80)] == Traffic(sent=4)


def test_a_flood_of_refused_names_does_not_hide_a_host_that_was_reached(world):
    log, tally = TrafficLog(), TrafficTally(world.gate, 0)
    for number in range(MAX_DESTINATIONS):
        log.add_refusal(Destination(f"n{number}.test", 80))
    log.add_sent(Destination("reached.test", 80), 9)
    tally.update(log.totals(), {})
    assert tally.totals[0] == HostTraffic("reached.test", sent=9)
    assert len(tally.totals) == MAX_REFUSED + 2
    assert sum(total.refusals for total in tally.totals) == MAX_DESTINATIONS


def test_the_count_is_what_each_server_received(world, network):
    remote, local = network.listen(REMOTE, 80), network.listen(port=5432)
    with RunNetwork(world, "--allow-host", REMOTE, "--allow-host", "localhost:5432") as run:
        run.send(f"CONNECT {REMOTE}:80 HTTP/1.0\r\n\r\n12345")
        tunnelled = read_until(network.enter_context(remote.accept()[0]), b"5")
        run.send(f"PUT http://{REMOTE}/ HTTP/1.0\r\nContent-Length: 1\r\n\r\n!")
        plain = read_until(network.enter_context(remote.accept()[0]), b"!")
        with run.connect(5432) as client:
            client.sendall(b"abc")
        assert read_all(network.enter_context(local.accept()[0])) == b"abc"
    totals = {one["host"]: one["sent"] for one in world.json("tasks")[0]["hosts"]}
    assert totals == {REMOTE: len(tunnelled + plain), "localhost:5432": 3}


def test_a_request_whose_client_gave_up_is_not_sent_once_it_is_allowed(world, network):
    site = network.web("files.test", 80)
    with RunNetwork(world) as run:
        abandoned = run.send("POST http://files.test/abandoned HTTP/1.0\r\n\r\n")
        question = world.waiting()[0]
        abandoned.shutdown(socket.SHUT_WR)
        time.sleep(NOTICEABLE_WAIT_SECONDS)
        world.cli("approve", question.id)
        with pytest.raises(ConnectionResetError):
            read_all(abandoned)
        run.ask("POST http://files.test/again HTTP/1.0\r\n\r\n")
    assert [request.path for request in site.requests] == ["/again"]
