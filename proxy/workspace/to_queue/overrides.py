"""Telling when a command's change takes back an earlier change to the same file."""

from collections import Counter

from proxy.change.text.encoding import is_binary
from proxy.change.text.merge import merge

Content = bytes | None  # a file's bytes, a link's target, or nothing


def reverts(before: Content, after: Content, now: Content) -> bool:
    """Whether some of what `after` changed is in `now` as it was `before`."""
    if before is None or after is None or now is None:
        return now == before != after
    if any(map(is_binary, (before, after, now))):
        return now == before != after
    # The command may have changed the line endings too.
    before, after, now = (data.replace(b"\r\n", b"\n") for data in (before, after, now))
    return merge(before, after, now).favouring_theirs != now


def drops(before: Content, after: Content, now: Content) -> bool:
    """Or whether a line that it added is gone, as when a file is written from an older read."""
    was, then, left = (Counter((data or b"").splitlines()) for data in (before, after, now))
    return reverts(before, after, now) or any(line not in left for line in then - was)
