"""The reasons for which the proxy answers a request itself, and the answer that it sends."""

import re

_MAX_PHRASE_LENGTH = 400


class RequestFailed(Exception):
    """A request is not passed on. The message is a sentence for the agent."""

    status: int

    def response(self) -> bytes:
        """Return a whole HTTP response.

        The reason is in the status phrase too, since clients do not show a failed CONNECT's body.
        """
        message = str(self) if str(self).startswith("Writegate") else f"Writegate: {self}"
        phrase = re.sub(r"[^ -~]", "?", message[:_MAX_PHRASE_LENGTH])
        body = f"{message}\n".encode(errors="replace")
        head = (
            f"HTTP/1.1 {self.status} {phrase}\r\n"
            "Content-Type: text/plain; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\n"
            "Connection: close\r\n\r\n"
        )
        return head.encode() + body


class InvalidRequest(RequestFailed):
    """The request is not one that an HTTP proxy can pass on."""

    status = 400


class Forbidden(RequestFailed):
    """The judge refused the destination, or its address is one that may not be reached."""

    status = 403


class Unreachable(RequestFailed):
    """The destination is allowed, but could not be found, or did not answer in HTTP."""

    status = 502


class TooManyConnections(RequestFailed):
    """The command has as many connections open as it may."""

    status = 503
