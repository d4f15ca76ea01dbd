"""An independent way to apply some hunks of a diff, for tests to compare the product with."""


def apply_hunks(diff, numbers):
    """Return the old file with only these hunks, counted from 1, applied."""
    chosen = [hunk for number, hunk in enumerate(diff.hunks(), 1) if number in numbers]
    parts, position = [], 0
    for hunk in chosen:
        parts += [diff.old.cut(range(position, hunk.old.start)), diff.new.cut(hunk.new)]
        position = hunk.old.stop
    parts.append(diff.old.cut(range(position, diff.old.length)))
    return (diff.new if chosen else diff.old).encode(b"".join(parts))
