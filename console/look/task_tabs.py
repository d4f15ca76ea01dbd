"""Draw the two tabs, Story and Diff, in the title of a task's panel."""

from rich.text import Text

from console.look.palette import Palette


def tabs(palette: Palette, *, on_story: bool) -> Text:
    """Return the tabs. The open one is in reverse video, which shows without colours too."""

    def tab(name: str, is_open: bool) -> Text:
        if is_open:
            return Text.assemble((f" {name} ", f"bold reverse {palette.accent}"))
        text = Text.assemble((f" {name} ", f"not bold {palette.muted}"))
        text.apply_meta({"@click": "screen.tasks('toggle_story')"})
        return text

    return tab("Story", on_story) + tab("Diff", not on_story)
