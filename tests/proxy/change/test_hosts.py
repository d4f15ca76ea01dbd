"""The patterns that name hosts."""

import random

import pytest

from proxy.change.hosts import HostPattern
from proxy.change.questions import Connect
from proxy.network.destination import Destination


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("Example.COM.", "example.com:443 EXAMPLE.com.:22", "a.example.com:443 example.com.b:443"),
        ("example.com:8443", "example.com:8443", "example.com:443"),
        ("*.example.com", "a.example.com:80 a.b.example.com:1", "example.com:80 aexample.com:80"),
        ("*.example.com:443", "a.example.com:443", "a.example.com:80"),
        ("192.0.2.7", "192.0.2.7:80 [::ffff:192.0.2.7]:80", "192.0.2.70:80"),
        ("[2001:DB8:0::1]:80", "[2001:db8::1]:80", "[2001:db8::1]:81"),
        ("127.0.0.1:5432", "localhost:5432 [::1]:5432", "localhost:5433 127.0.0.2:5432"),
        ("0.0.0.0:4000", "localhost:4000 0.0.0.0:4000 [::]:4000", "0.0.0.0:4001"),
    ],
)
def test_what_a_pattern_covers(pattern, covered, not_covered):
    matches = HostPattern.parse(pattern).matches
    assert all(matches(Destination.parse(text)) for text in covered.split())
    assert not any(matches(Destination.parse(text)) for text in not_covered.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("https://example.com/", "no scheme"),
        ("*", "can only come first"),
        ("a.*.com", "can only come first"),
        ("*.192.0.2.7", "not an address"),
        ("*.2.7", "not an address"),
        ("localhost", "service's port"),
        ("127.0.0.2", "service's port"),
        ("0.0.0.0", "service's port"),
        ("*.localhost:3000", "Use localhost:PORT"),
        ("example.com:0", "from 1 to 65535"),
        ("", "not a host name"),
    ],
)
def test_a_bad_pattern_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        HostPattern.parse(text)


def test_a_question_covers_a_whole_host_but_only_one_port_of_this_machine():
    asked = ("a.test:8080", "192.0.2.7:22", "127.0.0.1:5432", "127.0.0.9:80", "[::]:80")
    assert [str(HostPattern.of(Destination.parse(text))) for text in asked] == [
        *("a.test", "192.0.2.7", "localhost:5432", "127.0.0.9:80", "localhost:80")
    ]


def test_a_question_says_when_its_address_is_special():
    def consequence(host):
        return Connect(host, 80).wording("sh", "connect").consequence

    assert "link-local address, which may give out credentials" in consequence("169.254.169.254")
    assert consequence("192.0.2.7") == consequence("a.test")


def test_any_text_is_refused_or_reads_back_the_same():
    choices, accepted = random.Random(1).choices, 0
    pieces = [*"*.:[]-_ /%\0\né0", "*.", "a", "B", "127.0.0.1", "::1", "localhost", ":80", "0x7f"]
    for round_ in range(5000):
        try:
            pattern = HostPattern.parse("".join(choices(pieces, k=1 + round_ % 5)))
        except ValueError:
            continue
        assert HostPattern.parse(str(pattern)) == pattern
        accepted += 1
    assert accepted > 200
