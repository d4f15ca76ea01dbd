"""Change the height of a scrolling view's content without laying out the whole screen again."""

from textual.geometry import Size
from textual.scroll_view import ScrollView


def set_content_height(view: ScrollView, height: int) -> None:
    """Set the number of lines that the view scrolls through.

    Assigning `virtual_size` lays out every widget. That is needed only when a scroll bar may come
    or go.
    """
    size = Size(0, height)
    if not (view.show_vertical_scrollbar and height > view.size.height):
        view.virtual_size = size
    elif size != view.virtual_size:
        view.set_reactive(ScrollView.virtual_size, size)
        view._scroll_update(size)  # Textual has no public way to update only the scroll bar.
