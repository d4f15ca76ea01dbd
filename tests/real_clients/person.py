"""The person's side of a test with a real client."""

import json

from tests.real_clients.driving import RealClient


def trust(world):
    """As the person does at Gemini CLI's first start in a folder."""
    (folder := world.outside / ".gemini").mkdir(exist_ok=True)
    (folder / "trustedFolders.json").write_text(json.dumps({str(world.root): "TRUST_FOLDER"}))


def hooked(world, name, **options):
    world.cli("install", name.removesuffix("+patches"), "--hooks", "--yes")
    return RealClient(world, name, **options)


def waiting(client):
    """The change that the client's last call queued. None, if it was answered without one."""
    client.until(lambda: client.world.queue() or client.has_answered)
    return next(iter(client.world.queue()), None)


def held(client):
    entry = waiting(client)
    assert entry, client.result()
    return entry


def approve(client):
    """The call that is under way. Returns the change as it ended, and what the model is told."""
    number = held(client).id
    client.world.approve(number)
    told = client.result()
    return client.world.gate.changes.get(number), told


def reject(client, reason):
    client.world.cli("reject", held(client).id, "--reason", reason)
    return client.result()
