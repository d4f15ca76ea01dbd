"""Write the pieces of Markdown that the generated pages share."""

import re


def table(headings, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def prose(text):
    """Return help text on one line. Flags become code, and no other character is markup."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    for number in range(0, len(pieces), 2):  # The odd pieces are code already.
        escaped = re.sub(r"[*<]", r"\\\g<0>", pieces[number])
        pieces[number] = re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", escaped)
    return "".join(pieces)


def paragraphs(*texts):
    return "\n\n".join(filter(None, texts))
