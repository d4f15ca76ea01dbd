"""Convert file names and ignore patterns to the form in which git compares them."""

import re
import unicodedata

_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


# Each non-ASCII byte maps to a private-use character, which no Unicode rule folds or normalises.
_PRIVATE_CHARACTERS = {byte: 0xE000 + byte for byte in range(0x80, 0x100)}


def comparison_form(text: str, ignore_case: bool) -> str:
    """Return a name or a pattern with one character for each byte, since git compares bytes."""
    if text.isascii():
        return text.lower() if ignore_case else text
    if ignore_case:  # A disk that ignores case may also list a name in another Unicode form.
        text = unicodedata.normalize("NFC", text)
    # On Windows, a name can hold half of a UTF-16 surrogate pair, which stands for no byte.
    data = _LONE_SURROGATE.sub("\ufffd", text).encode(errors="surrogateescape")
    if ignore_case:
        data = data.lower()
    return data.decode("latin-1").translate(_PRIVATE_CHARACTERS)
