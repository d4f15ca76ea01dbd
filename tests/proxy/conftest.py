import pytest

from tests.support.databases import Application
from tests.support.project import Project


@pytest.fixture
def project(world):
    """Its runs have no sandbox, which makes no difference to what is reviewed."""
    project = Project(world, "--no-sandbox")
    yield project
    project.close()


@pytest.fixture
def sandboxed(world, bubblewrap):
    project = Project(world)
    yield project
    project.close()


@pytest.fixture
def database(world):
    """A database whose program crashed. Of its 55 rows, 5 are only in the -wal file."""
    Application(path := world.root / "app.db").add(50).flush().add(5).crash()
    return path
