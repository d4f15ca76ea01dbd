"""Register the colour palettes as Textual themes, and switch between them."""

import os
from typing import Any

from textual.app import App
from textual.theme import Theme

from console.look.palette import DARK, Palette, palette_for

_PREFIX = "writegate-"
_COUNTERPARTS = {
    "dark": "light",
    "light": "dark",
    "colour-blind": "colour-blind-light",
    "colour-blind-light": "colour-blind",
}
_TERMINAL = Theme(
    name=f"{_PREFIX}terminal",
    ansi=True,
    primary="ansi_blue",
    secondary="ansi_magenta",
    accent="ansi_blue",
    success="ansi_green",
    warning="ansi_yellow",
    error="ansi_red",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        "ansi-foreground": "ansi_default",
        "ansi-background": "ansi_default",
        "border": "ansi_blue",
        # `TerminalColours` dims these two. Some terminals' "bright black" is their background.
        "border-blurred": DARK.border,
        "text-muted": DARK.muted,
        **dict.fromkeys(
            ("scrollbar-background", "scrollbar-background-hover", "scrollbar-background-active"),
            "ansi_default",
        ),
        "block-cursor-text-style": "reverse",
        "block-cursor-blurred-text-style": "reverse",
    },
)


def wants_no_colour() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def use_themes(app: App[Any], name: str) -> None:
    """Register the themes, and select one by its name in the config."""
    for theme in (*map(_theme, _COUNTERPARTS), _TERMINAL):
        app.register_theme(theme)
    app.theme = _TERMINAL.name if wants_no_colour() else _PREFIX + name


def switch_theme(app: App[Any]) -> None:
    if other := _COUNTERPARTS.get(app.theme.removeprefix(_PREFIX)):
        app.theme = _PREFIX + other
    else:
        app.notify("NO_COLOR is set." if wants_no_colour() else "The colours are the terminal's.")


def palette_of(app: App[Any]) -> Palette:
    theme = app.current_theme
    true_colour = theme.ansi or app.is_headless or app.console.color_system == "truecolor"
    return palette_for(theme.dark, true_colour, "colour-blind" in theme.name)


def _theme(name: str) -> Theme:
    dark = not name.endswith("light")
    palette = palette_for(dark, colour_blind="colour-blind" in name)
    return Theme(
        name=_PREFIX + name,
        dark=dark,
        primary=palette.accent,
        secondary=palette.violet,
        accent=palette.accent,
        foreground=palette.text,
        background=palette.background,
        surface=palette.surface,
        panel=palette.surface,
        success=palette.green,
        warning=palette.amber,
        error=palette.red,
        variables={
            "border": palette.accent,
            "border-blurred": palette.border,
            "text-muted": palette.muted,
            "scrollbar": palette.border,
            "scrollbar-hover": palette.faint,
            "scrollbar-active": palette.accent,
            "scrollbar-background": palette.background,
            "scrollbar-background-hover": palette.background,
            "scrollbar-background-active": palette.background,
        },
    )
