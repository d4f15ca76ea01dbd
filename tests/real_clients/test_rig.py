"""The rig itself: without it holding, no other test here would mean anything."""

from tests.real_clients.driving import RealClient


def test_a_client_has_only_loopback_and_none_of_our_environment(world, monkeypatch):
    monkeypatch.setenv("A_REAL_KEY", "secret")
    with RealClient(world, "claude-code") as client:
        client.do("shell", "cat /proc/net/dev > devices; env > variables")
        client.finish()
    devices = world.read("devices").decode().splitlines()[2:]
    assert [line.split(":")[0].strip() for line in devices] == ["lo"]
    assert f"HOME={world.outside}\n".encode() in world.read("variables")
    assert b"A_REAL_KEY" not in world.read("variables")
