"""Format the parts of a one-line row in the queue, history, roots and activity lists."""

from rich.cells import cell_len
from rich.text import Text

from console.look.palette import Palette
from console.text import describe
from proxy.change.kinds import Kind
from proxy.change.records import CREATION, ChangeSummary

REVIEW = "review"  # A set has this label until it is applied.
_KIND_COLOURS: dict[str, str] = {
    **dict.fromkeys((Kind.WRITE, Kind.APPEND, Kind.MKDIR, CREATION), "green"),
    **dict.fromkeys((Kind.EDIT, Kind.PATCH, Kind.UPDATE), "accent"),
    **dict.fromkeys((Kind.MOVE, Kind.SET, Kind.RESTORE, REVIEW), "violet"),
    Kind.COPY: "teal",
    Kind.DELETE: "red",
}
_STATES = {
    "applied": ("✓", "green"),
    "undone": ("↶", "violet"),
    "rejected": ("✗", "red"),
    "failed": ("!", "red"),
    "withdrawn": ("–", "muted"),
}


def fit(left: Text, subject: Text, right: Text, width: int) -> Text:
    """Join three texts into a row. A long subject is cut at its start, to keep a path's end."""
    room = max(width - left.cell_len - right.cell_len - 1, 4)
    if subject.cell_len > room:
        start = max(len(subject) - room, 0)
        while cell_len(subject.plain[start:]) >= room:
            start += 1
        if 0 <= (slash := subject.plain.find("/", start, start + room // 2)) < len(subject) - 1:
            start = slash
        subject = Text.assemble("…", subject[start:], style=subject.style)
    return Text.assemble(left, subject, " " * (room + 1 - subject.cell_len), right)


def kind_label(kind: str, palette: Palette) -> Text:
    colour = getattr(palette, _KIND_COLOURS.get(kind, "amber"))
    return Text(f"{kind:<6} ", colour)


def path_label(path: str, palette: Palette) -> Text:
    """Return the path with its folders dimmed. `path` must be escaped already."""
    text = Text(path, palette.text)
    first = path.partition("{")[0] if " → " in path else path.rstrip("/")
    if " → " not in first:
        text.stylize(palette.muted, 0, first.rfind("/") + 1)
    return text


def line_counts(added: int, removed: int, palette: Palette) -> Text:
    counts = ((f"+{added:,}", palette.green), (f"−{removed:,}", palette.red))
    return Text(" ").join(
        Text(*count) for count, n in zip(counts, (added, removed), strict=True) if n
    )


def totals(entry: ChangeSummary, palette: Palette) -> Text:
    return line_counts(entry.added, entry.removed, palette) or Text(
        describe.amount(entry), palette.muted
    )


def flags(entry: ChangeSummary, palette: Palette) -> Text:
    state = " conflict" if entry.conflict else " stale" if entry.stale else ""
    warning = " !" if describe.cautions(entry) else ""
    return Text(state + warning, f"bold {palette.amber}")


def state_label(entry: ChangeSummary, palette: Palette) -> Text:
    sign, colour = _STATES.get(entry.state, ("•", "amber"))
    return Text(f"{sign} {entry.state:<10}", getattr(palette, colour))
