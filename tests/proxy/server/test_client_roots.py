"""The client's MCP Roots count only when the person named no directory."""

import pytest

from proxy.gate import access
from tests.support.servers import Toy
from tests.support.wire import until


def connect(world, *arguments):
    return world.launch(*arguments).handshake(capabilities={"roots": {"listChanged": True}})


def answer(agent, *folders, error=None):
    question = until(lambda: agent.others and agent.others.pop())
    assert question["method"] == "roots/list"
    result = {"roots": [{"uri": folder.as_uri()} for folder in folders]}
    agent.send({"id": question["id"]} | ({"error": error} if error else {"result": result}))


def allowed(sent):
    return [line for line in sent.reply().ok.split("\n")[1:] if line]


def test_they_are_used_and_followed_when_no_directory_is_named(world):
    world.write({"a b": None, "added": None})
    agent = connect(world)
    sent = agent.start("list_allowed_directories")
    answer(agent, world.root / "a b", world.base / "gone")
    assert allowed(sent) == [str(world.root / "a b")]
    access.add_root(world.gate, world.gate.agents.connected()[0].id, str(world.root / "added"))
    agent.notify("notifications/roots/list_changed")
    sent = agent.start("list_allowed_directories")
    answer(agent, world.outside)
    assert allowed(sent) == [str(world.root / "added"), str(world.outside)]


def test_they_never_widen_or_replace_what_the_person_typed(world):
    agent = connect(world, world.root)
    agent.notify("notifications/roots/list_changed")
    assert allowed(agent.start("list_allowed_directories")) == [str(world.root)]
    assert agent.others == []


def test_what_the_person_revoked_stays_revoked(world):
    agent = connect(world)
    sent = agent.start("list_allowed_directories")
    answer(agent, world.root, world.outside)
    assert len(allowed(sent)) == 2
    access.revoke_root(world.gate, world.gate.agents.connected()[0].id, str(world.outside))
    agent.notify("notifications/roots/list_changed")
    sent = agent.start("list_allowed_directories")
    answer(agent, world.root, world.outside)
    assert allowed(sent) == [str(world.root)]


def test_fixed_roots_are_the_first_that_the_client_gives(world):
    agent = connect(world, "--fixed-roots")
    sent = agent.start("list_allowed_directories")
    answer(agent, world.root)
    assert allowed(sent) == [str(world.root)]
    agent.notify("notifications/roots/list_changed")
    sent = agent.start("list_allowed_directories")
    answer(agent, world.root, world.outside)
    assert allowed(sent) == [str(world.root)]


def test_with_none_at_all_nothing_is_in_reach(world):
    assert "no allowed directories" in world.serve(roots=[]).call("read_file", path="/a").refusal
    agent = connect(world)
    sent = agent.start("read_file", path="/a")
    answer(agent, error={"code": -32603, "message": "no workspace"})
    assert "no allowed directories" in sent.reply().refusal


@pytest.mark.parametrize("wrapped", [False, True])
def test_they_bind_resources_and_wrapped_servers_too(world, wrapped):
    world.write({"a": ""})
    agent = connect(world, *(Toy(world).command if wrapped else ()))
    sent = agent.request("resources/read", {"uri": (world.root / "a").as_uri()})
    answer(agent, world.root)
    assert not sent.reply().failed
    assert "outside allowed" in agent.call("read_file", path=world.outside / "a").refusal
