import pytest

from tests.support.databases import Application


@pytest.fixture
def database(world):
    """A database whose program crashed. Of its 55 rows, 5 are only in the -wal file."""
    Application(path := world.root / "app.db").add(50).flush().add(5).crash()
    return path
