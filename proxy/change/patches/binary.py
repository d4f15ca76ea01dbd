"""Apply a git binary patch, which holds either the whole new content or a delta from the old."""

import base64
import io
import zlib

from proxy.change.patches.blob_ids import is_id_of
from proxy.change.patches.model import BinaryPatch
from proxy.util.errors import Refusal


def patched(old: bytes, binary: BinaryPatch, old_id: str, largest: int) -> bytes:
    """Return the new content, which may have `largest` bytes at most."""
    if old_id and not is_id_of(old_id, old):
        raise Refusal("It is not the file that this binary patch was made from.")
    _check_size(binary.size, largest)
    try:
        packed = b"".join(map(_decode_line, binary.lines))
        data = zlib.decompressobj().decompress(packed, binary.size + 1)
        if len(data) != binary.size:
            raise ValueError
        return _apply_delta(old, io.BytesIO(data), largest) if binary.is_delta else data
    except (ValueError, IndexError, zlib.error):
        raise Refusal("Its binary patch is damaged or cut short.") from None


def _decode_line(line: str) -> bytes:
    """Decode a line, which has a letter for its length and then its bytes in base 85."""
    length = ord(line[0]) - (ord("A") - 1 if line[0] < "a" else ord("a") - 27)
    return base64.b85decode(line[1:].rstrip())[:length]


def _apply_delta(old: bytes, delta: io.BytesIO, largest: int) -> bytes:
    """Apply a delta, which has two sizes and then instructions to copy or insert bytes."""
    old_size, new_size, new = _read_size(delta), _read_size(delta), bytearray()
    _check_size(new_size, largest)
    while (byte := delta.read(1)) and len(new) <= new_size:
        if (instruction := byte[0]) & 0x80:
            given = bytes(delta.read(1)[0] if instruction >> bit & 1 else 0 for bit in range(7))
            start, length = (int.from_bytes(part, "little") for part in (given[:4], given[4:]))
            new += old[start : start + (length or 0x10000)]
        else:
            new += delta.read(instruction)
    if (len(old), len(new)) != (old_size, new_size):
        raise ValueError
    return bytes(new)


def _read_size(delta: io.BytesIO) -> int:
    size = 0
    for shift in range(0, 63, 7):
        size |= ((byte := delta.read(1)[0]) & 0x7F) << shift
        if byte < 0x80:
            break
    return size


def _check_size(size: int, largest: int) -> None:
    if size > largest:
        raise Refusal(f"Its binary patch makes {size:,} bytes, over the limit (--max-file-size).")
