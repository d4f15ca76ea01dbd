"""The key that gives the console's terminal to a task's command, on a real terminal."""

import pytest

from tests.support import background
from tests.support.terminal import Terminal

pytestmark = [pytest.mark.proof, pytest.mark.usefixtures("bubblewrap")]
SCRIPT = 'if test -t 0; then echo "Your $((1 + 1)) words?"; read words; echo "$words" > made; fi'


def test_a_key_hands_the_terminal_to_the_task_and_takes_it_back(world):
    world.configure(background.SHELL_AGENT)
    background.ended(world, background.start(world, SCRIPT))
    with Terminal(env=world.env) as terminal:

        def answer(question, keys):
            terminal.shows(question)
            terminal.type(keys)

        answer("Nothing to review", "W")
        answer("Run task 1's command again?", "\r")
        terminal.shows("Your 2 words?")
        assert not world.gate.presence.console_is_open()  # So other processes notify the person.
        terminal.type("by hand\r")
        answer("Press Enter to go back", "\r")
        answer("1 change to review", "i")
        terminal.shows("+ by hand")
        assert world.gate.presence.console_is_open()
    assert "Review it now?" not in terminal.output
