"""Work out where a request to the proxy leads, and which of its headers are passed on."""

import re
from dataclasses import dataclass

import h11

from proxy.network.destination import BadDestination, Destination
from proxy.network.failures import InvalidRequest
from proxy.network.upstream import HTTP_PORT, UpstreamProxy

Headers = list[tuple[bytes, bytes]]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)([^#]*)(?:#.*)?")
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"upgrade".split()
)
_FRAMING = frozenset((b"content-length", b"transfer-encoding"))


@dataclass(frozen=True)
class RequestTarget:
    """Where a request leads. `path` is None for a CONNECT."""

    destination: Destination
    path: str | None


def target_of(request: h11.Request) -> RequestTarget:
    """Return the target that the request line names. The Host header is never believed."""
    text, names = request.target.decode("ascii"), {name for name, _ in request.headers}
    if not request.http_version.startswith(b"1."):
        raise InvalidRequest("This proxy speaks HTTP/1.0 and HTTP/1.1.")
    if names >= _FRAMING:
        raise InvalidRequest("A request cannot have both Content-Length and Transfer-Encoding.")
    if request.method.upper() == b"TRACE":  # The reply could show an upstream proxy's password.
        raise InvalidRequest("This proxy does not pass on TRACE.")
    try:
        if request.method == b"CONNECT":
            return RequestTarget(Destination.parse(text), None)
        return _parse_url(text)
    except BadDestination as error:
        raise InvalidRequest(str(error)) from None


def _parse_url(text: str) -> RequestTarget:
    if not (match := _URL.fullmatch(text)):
        raise InvalidRequest("This is a proxy. Send a whole http:// URL, or CONNECT HOST:PORT.")
    scheme, authority, path = match.groups()
    if scheme.lower() != "http":
        raise InvalidRequest("This proxy fetches only http:// URLs. Use CONNECT for any other.")
    if "@" in authority:
        raise InvalidRequest("A URL cannot hold a user's name here. Send an Authorization header.")
    destination = Destination.parse(authority, HTTP_PORT)
    return RequestTarget(destination, path if path.startswith("/") else f"/{path}")


def onward_request(
    request: h11.Request, target: RequestTarget, upstream: UpstreamProxy | None
) -> h11.Request:
    """Return a plain request as it is sent on. It names the judged host, and no other."""
    authority = str(target.destination).removesuffix(f":{HTTP_PORT}")
    headers = [(b"Host", authority.encode())]
    headers += [header for header in onward_headers(request) if header[0].lower() != b"host"]
    if not upstream:
        return h11.Request(method=request.method, target=str(target.path), headers=headers)
    url = f"http://{authority}{target.path}"
    return h11.Request(method=request.method, target=url, headers=[*headers, *upstream.headers])


def onward_headers(message: h11.Request | h11.Response | h11.InformationalResponse) -> Headers:
    """Return a message's headers without those that are meant for this proxy alone."""
    listed = {
        word.strip().lower()
        for name, value in message.headers
        if name == b"connection"
        for word in value.split(b",")
    }
    dropped = (_HOP_BY_HOP | listed) - _FRAMING
    headers = [header for header in message.headers.raw_items() if header[0].lower() not in dropped]
    upgrades = [(b"Upgrade", value) for name, value in message.headers if name == b"upgrade"]
    if upgrades and b"upgrade" in listed:
        headers += [(b"Connection", b"Upgrade"), *upgrades]
    return headers
