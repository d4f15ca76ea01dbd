"""The person's own proxy, which the test plays."""

from base64 import b64encode
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.network.destination import Destination
from proxy.network.failures import Unreachable
from proxy.network.upstream import upstream_for
from proxy.network.variables import with_proxy
from tests.support.networks import RunNetwork, read_all, read_until
from tests.support.sandboxes import inside
from tests.support.wire import until


def chosen(text, is_tunnel=True, **variables):
    found = upstream_for(Destination.parse(text, 443), variables, is_tunnel=is_tunnel)
    return found and str(found.address)


def test_the_variable_is_chosen_as_clients_choose_it():
    both = {"http_proxy": "plain.test:1", "HTTPS_PROXY": "http://secure.test:2/"}
    assert chosen("a.test", **both) == "secure.test:2"
    assert chosen("a.test:80", **both) == chosen("a.test", False, **both) == "plain.test:1"
    assert chosen("a.test", https_proxy="lower.test", **both) == "lower.test:80"
    assert chosen("a.test", https_proxy="", ALL_PROXY="[::1]:3") == "[::1]:3"
    assert chosen("a.test", http_proxy="plain.test:1") is None
    assert chosen("localhost", **both) is chosen("127.0.0.2", **both) is None


def test_no_proxy_names_what_goes_directly():
    listed = "a.test, .b.test,*.c.test d.test:8443,10.0.0.0/8,2001:db8::1,,<local>"
    variables = {"https_proxy": "p.test", "NO_PROXY": listed}
    direct = "a.test", "x.a.test", "b.test", "x.c.test", "d.test:8443", "10.1.2.3", "[2001:db8::1]"
    assert not [text for text in direct if chosen(text, **variables)]
    assert all(chosen(text, **variables) for text in ("xa.test", "d.test", "11.0.0.1"))
    assert not chosen("z.test", no_proxy="*", **variables)


@pytest.mark.parametrize("value", ["socks5://u:made-up@p:1", "https://u:made-up@p", "u:made-up@"])
def test_a_proxy_that_cannot_be_used_is_not_bypassed_or_quoted(value):
    with pytest.raises(Unreachable, match="ALL_PROXY cannot be used") as refusal:
        chosen("a.test", ALL_PROXY=value)
    assert "made-up" not in str(refusal.value)


@pytest.mark.proof
@settings(max_examples=300)
@given(*[st.text("ap:/@%[].,*1 \n\udcff", max_size=14)] * 2)
def test_any_variables_are_read_or_refused(proxy, exceptions):
    with suppress(Unreachable):
        assert chosen("a.a", https_proxy=proxy, no_proxy=exceptions) != ""


def test_the_persons_proxy_is_replaced_in_every_variable():
    theirs = "http://me:made-up@p.test:3128"
    names = "ftp_proxy", "CARGO_HTTP_PROXY", "PIP_PROXY", "NPM_CONFIG_PROXY", "Https_Proxy"
    kept = {"TRUST_PROXY": "1", "GOPROXY": "direct"}
    java = "-Xmx1g -Dhttps.proxyHost=p.test -Dhttps.proxyPassword='made-up x'"
    options = {"MAVEN_OPTS": java, "JAVA_TOOL_OPTIONS": java, "NODE_OPTIONS": "--trace-exit"}
    result = with_proxy(dict.fromkeys(names, theirs) | kept | options | {"No_Proxy": "p.test"})
    assert "made-up" not in str(result) and "p.test" not in str(result)
    assert kept.items() <= result.items() and result["MAVEN_OPTS"] == "-Xmx1g"
    assert result["JAVA_TOOL_OPTIONS"].startswith("-Xmx1g -Dhttp.proxyHost=127.0.0.1 ")
    assert result["NODE_OPTIONS"].startswith("--trace-exit --require ")


def test_names_are_passed_on_and_the_password_stays_outside(world, network):
    upstream, direct = network.listen(), network.web("direct.test", 80)
    url = f"http://me:made%40up@localhost:{upstream.getsockname()[1]}"
    login = b"Proxy-Authorization: Basic " + b64encode(b"me:made@up")
    world.env |= {"HTTPS_PROXY": url, "http_proxy": url, "no_proxy": "direct.test"}
    world.configure('hold = 0\nhosts = ["far.test", "direct.test"]')
    tunnel, plain = (
        "CONNECT far.test:443 HTTP/1.0\r\n\r\n",
        "GET http://far.test/a HTTP/1.0\r\n\r\n",
    )

    def through(request, answer):
        client = run.send(request)
        with upstream.accept()[0] as server:
            head = read_until(server)
            server.sendall(answer)
        assert head.split()[:2] == request.encode().split()[:2] and login in head
        return read_all(client)

    with RunNetwork(world) as run:
        assert through(tunnel, b"HTTP/1.1 200 OK\r\n\r\nhello").endswith(b"\r\n\r\nhello")
        assert through(plain, b"HTTP/1.1 200 OK\r\n\r\nhello").endswith(b"\r\n\r\nhello")
        for request in (tunnel, plain):
            reply = through(request, b"HTTP/1.1 407 No\r\n\r\n" + login)
            assert reply.startswith(b"HTTP/1.1 502 ") and b"407" in reply and login not in reply
        assert run.ask(tunnel.replace("far", "other")).startswith("HTTP/1.1 403 ")
        assert run.ask(plain.replace("far", "direct")).endswith("hello from direct.test\n")
        port = upstream.getsockname()[1]
        upstream.close()
        run.listen(port=port)
        assert until(lambda: world.json("tasks")[0]["ports"])[str(port)] != port
        assert "Could not connect to the person's own proxy" in run.ask(tunnel)
    assert "Proxy-Authorization" not in direct.requests[0].headers
    assert "_proxy" not in run.output.lower()
    seen = inside(world, "cat /proc/[0-9]*/environ", "--env", "HTTPS_PROXY").stdout
    assert "HTTPS_PROXY=http://127.0.0.1:" in seen and "made%40up" not in seen
