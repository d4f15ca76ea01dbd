"""A model gets each thing once. tests/real_clients shows what really reaches it."""

import json

import pytest


@pytest.mark.parametrize("name", ["claude-code", "qwen-cli-mcp-client-files"])
def test_an_agents_model_gets_plain_text_and_a_program_gets_structured_content(world, name):
    world.write({"a.txt": 'say "hi"\n'})
    model, program = world.serve(name=name), world.serve(name="a-script")
    for arguments in ({}, {}, {"head": 5}):  # the second read takes the shortcut
        plain = model.call("read_text_file", path="a.txt", **arguments)
        structured = program.call("read_text_file", path="a.txt", **arguments)
        assert 'say "hi"' in plain.ok and "structuredContent" not in plain.result
        assert structured.result["structuredContent"] == {"content": plain.ok}
    # A client may refuse a reply that lacks what the schema promises.
    assert not any("outputSchema" in tool for tool in model.tools().values())
    assert all("outputSchema" in tool for tool in program.tools().values())


@pytest.mark.parametrize("dialect", ["standard", "atlas", "file-manager"])
def test_a_models_list_is_shorter_and_loses_only_a_second_name(world, dialect):
    brief = world.serve("--dialect", dialect, name="opencode").tools()
    full = world.serve("--dialect", dialect).tools()
    assert full.keys() - brief.keys() == ({"read_file"} if dialect == "standard" else set())
    assert len(json.dumps(brief)) < len(json.dumps(full))
    for name, tool in brief.items():
        ours, whole = tool["inputSchema"], full[name]["inputSchema"]
        assert ours["properties"].keys() == whole["properties"].keys()
        assert ours.get("required") == whole.get("required")


def test_a_model_can_still_call_the_second_name(world):
    world.write({"a.txt": "a"})
    assert world.serve(name="opencode").call("read_file", path="a.txt").ok == "a"
