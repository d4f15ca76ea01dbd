import pytest

from console.app.app import ConsoleApp
from tests.support.person import Person


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def size():
    return 120, 36


@pytest.fixture
async def person(world, size):
    async with ConsoleApp(world.gate).run_test(size=size) as pilot:
        yield Person(pilot)
