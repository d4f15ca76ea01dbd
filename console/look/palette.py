"""Define the colour palettes: dark, light, and versions of both for colour-blind users."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Palette:
    background: str
    surface: str
    selection: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    green: str
    red: str
    amber: str
    violet: str
    teal: str
    added_row: str
    added_word: str
    removed_row: str
    removed_word: str


DARK = Palette(
    background="#11141b",
    surface="#1a1f2a",
    selection="#26304a",
    border="#333b4d",
    text="#d8dde7",
    muted="#909aae",
    faint="#626c80",
    accent="#82aaff",
    green="#7bd88f",
    red="#ff8189",
    amber="#f2bb66",
    violet="#c9a2ff",
    teal="#7fd6d0",
    added_row="#152a21",
    added_word="#215235",
    removed_row="#2f1a20",
    removed_word="#662a33",
)
LIGHT = Palette(
    background="#fdfdfc",
    surface="#f0f2f5",
    selection="#dde7fb",
    border="#c5ccd8",
    text="#222833",
    muted="#5b6576",
    faint="#848d9d",
    accent="#1f5fd0",
    green="#17753a",
    red="#c2283a",
    amber="#935800",
    violet="#7b3fc4",
    teal="#0b6f78",
    added_row="#e7f8ec",
    added_word="#b0e9c0",
    removed_row="#fdeced",
    removed_word="#fac2c6",
)
# Blue replaces green, and orange replaces red. Other colours change to stay distinct from them.
DARK_FOR_COLOUR_BLIND = replace(
    DARK,
    accent="#b9c8f2",
    selection="#303440",
    green="#58a9ff",
    red="#ff8c42",
    amber="#f5e97a",
    added_row="#11263f",
    added_word="#1a467a",
    removed_row="#33220f",
    removed_word="#6b3d0f",
)
LIGHT_FOR_COLOUR_BLIND = replace(
    LIGHT,
    accent="#2c3a75",
    selection="#e2e4e9",
    green="#0a62c9",
    red="#b84a00",
    amber="#574a00",
    added_row="#e3f0ff",
    added_word="#b0d5ff",
    removed_row="#fff0dc",
    removed_word="#ffd199",
)

# With 256 colours the faint tints would all round to the background.
_FOR_256_COLOURS = {
    DARK: replace(
        DARK,
        surface="#262626",
        muted="#a8a8a8",
        selection="#3a3a3a",
        added_row="#005f00",
        added_word="#008700",
        removed_row="#5f0000",
        removed_word="#870000",
    ),
    LIGHT: replace(
        LIGHT,
        surface="#eeeeee",
        selection="#d7d7ff",
        added_row="#d7ffd7",
        added_word="#87ffaf",
        removed_row="#ffd7d7",
        removed_word="#ffafaf",
    ),
    DARK_FOR_COLOUR_BLIND: replace(
        DARK_FOR_COLOUR_BLIND,
        surface="#262626",
        muted="#a8a8a8",
        selection="#3a3a3a",
        added_row="#00005f",
        added_word="#005faf",
        removed_row="#5f0000",
        removed_word="#875f00",
    ),
    LIGHT_FOR_COLOUR_BLIND: replace(
        LIGHT_FOR_COLOUR_BLIND,
        surface="#eeeeee",
        selection="#dadada",
        added_row="#d7d7ff",
        added_word="#afd7ff",
        removed_row="#ffffd7",
        removed_word="#ffd787",
    ),
}


def palette_for(dark: bool, true_colour: bool = True, colour_blind: bool = False) -> Palette:
    palette = DARK if dark else LIGHT
    if colour_blind:
        palette = DARK_FOR_COLOUR_BLIND if dark else LIGHT_FOR_COLOUR_BLIND
    return palette if true_colour else _FOR_256_COLOURS[palette]
