"""A person follows the demo's guide, or strays from it. The agent, git and the disk are real."""

import os
import shutil
import subprocess
from contextlib import ExitStack, asynccontextmanager
from textwrap import wrap
from unittest import mock

import pytest

from console.demo import fake_internet, scratch, shop, words
from console.demo.tour import closing_words, tour
from console.look import keys
from proxy.background import launch
from proxy.frontend import shutdown
from proxy.system.own_command import own_command
from tests.support.person import Person

TEXTS = {name: text for name, text in vars(words).items() if name.isupper()}


class Learner(Person):
    async def is_told(self, step, text):
        await self.until(lambda: self.app.guide.advice.text == text)
        await self.sees(step)

    async def views(self, shown):
        await self.sees(shown)
        await self.until(lambda: self.app.main.review.guard.is_open)
        await self.press("v")

    async def confirms(self, key, shown):
        await self.press(key)
        await self.sees(shown)
        if guard := getattr(self.app.screen, "guard", None):
            await self.until(lambda: guard.is_open)
        await self.press("enter")

    async def comments(self, step):
        await self.is_told(step, words.COMMENT)
        await self.sees("return net * (1 + VAT)")
        await self.press("c")
        await self.answer("Comment on total.py", "x")

    async def sends_back(self, step):
        await self.is_told(step, words.VIEW_FIRST)
        await self.views("not sent yet")
        await self.is_told(step, words.SEND_BACK)
        await self.confirms("R", "with 1 comment")


@pytest.fixture
def home(world):
    folder = world.base / f"{scratch.HOME_PREFIX}test"
    folder.mkdir()
    return folder


@asynccontextmanager
async def demo(home, **variables):
    """The demo's console at 80×24, with the variables that its process would have."""
    variables = scratch.variables_for(str(home), os.environ) | variables
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, variables, clear=True))
        app = stack.enter_context(tour())
        stack.callback(shutdown.stop_every_run, app.gate)
        async with app.run_test(size=(80, 24)) as pilot:
            yield Learner(pilot)


@pytest.fixture
def proxy_url(network, monkeypatch):
    """Each task, with its proxy, runs in a network that has only the demo's fake internet."""
    monkeypatch.setattr(launch, "own_command", lambda: [*network.prefix, *own_command()])
    return network.web(handler=fake_internet.Handler).url


def code(home):
    return (home / shop.FOLDER / shop.CODE).read_text()


def subjects(home):
    log = subprocess.check_output(["git", "log", "--format=%s"], cwd=home / shop.FOLDER, text=True)
    return log.splitlines()


@pytest.mark.anyio
async def test_the_whole_loop_by_the_keys_that_the_guide_names(home, git, proxy_url):
    async with demo(home, all_proxy=proxy_url) as person:
        await person.is_told("Step 1 of 6", words.ASKING)
        await person.sees(shop.PROMPT, "Press j to see it.")
        await person.press("j")
        await person.is_told("Step 1 of 6", words.ANSWER)
        await person.decide("a")
        await person.is_told("Step 2 of 6", words.READY)
        await person.sees("The rate is 21%")
        await person.press("v")
        await person.is_told("Step 2 of 6", words.READ_ON)
        await person.views("test_it_includes_vat")
        await person.comments("Step 2 of 6")
        await person.sends_back("Step 3 of 6")
        await person.is_told("Step 4 of 6", words.ANSWERED)
        await person.press("v")
        await person.is_told("Step 4 of 6", words.READ_AGAIN)
        await person.sees("Only what changed")
        await person.views("return round(net * (1 + VAT), 2)")
        await person.is_told("Step 5 of 6", words.LAND)
        assert code(home) == shop.FILES[shop.CODE]

        await person.confirms("L", "2 commits on main")
        await person.is_told("Step 6 of 6", words.UNDO_LANDING)
        assert code(home) == shop.second_round(shop.RATE)[shop.CODE]
        assert subjects(home) == [
            "Round the total to cents",
            "Add VAT to the total",
            "Open the shop",
        ]

        await person.confirms("u", "takes 2 commits off")
        await person.is_told("Step 6 of 6", words.UNDONE)
        assert (code(home), subjects(home)) == (shop.FILES[shop.CODE], ["Open the shop"])
        await person.press("escape")
        await person.is_told("✓ Done", words.START_OR_QUIT)
        await person.sees("Its changes then wait here for you.")
        assert "writegate demo" not in person.screen


@pytest.mark.anyio
async def test_with_no_sandbox_and_no_git_it_teaches_the_rest_also_after_a_rejection(home):
    assert not shutil.which("git", path=home)
    left_out = "Left out: background tasks and hosts (no sandbox), landing (no git)."
    async with demo(home, PATH=str(home)) as person:
        await person.is_told("Step 1 of 5", words.PROPOSED)
        await person.sees(left_out)
        await person.decide("r")
        await person.answer("Reject")
        await person.is_told("Step 1 of 5", words.REJECTED)
        await person.confirms("u", "back in the queue?")
        await person.is_told("Step 1 of 5", words.PROPOSED)
        await person.press("v")
        await person.is_told("Step 1 of 5", words.READ_ON)
        await person.views("test_it_includes_vat")
        await person.comments("Step 1 of 5")
        await person.sends_back("Step 2 of 5")
        await person.is_told("Step 3 of 5", words.ANSWERED)
        await person.press("v")
        await person.is_told("Step 3 of 5", words.READ_AGAIN)
        await person.views("return round(net * (1 + VAT), 2)")
        await person.is_told("Step 4 of 5", words.APPROVE)
        await person.confirms("A", "changes?")
        await person.is_told("Step 5 of 5", words.UNDO)
        assert code(home) == shop.second_round(shop.RATE)[shop.CODE]
        await person.confirms("u", "This is what it would do")
        await person.is_told("✓ Done", words.QUIT)
        assert code(home) == shop.FILES[shop.CODE]
        assert left_out in closing_words(person.app.machine)


def test_each_text_names_real_keys_fits_two_lines_and_has_no_jargon():
    names = {name: keys.named(name) for name in keys.NAMED} | {"enter": "Enter", "escape": "Esc"}
    assert TEXTS
    for name, text in TEXTS.items():
        assert len(wrap(shown := text.format(**names), 78)) <= 2, name
        assert not any(word in shown.lower() for word in ("held", "staged", "root")), name
