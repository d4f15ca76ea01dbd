"""Which addresses a name may lead to. Nothing here opens a connection."""

import socket

import pytest

from proxy.network import dialling
from proxy.network.addresses import special_kind
from proxy.network.destination import Destination
from proxy.network.failures import Forbidden

_KINDS = {
    "a loopback address": "127.0.0.1 127.8.9.1 0.0.0.0 0.1.2.3 ::1 :: ::ffff:127.0.0.1 "
    "::ffff:0.0.0.0 ::127.0.0.1 ::ffff:0:7f00:1 64:ff9b::7f00:1 2002:7f00:1:: 2001::80ff:fffe",
    "a link-local address": "169.254.169.254 fe80::1 fe80::1%lo ::ffff:a9fe:a9fe 64:ff9b::a9fe:1",
    "a multicast address": "224.0.0.1 ff02::1 ::ffff:224.0.0.1",
    "the address of a cloud's metadata service": "fd00:ec2::254 ::ffff:100.100.100.200",
    "": "192.0.2.7 10.0.0.1 192.168.1.1 2001:db8::1 fd12::1 ::ffff:192.0.2.7 64:ff9b::c000:207",
}


@pytest.mark.parametrize("kind", _KINDS)
def test_special_addresses_are_known_in_each_form(kind):
    addresses = _KINDS[kind].split()
    assert {text: special_kind(text) for text in addresses} == dict.fromkeys(addresses, kind)


@pytest.fixture
def answers(monkeypatch):
    """Each lookup takes the next list of addresses, and `dial` returns what it would dial."""
    lists = []

    def look_up(*_, **__):
        families = {False: socket.AF_INET, True: socket.AF_INET6}
        return [(families[":" in address], 0, 0, "", (address, 0)) for address in lists.pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(dialling, "connect", lambda addresses, *_: addresses)
    return lists


def test_the_addresses_that_were_checked_are_dialled_with_the_families_in_turn(answers):
    answers += [["2001:db8::1", "2001:db8::2", "192.0.2.1"], ["127.0.0.1"]]
    assert dialling.dial(Destination("a.test", 80)) == ["2001:db8::1", "192.0.2.1", "2001:db8::2"]
    assert answers == [["127.0.0.1"]]


def test_one_special_address_among_others_refuses_the_name(answers):
    answers.append(["192.0.2.1", "::ffff:127.0.0.1"])
    with pytest.raises(Forbidden, match=r"a\.test leads to ::ffff:127\.0\.0\.1, which is a loop"):
        dialling.dial(Destination("a.test", 80))


def test_an_address_and_localhost_are_not_looked_up(answers):
    assert dialling.dial(Destination("192.0.2.1", 80)) == ["192.0.2.1"]
    assert dialling.dial(Destination("localhost", 5432)) == ["127.0.0.1", "::1"]
