"""Make a screenshot look the same with any monospace font, and load nothing from the web.

Rich places a whole run of text at once, so another font's widths add up to a visible shift, and its
borders have gaps. Here each word is placed at its own cell, and borders are drawn as lines.
"""

import html
import re

from rich.cells import cell_len

_WIDTH, _HEIGHT, _ABOVE_BASELINE = 12.2, 24.4, 18.5  # These are the measures of Rich's cells.
_FONTS = 'ui-monospace, Menlo, "DejaVu Sans Mono", "Liberation Mono", Consolas, monospace'
_RUN = re.compile(
    r'<text class="(\S+-r\d+)" x="(\S+)" y="(\S+)" textLength="\S+" clip-path="\S+">(.*?)</text>',
    re.DOTALL,
)
# A symbol stands alone, since it may come from a second font with other widths.
_PIECE = re.compile(r"[!-~]+|─+|\S")
# Each path starts at the middle of its cell.
_BORDERS = {
    "│": "m0-12.2v24.4",
    "╭": "m0 12.2v-6.1q0-6.1 6.1-6.1",
    "╮": "m0 12.2v-6.1q0-6.1-6.1-6.1",
    "╰": "m0-12.2v6.1q0 6.1 6.1 6.1",
    "╯": "m0-12.2v6.1q0 6.1-6.1 6.1",
}
# These fill a share of the cell's width, from the left, and of its height, from the bottom.
_BLOCKS = {
    "▎": (1 / 4, 1),
    "▌": (1 / 2, 1),
    **{block: (1, eighths / 8) for eighths, block in enumerate("▁▂▃▄▅▆▇", 1)},
}


def portable(svg):
    colours = dict(re.findall(r"\.(\S+-r\d+) \{ fill: (#\w+)", svg))

    def redraw(run):
        style, left, baseline, text = run[1], float(run[2]), float(run[3]), html.unescape(run[4])
        return "".join(
            _drawn(
                piece[0],
                left + _WIDTH * cell_len(text[: piece.start()]),
                baseline,
                style,
                colours[style],
            )
            for piece in _PIECE.finditer(text)
        )

    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = re.sub(r'\s*<clipPath id="\S+-line-\d+">.*?</clipPath>', "", svg, flags=re.DOTALL)
    svg = re.sub(r"\s*font-variant-east-asian: .*;", "", svg)
    svg = _RUN.sub(redraw, svg.replace("Fira Code, monospace", _FONTS))
    return re.sub(r"terminal-\d+-", "t-", svg)


def _drawn(piece, left, baseline, style, colour):
    top, width = baseline - _ABOVE_BASELINE, _WIDTH * cell_len(piece)
    if line := f"m-6.1 0h{width:.1f}" if piece[0] == "─" else _BORDERS.get(piece):
        start = f"M{left + _WIDTH / 2:.1f} {top + _HEIGHT / 2:.1f}"
        return f'<path d="{start}{line}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
    if piece in _BLOCKS:
        across, up = _BLOCKS[piece]
        place = f'x="{left:.1f}" y="{top + _HEIGHT * (1 - up):.1f}"'
        size = f'width="{_WIDTH * across:.1f}" height="{_HEIGHT * up:.1f}"'
        return f'<rect fill="{colour}" {place} {size}/>'
    place = f'x="{left:.1f}" y="{baseline:.1f}" textLength="{width:.1f}"'
    return f'<text class="{style}" {place}>{html.escape(piece)}</text>'
