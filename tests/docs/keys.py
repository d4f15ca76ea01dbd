"""List the console's keys and symbols, from the tables behind its help."""

from console.look import keys, symbols
from tests.docs.markdown import paragraphs, table


def parts():
    return {
        "keys": _sections(keys.GROUPS, ("Key", "What it does", "Action"), _key_row),
        "symbols": _sections(symbols.GROUPS, ("You see", "It means"), _symbol_row),
    }


def _sections(groups, headings, row):
    return paragraphs(
        *(f"### {title}\n\n{table(headings, map(row, group))}" for title, group in groups.items())
    )


def _key_row(key):
    return " ".join(f"`{keys.spell(name)}`" for name in key.defaults), key.help, f"`{key.name}`"


def _symbol_row(symbol):
    return f"`{symbol.text}`", symbol.meaning
