import pytest

from console.cli import COMMANDS
from console.cli.suggestions import did_you_mean


@pytest.mark.parametrize(
    "word, meant",
    [
        ("aprove", "approve"),
        ("rnu", "run"),
        ("LAND", "land"),
        ("request", "request-changes"),
        ("status", "tasks"),
        ("claude", "run -- claude"),
        ("help", "--help"),
    ],
)
def test_a_slip_gets_the_command_that_was_meant(word, meant):
    assert did_you_mean(word, COMMANDS) == f"Did you mean `writegate {meant}`?"


@pytest.mark.parametrize("word", ["", "x", "my-project", "a" * 100_000], ids=len)
def test_a_word_that_is_near_no_command_gets_no_suggestion(word):
    assert did_you_mean(word, COMMANDS) == ""
