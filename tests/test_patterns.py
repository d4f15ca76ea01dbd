"""Our regular expressions mean the same in every Python that we support."""

import re

from tests.support.checkout import TOP

_POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_group_has_a_possessive_quantifier():
    """Before 3.11.5, as in Debian 12, such a group can keep the text of a failed repetition."""
    sources = [path for package in ("proxy", "console") for path in (TOP / package).rglob("*.py")]
    found = [path.name for path in sources if _POSSESSIVE_GROUP.search(path.read_text("utf-8"))]
    assert sources and found == []
