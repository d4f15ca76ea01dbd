"""A run's channel, against callers that are slow, broken or ask for too much."""

import os
import struct
import sys
from contextlib import closing
from multiprocessing.connection import Client

import pytest

from proxy.run import channel
from proxy.system.run_requests import MAX_REQUEST_BYTES, TakeMessages, send
from tests.support.wire import DEADLINE


@pytest.fixture
def address():
    """The channel of a run that has one unread message."""
    messages = ["Rejected: café"]
    with closing(channel.RunChannel(lambda: messages.pop() if messages else "")) as opened:
        yield opened.address


def messages_at(address):
    return os.fsdecode(send(address, TakeMessages()))


def test_messages_are_given_once(address):
    assert [messages_at(address), messages_at(address)] == ["Rejected: café", ""]


@pytest.mark.parametrize(
    "frame",
    [
        b"",
        b"\xff",
        b'{"type": "approve"}',
        b'{"type": 1}',
        b'{"type": "take_messages", "extra": ' + b"[" * 8000,
        b'{"type": "take_messages"}' + b" " * MAX_REQUEST_BYTES,
    ],
    ids=["empty", "binary", "unknown", "mistyped", "nested", "too long"],
)
def test_a_bad_request_is_dropped_and_the_next_is_answered(address, frame):
    with Client(address) as caller, pytest.raises((EOFError, OSError)):
        caller.send_bytes(frame)
        caller.poll(DEADLINE)
        caller.recv_bytes()
    assert messages_at(address) == "Rejected: café"


@pytest.mark.skipif(sys.platform == "win32", reason="a named pipe carries only whole frames")
def test_a_caller_that_stops_in_the_middle_of_a_frame_is_dropped(address):
    with Client(address) as caller:
        os.write(caller.fileno(), struct.pack("!i", 100) + b"{")
        assert messages_at(address) == "Rejected: café"
