import pytest

from tests.support.servers import Toy


@pytest.fixture
def toy(world):
    return Toy(world)


@pytest.fixture
def wrapped(world, toy):
    return world.serve(*toy.command)
