import pytest

from tests.real_clients import cache


@pytest.fixture(scope="session", autouse=True)
def installed_clients():
    assert cache.READY.exists(), "`make test-clients` installs the clients that these tests run"
