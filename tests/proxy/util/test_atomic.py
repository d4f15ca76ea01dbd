"""Small files that are replaced in one step, and the records that are kept in them."""

import errno
import os
from dataclasses import dataclass

import pytest

from proxy.util.atomic import write_atomic
from proxy.util.json_records import load_record, save_record


@dataclass
class Example:
    paths: tuple[str, ...]
    ended: float = 0


def test_a_failed_write_keeps_the_old_content_and_leaves_nothing_behind(tmp_path):
    def disk_full(_paths):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomic(tmp_path / "file", b"old")
    with pytest.raises(OSError):
        write_atomic(tmp_path / "file", b"new", sync=disk_full)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_a_named_temporary_file_that_a_crash_left_is_overwritten(tmp_path):
    (tmp_path / "left").write_bytes(b"much longer")
    write_atomic(tmp_path / "file", b"new", temporary=str(tmp_path / "left"))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"new"}


def test_a_record_keeps_its_types_and_a_path_that_is_not_utf_8(tmp_path):
    save_record(tmp_path / "record", saved := Example(("caf\udce9",)))
    assert load_record(tmp_path / "record", Example) == saved


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b"{}", b'{"paths": [1]}'])
def test_a_damaged_record_is_not_read(tmp_path, data):
    (tmp_path / "record").write_bytes(data)
    assert load_record(tmp_path / "record", Example) is None
