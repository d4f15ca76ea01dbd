import pytest

from tests.run.project import Project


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
