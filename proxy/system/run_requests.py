"""Define and send the requests that a process inside a run can make to the run.

A connection carries one request and one answer, each in one frame, over a Unix socket or a Windows
named pipe. `proxy/run/channel.py` is the server.
"""

from multiprocessing.connection import Client

import msgspec

MAX_REQUEST_BYTES = 8192
ANSWER_SECONDS = 10


class TakeMessages(msgspec.Struct, tag="take_messages"):
    """Ask for the messages that the agent has not read. The answer is their text, given once."""


Request = TakeMessages

_DECODER: msgspec.json.Decoder[Request] = msgspec.json.Decoder(Request)


def decode(frame: bytes) -> Request:
    """Return the request in an untrusted frame, or raise ValueError."""
    try:
        return _DECODER.decode(frame)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"This is not a request: {error}") from None


def send(address: str, request: Request) -> bytes:
    """Return the run's answer, which is empty if the run has gone or does not answer in time."""
    try:
        with Client(address) as connection:
            connection.send_bytes(msgspec.json.encode(request))
            return connection.recv_bytes() if connection.poll(ANSWER_SECONDS) else b""
    except (OSError, EOFError):
        return b""
