import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.network.destination import BadDestination, Destination, is_address
from proxy.network.failures import Forbidden


def test_each_destination_has_one_spelling():
    for text, spelled in {
        "Example.COM.:443": "example.com:443",
        "my_host": "my_host:80",
        "1.example:080": "1.example:80",
        "192.0.2.7:1": "192.0.2.7:1",
        "[2001:DB8:0::1]:8080": "[2001:db8::1]:8080",
        "[::ffff:127.0.0.1]": "127.0.0.1:80",
        "[::ffff:7f00:1]": "127.0.0.1:80",
    }.items():
        assert str(Destination.parse(text, 80)) == spelled


def test_what_is_not_a_destination_is_refused_with_the_cause():
    for cause, texts in {
        "four plain decimal": ["2130706433", "0x7f.1", "127.1", "0177.0.0.1", "0x7f000001", "0"],
        "not a host name": ["", ".", "a..b", "a b", "a/b", "a@b", "a\n", "a" * 64, "a." * 130],
        "not ASCII": ["exämple.com", "１２７.0.0.1", "\u212a.test"],
        "not a port": ["a:0", "a:65536", "a:", "a:-1", "a:８０", "a:" + "9" * 5000],
        "square brackets": ["::1", "[::1", "[a.test]", "a:1:2"],
        "not an IPv6": ["[::g]", "[1:2]"],
        "network interface": ["[fe80::1%eth0]"],
    }.items():
        for text in texts:
            with pytest.raises(BadDestination, match=cause):
                Destination.parse(text, 80)


def test_a_reason_cannot_break_out_of_the_status_line():
    head, _, body = Forbidden("né\r\nX: 1" + "x" * 999).response().partition(b"\r\n\r\n")
    status, *headers = head.split(b"\r\n")
    assert status.startswith(b"HTTP/1.1 403 Writegate: n???X: 1") and len(status) < 500
    assert f"Content-Length: {len(body)}".encode() in headers and len(headers) == 3


_PIECES = [*"01789.:[]%-_aXf \n", "0x", "127", "::", "ffff", "localhost", "ß"]


@pytest.mark.proof
@settings(max_examples=1500)
@given(st.lists(st.sampled_from(_PIECES), max_size=9).map("".join) | st.text(max_size=9))
def test_any_text_is_refused_or_means_the_same_to_the_resolver(text):
    with suppress(BadDestination):
        destination = Destination.parse(text, 80)
        assert Destination.parse(str(destination)) == destination
        if not is_address(destination.host):
            with pytest.raises(OSError):
                socket.inet_aton(destination.host)
