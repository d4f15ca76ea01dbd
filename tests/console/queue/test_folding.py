"""Folders fold, and generated files come last and folded."""

import pytest

pytestmark = pytest.mark.anyio


def stage(world, *paths):
    agent = world.serve("--stage")
    for path in paths:
        agent.call("write_file", path=path, content=f"inside {path}\n")
    return agent


async def test_a_folder_folds_and_stays_folded_as_the_set_grows(world, person):
    agent = stage(world, "src/deep/a.py", "src/b.py", "z.py")
    await person.click("+ a.py")
    await person.press("left")
    await person.sees("▹ deep/ 1 file", "enter unfold")
    await person.press("left")
    await person.sees("▹ src/ 2 files")
    agent.call("write_file", path="src/c.py", content="c\n")
    await person.sees("▹ src/ 3 files")
    assert "+ b.py" not in person.screen
    await person.press("enter")
    await person.sees("▿ src/", "+ b.py", "▹ deep/", "enter fold")
    await person.click("▿ src/")
    await person.sees("▹ src/")
    await person.press("right")
    await person.sees("▿ src/")
    await person.press("enter", "v")  # The next file to view is in the folded folder.
    await person.sees("▸     + b.py")


async def test_generated_files_are_last_and_folded_but_approved_with_the_rest(world, person):
    stage(world, "Cargo.lock", "app/x.min.js", "main.rs")
    await person.sees("▹ 2 generated files", "+ inside main.rs", "new · generated, folded")
    screen = person.screen
    assert screen.index("inside main.rs") < screen.index("Cargo.lock") < screen.index("x.min.js")
    assert "inside Cargo.lock" not in screen
    await person.press("d")
    await person.sees("+ inside Cargo.lock")
    await person.press("v")
    await person.sees("#3 new main.rs")
    await person.decide("v")
    await person.sees("All viewed but the generated files")
    await person.press("end", "enter", "end")
    await person.sees("+ app/x.min.js", "+ inside app/x.min.js")
    await person.press("home")
    await person.sees("generated, folded")
    await person.decide("a")
    await person.answer("That includes 2 generated files")
    await person.sees("Nothing is waiting")
    assert world.read("Cargo.lock") == b"inside Cargo.lock\n"


async def test_a_generated_file_with_a_warning_is_not_folded(world, person):
    agent = stage(world, "main.rs", "yarn.lock")
    agent.call("write_file", path="uv.lock", content="hidden \u202e here\n")
    await person.sees("▿ 2 generated files", "+ uv.lock", "‹U+202E› here", "generated, folded")
    assert "inside yarn.lock" not in person.screen
