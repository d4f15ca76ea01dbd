"""Names and patterns in the form in which git compares them."""

import re
import unicodedata

_HALF_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")


# Stand-ins for the bytes beyond ASCII, which no Unicode rule takes for one another.
_PRIVATE_CHARACTERS = {byte: 0xE000 + byte for byte in range(0x80, 0x100)}


def as_compared(text: str, ignore_case: bool) -> str:
    """A name or a pattern with one character for each byte, since git compares bytes."""
    if text.isascii():
        return text.lower() if ignore_case else text
    if ignore_case:  # the disks that ignore case may also list a name in another Unicode form
        text = unicodedata.normalize("NFC", text)
    # On Windows, a name can hold a half of a UTF-16 pair, which stands for no byte.
    data = _HALF_PAIR.sub("\ufffd", text).encode(errors="surrogateescape")
    if ignore_case:
        data = data.lower()
    return data.decode("latin-1").translate(_PRIVATE_CHARACTERS)
