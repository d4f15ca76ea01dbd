"""`show` on a terminal is for reading, and in a pipe for `git apply`."""

import subprocess

from tests.support.notebooks import BOOK, saved, with_source
from tests.support.terminal import Terminal


def on_a_terminal(world, *arguments):
    with Terminal("show", *arguments, env=world.env) as terminal:
        assert terminal.finish() == 0
        return terminal.output


def test_a_notebook_shows_its_cells_only_on_a_terminal(world, agent, git):
    new = saved(with_source('total = sum(prices)\nprint("all", total)'))
    world.write({"a.ipynb": saved(BOOK)})
    world.held(agent, "write_file", path="a.ipynb", content=new.decode())
    cells, exact = on_a_terminal(world, 1), on_a_terminal(world, 1, "--exact")
    assert '+print("all", total)' in cells and "--exact" in cells and "hunk 1" not in cells
    assert r'"print(\"all\", total)"' in exact and "hunk 1" in exact
    piped = world.cli("show", 1, text=False).stdout
    subprocess.run(["git", "apply"], input=piped, cwd=world.root, env=world.env, check=True)
    assert world.read("a.ipynb") == new
