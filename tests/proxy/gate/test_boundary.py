"""The roots are the boundary, when a change is planned and again when it is applied."""

import pytest

from proxy.gate import access
from tests.support.world import Symlink, edit, snapshot, write_tree


@pytest.fixture
def outside(world):
    write_tree(world.base, {"outside/secret": "secret\n", "root-twin/secret": "secret\n"})
    before = snapshot(world.outside)
    yield world.outside
    assert snapshot(world.outside) == before


def changing_calls(path):
    yield "write_file", {"path": path, "content": "x"}
    yield "edit_file", {"path": path, "edits": edit("secret", "x"), "dryRun": True}
    yield "append_text_file", {"path": path, "content": "x"}
    yield "create_directory", {"path": path}
    yield "copy_path", {"from": path, "to": "copy"}
    yield "copy_path", {"from": "a.txt", "to": path, "overwrite": True}


def removing_calls(path):
    yield "delete_path", {"path": path, "recursive": True}
    yield "move_file", {"source": path, "destination": "moved"}
    yield "move_file", {"source": "a.txt", "destination": path}


def test_no_spelling_leads_out(world, agent, outside):
    links = {"file": outside / "secret", "folder": outside, "dangling": outside / "new"}
    world.write({name: Symlink(target) for name, target in links.items()} | {"a.txt": "a"})
    world.write({"chain": Symlink("dangling"), "up": Symlink("..")})
    through = ["../outside/secret", "../root-twin/secret", "~/secret", "folder/secret"]
    through += [f"file://{outside}/secret", "folder/../outside/new", "none/../../x", "up/x"]
    calls = [
        call for path in [*through, "file", "dangling", "chain"] for call in changing_calls(path)
    ]
    for tool, arguments in calls + [call for path in through for call in removing_calls(path)]:
        assert "Access denied" in agent.call(tool, **arguments).refusal, (tool, arguments)
    assert not world.queue()


def test_a_folder_that_became_a_link_is_noticed_at_approval(world, agent, outside):
    world.write({"dir/secret": "secret\n", "a.txt": "a"})
    calls = [
        world.held(agent, "write_file", path="dir/secret", content="x")[1],
        world.held(agent, "delete_path", path="dir/secret")[1],
        world.held(agent, "move_file", source="a.txt", destination="dir/a.txt")[1],
    ]
    (world.root / "dir").rename(world.root / "aside")
    world.write({"dir": Symlink(outside)})
    world.cli("approve", "--all", status=1)
    assert all("outside allowed directories" in call.reply().refusal for call in calls)


def test_delete_and_move_act_on_a_link_itself(world, agent, outside):
    world.write({"link": Symlink(outside), "dir/inner": Symlink(outside)})
    assert world.approved(agent, "move_file", source="link", destination="moved").ok
    assert (world.root / "moved").readlink() == outside
    assert world.approved(agent, "copy_path", **{"from": "dir", "to": "copy"}).ok
    assert (world.root / "copy/inner").readlink() == outside
    for path in ("moved/", "dir", "copy"):
        assert world.approved(agent, "delete_path", path=path, recursive=True).ok
    assert not snapshot(world.root)


def test_a_write_through_a_link_keeps_the_link(world, agent):
    world.write({"real.txt": "old", "link": Symlink("real.txt")})
    assert world.approved(agent, "write_file", path="link", content="new").ok
    assert (world.root / "link").is_symlink()
    assert world.read("real.txt") == b"new"


def test_a_root_stays(world):
    world.write({"a/b": None})
    agent = world.serve(roots=[world.root, world.root / "a/b"])
    for path in (".", "a", "a/b", "a/.."):
        assert "has to stay" in agent.call("delete_path", path=path, recursive=True).refusal
        assert "has to stay" in agent.call("move_file", source=path, destination="x").refusal


def test_the_state_folder_is_out_of_reach_inside_a_root(world):
    world.configure("# private-words\n")
    write_tree(world.base, {"a.txt": "a", "door": Symlink("state")})
    agent = world.serve(roots=[world.base])
    for path in ("state/config.toml", "door/config.toml", "state/new"):
        for tool, arguments in (*changing_calls(path), *removing_calls(path)):
            assert "Access denied" in agent.call(tool, **arguments).refusal
        assert "Access denied" in agent.call("read_text_file", path=path).refusal
    assert "Access denied" in agent.call("list_directory", path="state").refusal
    assert "Access denied" in agent.call("request_directory", path="state").refusal
    assert "config.toml" not in agent.call("directory_tree", path=".").ok
    assert "config.toml" not in agent.call("search_files", path=".", pattern="**/*").ok
    assert "config.toml" not in agent.call("search_text", path=".", pattern="private-words").ok
    assert world.state.stat().st_mode & 0o777 == 0o700


def test_a_requested_directory_is_held_like_a_write(world, agent, outside):
    number, sent = world.held(agent, "request_directory", path=str(outside), reason="to compare")
    assert agent.call("read_text_file", path=str(outside / "secret")).refusal
    assert "to compare" in world.cli("show", number).stderr
    world.cli("approve", number)
    assert sent.reply().ok
    assert agent.call("read_text_file", path=str(outside / "secret")).ok == "secret\n"
    assert world.serve().call("read_text_file", path=str(outside / "secret")).refusal


def test_a_revoked_root_is_closed_at_once_even_to_what_waits(world, agent):
    world.write({"a.txt": "a"})
    number, sent = world.held(agent, "write_file", path="a.txt", content="x")
    (connected,) = world.gate.agents.connected()
    access.revoke_root(world.gate, connected.id, str(world.root))
    assert "Access denied" in agent.call("read_text_file", path=str(world.root / "a.txt")).refusal
    world.cli("approve", number, status=1)
    assert sent.reply().refusal
    assert world.read("a.txt") == b"a"


def test_a_link_that_leads_to_the_state_folder_stays(world):
    """Else the next start would read the rules of a folder that the agent had put there."""
    world.write({"dotfiles/writegate": Symlink(world.state)})
    home = {"WRITEGATE_HOME": str(world.root / "dotfiles/writegate")}
    world.configure("hold = 0")
    agent = world.serve(env=home)
    for path in ("dotfiles/writegate", "dotfiles"):
        assert "Access denied" in agent.call("delete_path", path=path, recursive=True).refusal
        assert "Access denied" in agent.call("move_file", source=path, destination="x").refusal


def test_a_directory_that_was_granted_meanwhile_is_no_new_question(world, agent):
    _, first = world.held(agent, "request_directory", path=world.outside, reason="one")
    _, second = world.held(agent, "request_directory", path=world.outside, reason="two")
    world.cli("approve", "--all")
    assert first.reply().ok == second.reply().ok
    assert len(world.json("roots")[0]["roots"]) == 2


def test_a_requested_directory_is_checked_when_there_is_no_root_yet(world):
    agent = world.serve(roots=[])
    assert "NUL" in agent.call("request_directory", path="/a\0b").refusal
    assert "--max-path-length" in agent.call("request_directory", path="/a" * 5000).refusal
