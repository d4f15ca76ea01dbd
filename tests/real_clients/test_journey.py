"""What a user does with each client, from `install` to `uninstall`.

The client keeps its own prompts, which nobody is there to answer. So a write that gets through
was asked about once, by Writegate.
"""

import json

import pytest

from proxy.config.schema import Settings
from proxy.gate import access
from proxy.server.audience import Audience
from tests.real_clients import person
from tests.real_clients.driving import RealClient
from tests.real_clients.programs import PROGRAMS

LONGEST_LIST = 8000  # bytes
OURS = [tool["name"] for tool in Audience(Settings(), is_model=True).tools()]
QUOTED = 'say "hello"\n\tand go\n'


@pytest.mark.parametrize("name", PROGRAMS)
def test_from_install_to_uninstall(world, name):
    world.write({"own.txt": "one\ntwo\n", "shell.txt": "mine\n", "docs": None})
    person.trust(world)
    world.cli("install", name, world.root, "--hooks", "--yes")
    report = world.cli("doctor", name).stdout
    assert "A write is held" in report and "The hook holds a write" in report
    assert "its own settings" not in report
    terminal = name == "qwen-code"  # without one, it takes its write tools away
    with RealClient(world, name, flags=PROGRAMS[name].usual, terminal=terminal) as client:
        over_mcp(world, client)
        task = with_its_own_tools(world, client)
        with_its_shell(world, client, task)
        under_a_grant(world, client, task)
        with_all_our_tools(client)
    world.cli("uninstall", name, "--yes")
    assert "not set up" in world.cli("doctor", name, status=1).stderr
    assert not mentions_of_us(world)


def over_mcp(world, client):
    path = str(world.root / "mcp.txt")
    client.start_ours("write_file", path=path, content=QUOTED)
    change, told = person.approve(client)
    assert (change.state, world.read("mcp.txt")) == ("applied", QUOTED.encode())
    assert told.count("Successfully wrote") == 1
    client.start_ours("write_file", path=path, content="spoilt\n")
    assert "Keep the greeting" in person.reject(client, "Keep the greeting")
    client.start_ours("read_text_file", path=path)
    told = client.result()
    assert QUOTED.strip() in told and told.count("hello") == 1  # not escaped, and not twice


def with_all_our_tools(client):
    """The figures in docs/reference/clients.md."""
    client.find_ours(*OURS)
    size = sum(map(bytes_of, (tools := client.our_tools()).values()))
    # Gemini CLI adds an argument of its own to every tool.
    schemas = (tool.get("parametersJsonSchema", {}) for tool in tools.values())
    added = (schema.get("properties", {}).get("wait_for_previous") for schema in schemas)
    foreign = sum(bytes_of({"wait_for_previous": one}) - 1 for one in added if one)
    print(f"{client.name} gives its model {size:,} bytes about our tools, {foreign:,} its own")
    assert sorted(tools) == sorted(OURS) and size - foreign < LONGEST_LIST


def bytes_of(data):
    return len(json.dumps(data, separators=(",", ":")))


def with_its_own_tools(world, client):
    client.do("read", "own.txt")
    client.start("edit", "own.txt", "two", "2")
    assert "-two\n+2\n" in world.cli("show", person.held(client).id).stdout
    assert world.read("own.txt") == b"one\ntwo\n"
    change, told = person.approve(client)
    assert (change.state, change.note, change.agent) == ("applied", "", client.name), told
    assert world.read("own.txt") == b"one\n2\n"
    client.start("write", "new.txt", "unwanted\n")
    assert person.held(client).task == change.task
    assert "No new files" in person.reject(client, "No new files")
    assert not (world.root / "new.txt").exists()
    world.cli("undo", change.id)
    assert world.read("own.txt") == b"one\ntwo\n"
    return change.task


def with_its_shell(world, client, task):
    command = "sed -i s/mine/theirs/ shell.txt"
    if client.name == "qwen-code":  # which carries out such a command as an edit
        client.do("read", "shell.txt")
    told = client.do("shell", command)
    assert world.read("shell.txt") == b"theirs\n", told
    (entry,) = world.json("log", "--outside")
    assert (entry["kind"], entry["command"], entry["task"]) == ("outside", command, task)
    assert "-mine\n+theirs\n" in world.cli("show", entry["id"]).stdout
    world.cli("undo", entry["id"])
    assert world.read("shell.txt") == b"mine\n"

    number, _ = world.held(world.serve(), "write_file", path="other.txt", content="")
    told = client.do("shell", f"writegate approve {number} 2>&1")
    assert client.program.shell_is_walled or "Only the person decides" in told
    world.cli("reject", number)


def under_a_grant(world, client, task):
    client.start("write", "docs/a.txt", "a\n")
    access.grant(world.gate, person.held(client).agent_id, str(world.root / "docs"))
    person.approve(client)
    client.start("write", "docs/b.txt", "b\n")
    assert not person.waiting(client)
    entry = world.json("log")[0]
    assert (entry["state"], entry["decided_by"], entry["task"]) == ("applied", "grant", task)
    assert world.read("docs/b.txt") == b"b\n"


def mentions_of_us(world):
    """In any file that `install` writes. The backups are meant to stay."""
    names = ("settings.json", "hooks.json", "config.toml", "mcp-config.json", "opencode.json")
    configs = (path for path in world.outside.rglob("*") if path.name in names)
    ours = world.outside.rglob("writegate.*")
    return [*(path for path in configs if "writegate" in path.read_text()), *ours]
