import pytest
from rich.text import Text
from textual.app import App

from console.widgets.titled_frame import TitledFrame

pytestmark = pytest.mark.anyio


class Framed(App):
    CSS = "TitledFrame { border: round white; padding: 1 2; }"

    def compose(self):
        yield TitledFrame()


async def test_a_new_title_repaints_its_line_and_no_other():
    async with Framed().run_test(size=(30, 8)) as pilot:
        frame = pilot.app.query_one(TitledFrame)

        def lines():
            return frame.render_lines(frame.outer_size.region)

        for title, subtitle in (("first", "one"), ("second", "one"), ("second", "two")):
            before = lines()
            frame.set_titles(Text(title), Text(subtitle))
            top, *inside, bottom = lines()
            assert title in top.text and subtitle in bottom.text
            assert all(now is was for now, was in zip(inside, before[1:-1], strict=True))
