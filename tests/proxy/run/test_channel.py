"""A run's channel, against callers that are slow, broken or ask for too much."""

import os
import struct
import sys
from contextlib import closing
from multiprocessing.connection import Client

import pytest

from proxy.disk.nofollow import NoFollowDir
from proxy.run import channel
from proxy.system.run_requests import MAX_REQUEST_BYTES, RemoveFolder, TakeMessages, send
from tests.support.wire import DEADLINE


@pytest.fixture
def address(tmp_path):
    """The channel of a run whose project is `project`, and whose copy is `copy`."""
    for folder in ("project/empty", "copy/empty", "copy/full/inner", "outside"):
        (tmp_path / folder).mkdir(parents=True)
    messages = ["Rejected: café"]
    copy = NoFollowDir(str(tmp_path / "copy"), str(tmp_path / "project"))
    with closing(channel.RunChannel(copy, lambda: messages.pop() if messages else "")) as opened:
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
        b'{"type": "remove_folder", "path": 1}',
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


def test_only_an_empty_folder_of_the_copy_is_removed(address, tmp_path):
    def remove(path):
        return bool(send(address, RemoveFolder(os.fsencode(os.path.join(tmp_path, *path)))))

    refused = ["outside"], ["project", "..", "outside"], ["project"], ["project", "full"]
    assert not any(map(remove, [*refused, ["project", "a\0b"]]))
    assert remove(["project", "empty"])
    assert os.listdir(tmp_path / "copy") == ["full"]
    assert (tmp_path / "outside").is_dir() and (tmp_path / "project/empty").is_dir()
