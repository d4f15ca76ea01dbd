"""Fill in the parts of the reference pages that come from the source.

Such a part stands between `<!-- make docs: NAME -->` and `<!-- end -->`. The text around it is
written by hand.
"""

import re

from tests.docs import commands, config, keys, mcp_tools
from tests.support.checkout import TOP

GENERATED = {
    TOP / "docs/reference/commands.md": commands.parts,
    TOP / "docs/reference/config.md": config.parts,
    TOP / "docs/reference/keys.md": keys.parts,
    TOP / "docs/reference/mcp-tools.md": mcp_tools.parts,
}


def up_to_date(page):
    """Return the page's text, with each generated part as the source has it now."""
    text = page.read_text("utf-8")
    for name, part in GENERATED[page]().items():
        start, end = f"<!-- make docs: {name} -->", "<!-- end -->"
        place = re.search(f"{re.escape(start)}(.*?){end}", text, re.DOTALL)
        assert place, f"{page.name} needs the lines {start} and {end}"
        text = f"{text[: place.start(1)]}\n\n{part}\n\n{text[place.end(1) :]}"
    return text
