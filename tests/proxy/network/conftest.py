"""One run serves a whole test file, since a test needs only connections of its own."""

from types import SimpleNamespace

import pytest

from tests.support.forking import NETWORK_VARIABLE
from tests.support.networks import ClosedNetwork, RunNetwork
from tests.support.world import World


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, bubblewrap):
    """A run that may reach `*.allowed.test` on ports 8000 to 8049, and gets no answer for more."""
    world = World(tmp_path_factory.mktemp("proxied"))
    hosts = [f"*.allowed.test:{port}" for port in range(8000, 8050)]
    world.configure(f"hold = 0\nhosts = {hosts}\n")
    with ClosedNetwork(world.base / "network") as outside:
        world.env[NETWORK_VARIABLE] = str(outside.pid)
        outside.name("www.allowed.test")
        ports = iter(range(8000, 8050))

        def server():
            """Return a new listening socket that the run may reach, and its HOST:PORT."""
            return outside.listen("192.0.2.7", port := next(ports)), f"www.allowed.test:{port}"

        with RunNetwork(world) as inside:
            yield SimpleNamespace(world=world, outside=outside, inside=inside, server=server)
