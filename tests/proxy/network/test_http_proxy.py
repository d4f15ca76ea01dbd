"""The proxy of a live run, with the test as both the client and the server, byte by byte."""

import hashlib
import random
import socket
import threading

import pytest

from proxy.network.private import PROXY_PORT
from tests.support.networks import read_all, read_until

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def get(place, path="/", headers=""):
    return f"GET http://{place}{path} HTTP/1.1\r\nHost: {place}\r\n{headers}\r\n"


def connect(place):
    return f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n\r\n"


@pytest.fixture
def exchange(proxied):
    """Send a request, with `{}` for the server's HOST:PORT. Return both ends of its way."""

    def start(request):
        listener, place = proxied.server()
        client = proxied.inside.send(request.replace("{}", place))
        return client, proxied.outside.enter_context(listener.accept()[0]), place

    return start


def test_a_tunnel_carries_bytes_both_ways_and_passes_on_a_half_close(exchange):
    client, server, _ = exchange(connect("{}") + "early ")
    assert read_until(client).startswith(b"HTTP/1.1 200 ")
    data = random.Random(1).randbytes(5_000_000)

    def upload():
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)

    threading.Thread(target=upload, daemon=True).start()
    digest = hashlib.sha256(read_all(server)).digest()
    server.sendall(digest)
    server.close()
    assert read_all(client) == hashlib.sha256(b"early " + data).digest()


def test_a_request_names_only_the_judged_host_and_loses_the_proxys_headers(exchange):
    client, server, place = exchange(
        "POST http://{}?q=1#part HTTP/1.1\r\nHost: other.test\r\nX-Kept: 1\r\nX-Hop: 1\r\n"
        "Connection: X-Hop, Content-Length\r\nProxy-Authorization: Basic eDp5\r\n"
        "Proxy-Connection: keep-alive\r\nContent-Length: 4\r\n\r\nbody"
    )
    assert read_until(server, b"body").decode() == (
        f"POST /?q=1 HTTP/1.1\r\nHost: {place}\r\nX-Kept: 1\r\nContent-Length: 4\r\n\r\nbody"
    )
    server.sendall(OK)
    assert read_until(client, b"ok") == OK


def test_each_request_of_a_connection_is_judged(proxied, exchange):
    other = proxied.outside.web("other.test")
    client, server, _ = exchange(get("{}", "/1") + get("{}", "/2") + get(other.url[7:]))
    for path in (b"/1", b"/2"):
        assert read_until(server).split()[1] == path
        server.sendall(OK)
        assert read_until(client, b"ok") == OK
    assert read_all(client).startswith(b"HTTP/1.1 403 Writegate")
    assert read_all(server) == b"" and not other.requests


def test_a_connection_can_go_on_to_another_allowed_server(proxied, exchange):
    client, server, _ = exchange(get("{}"))
    server.sendall(OK)
    read_until(client, b"ok")
    listener, place = proxied.server()
    client.sendall(get(place, "/next").encode())
    with listener.accept()[0] as second:
        assert read_until(second).startswith(b"GET /next ")


def test_a_stream_is_passed_on_piece_by_piece_until_the_client_hangs_up(exchange):
    client, server, _ = exchange(get("{}"))
    read_until(server)
    server.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    read_until(client)
    for piece in (b"1\r\na\r\n", b"2\r\nbc\r\n"):
        server.sendall(piece)
        assert read_until(client, piece[3:]) == piece
    client.close()
    assert read_all(server) == b""


def test_a_body_waits_for_continue_and_may_be_chunked(exchange):
    headers = "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n"
    client, server, _ = exchange(get("{}", headers=headers).replace("GET", "PUT"))
    read_until(server)
    server.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert read_until(client) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"2\r\nab\r\n0\r\n\r\n")
    assert read_until(server) == b"2\r\nab\r\n0\r\n\r\n"
    server.sendall(OK)
    assert read_until(client, b"ok") == OK


def test_an_answer_that_comes_before_the_end_of_an_upload_arrives(exchange):
    client, server, _ = exchange(get("{}", headers="Content-Length: 99999\r\n") + "start")
    read_until(server, b"start")
    server.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
    assert read_all(client).startswith(b"HTTP/1.1 413 Too Large")


def test_a_websocket_becomes_a_tunnel(exchange):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
    client, server, _ = exchange(get("{}", headers=upgrade))
    assert upgrade.encode() in read_until(server)
    server.sendall(answer := f"HTTP/1.1 101 Switching\r\n{upgrade}\r\nhello".encode())
    assert read_until(client, b"hello") == answer
    client.sendall(b"\0frame")
    assert read_until(server, b"frame") == b"\0frame"


