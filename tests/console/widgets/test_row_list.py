"""The selected row of a list stays in view."""

import pytest
from rich.text import Text
from textual.app import App

from console.widgets.row_list import RowList


class Numbers(RowList[int]):
    DEFAULT_CSS = "Numbers { height: 4; overflow: hidden auto; }"

    def draw(self, row, width, palette):
        return Text(str(row))


@pytest.mark.anyio
async def test_a_row_that_is_selected_as_the_list_outgrows_its_panel_is_shown():
    async with App().run_test() as pilot:
        await pilot.app.mount(numbers := Numbers("Numbers"))
        numbers.set_rows(range(4))
        await pilot.pause()
        numbers.set_rows(range(5))
        numbers.select(4)
        await pilot.pause()
        assert numbers.render_line(3).text.startswith("▸4")
