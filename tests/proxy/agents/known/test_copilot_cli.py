"""Copilot CLI's `str_replace_editor`, which reads or writes as its `command` says."""

import json

import pytest

from tests.support.running_command import Running


def start(world, **arguments):
    arguments["path"] = str(world.root / arguments["path"])
    call = {"toolName": "str_replace_editor", "toolArgs": arguments, "cwd": str(world.root)}
    hook = Running(world, "hook", "copilot-cli")
    hook.send(json.dumps(call).encode())
    return hook


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"command": "create", "path": "new", "file_text": "made\n"}, "+made\n"),
        ({"command": "str_replace", "path": "a", "old_str": "1", "new_str": "2"}, "-1\n+2\n"),
    ],
)
def test_a_write_is_held(world, arguments, shown):
    world.write({"a": "1\n"})
    hook = start(world, **arguments)
    (entry,) = world.waiting()
    assert shown in world.cli("show", entry.id).stdout
    world.approve(entry.id)
    assert json.loads(hook.finish())["permissionDecision"] == "allow"


def test_a_read_passes_and_an_insertion_is_denied(world):
    world.write({"a": "1\n"})
    assert json.loads(start(world, command="view", path="a").finish()) == {}
    said = start(world, command="insert", path="a", insert_line=1, new_str="2").finish()
    assert '"deny"' in said and "`str_replace`" in said