@pytest.mark.parametrize(
    ("version", "body"), [("1.0", b"text"), ("1.1", b"4\r\ntext\r\n0\r\n\r\n")]
)
def test_a_response_that_ends_with_its_connection_arrives_whole(exchange, version, body):
    request = get("{}", headers="Connection: close\r\n").replace("1.1", version)
    client, server, _ = exchange(request)
    read_until(server)
    server.sendall(b"HTTP/1.0 200 OK\r\n\r\ntext")
    server.close()
    assert read_all(client).partition(b"\r\n\r\n")[2] == body


def test_a_response_that_is_cut_off_does_not_look_whole(exchange):
    client, server, _ = exchange(get("{}").replace("1.1", "1.0"))
    read_until(server)
    server.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
    read_until(client, b"half")
    server.close()
    with pytest.raises(ConnectionResetError):
        read_all(client)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "closed without a response"),
        (b"SSH-2.0-x\r\n\r\n", "did not send a valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", None),
    ],
)
def test_a_server_that_does_not_answer_in_http(exchange, answer, cause):
    client, server, place = exchange(get("{}"))
    read_until(server)
    server.sendall(answer)
    server.close()
    if cause:
        assert read_all(client).startswith(f"HTTP/1.1 502 Writegate: {place} {cause}".encode())
    else:
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_a_host_that_cannot_be_reached_is_named_with_the_cause(proxied):
    for place, cause in {
        "missing.allowed.test:8049": "missing.allowed.test was not found",
        "www.allowed.test:8049": "Could not connect to www.allowed.test:8049: Connection refused",
    }.items():
        assert proxied.inside.ask(connect(place)).startswith(f"HTTP/1.1 502 Writegate: {cause}")


def test_localhost_through_the_proxy_is_the_commands_own_server(proxied):
    listener = proxied.inside.listen()
    proxied.inside.send(get(f"localhost:{listener.getsockname()[1]}", "/own"))
    with listener.accept()[0] as server:
        assert read_until(server).startswith(b"GET /own ")


def test_bad_requests_get_a_clear_refusal(proxied):
    place = "www.allowed.test:8049"
    for request, cause in {
        "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n": "This is a proxy",
        "hello\r\n\r\n": "not a valid HTTP request",
        b"\x16\x03\x01\x02\x00\x01": "not a valid HTTP request",
        b"\x05\x01\x00": "not a valid HTTP request",
        "GET http://a.test/ HTTP/1.1\r\n\r\n": "Host",
        "GET http://a.test/ HTTP/1.1\r\nHost": "not a valid HTTP request",
        get(place).replace("1.1", "2.0"): "HTTP/1.0 and HTTP/1.1",
        get(place).replace("http:", "https:"): "Use CONNECT",
        get(place).replace("GET", "TRACE"): "TRACE",
        get(f"{place}@other.test"): "user's name",
        get(place, headers="Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"): "both",
        get(place, headers="Content-Length: 1\r\nContent-Length: 2\r\n"): "Content-Length",
        get(place, headers=f"X: {'x' * 200_000}\r\n"): "over 64 KB",
        connect("a.test"): "has no port",
        connect("a.test:70000"): "not a port",
        connect("a..test:443"): "not a host name",
    }.items():
        status = proxied.inside.ask(request).partition("\r\n")[0]
        assert status.startswith("HTTP/1.1 400 Writegate: ") and cause in status, request[:80]


@pytest.mark.proof
def test_mangled_requests_get_an_answer_and_reach_no_other_server(proxied):
    allowed, other = proxied.outside.web("a.allowed.test", 8047), proxied.outside.web("b.test")
    allowed.handle_error = lambda *_: None
    place, pick = "a.allowed.test:8047", random.Random(7)
    second = get(other.url[7:])
    seeds = [
        get(place) + second,
        get(place, headers="Content-Length: 3\r\n") + "abc" + second,
        get(place, headers="Transfer-Encoding: chunked\r\n") + "3\r\nabc\r\n0\r\n\r\n" + second,
        get(place, headers="Connection: upgrade\r\nUpgrade: x\r\n") + second,
        connect(place) + second,
    ]
    pieces = [b"\r\n", b"\n", b"\0", b" ", b":", b"@", b"[", b"\xff", b"%", b"\\", b"0", b"/", b""]
    for _ in range(1500):
        data = bytearray(pick.choice(seeds).encode())
        for _ in range(pick.randint(1, 3)):
            start = pick.randrange(len(data))
            data[start : start + pick.choice((0, 1, 1, 9))] = pick.choice(pieces)
        with proxied.inside.connect(PROXY_PORT) as client:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            try:
                assert read_all(client).startswith(b"HTTP/1.1 "), data
            except ConnectionResetError:
                assert data.startswith((b"CONNECT", b"GET")), data
    assert allowed.requests and not other.requests
    assert "Traceback" not in proxied.inside.run.output()
