"""A program written against a release still imports, and calls, all that the release offered."""

import importlib
from pathlib import Path

import pytest

from proxy.moved import MOVED
from tests.released.offered import find, parameters


def accepts(now, then):
    """Whether every call that fitted the parameters `then` fits those `now`."""
    by_place = [[p.strip("=") for p in side if p[0] != "*"] for side in (now, then)]
    names, optional = {p.strip("*=") for p in now}, {p.strip("*=") for p in now if p[-1] == "="}
    required_then = {p.strip("*") for p in then if p[-1] != "="}
    return (
        by_place[0][: len(by_place[1])] == by_place[1]
        and names >= {p.strip("*=") for p in then}
        and names - optional <= required_then
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [("a b= *c=", True), ("a b= d= c=", True), ("a b= *c", False), ("b= a= *c=", False)],
)
def test_what_counts_as_the_same_signature(now, fits):
    assert accepts(now.split(), ["a", "b=", "*c="]) == fits


def test_all_that_the_first_release_offered_is_there():
    broken = []
    for line in (Path(__file__).parent / "offered-1.txt").read_text().splitlines():
        module, name, *then = line.split()
        try:
            if not accepts(now := parameters(find(module, name)), then):
                broken.append(f"{line} is now {' '.join(now)}")
        except (ImportError, AttributeError) as error:
            broken.append(f"{line}: {error}")
    assert not broken, "\n".join(broken)


def test_a_moved_module_is_the_same_module():
    whole = {old: new[0] for old, new in MOVED.items() if len(new) == 1}
    assert whole
    for old, new in whole.items():
        assert importlib.import_module(old) is importlib.import_module(new)
