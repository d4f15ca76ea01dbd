"""Gemini CLI tells a server nothing of the person's Esc, so its chat records are read."""

import json

from proxy.agents.registry import agent_of_mcp_client


def test_an_esc_on_this_call_is_found_in_the_chosen_home(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    record = tmp_path / ".gemini/tmp/shop/chats/1.jsonl"
    record.parent.mkdir(parents=True)
    agent = agent_of_mcp_client("gemini-cli-mcp-client")
    was_stopped = agent.mcp_cancellation("write_file", {"path": "a"})

    def cancel(path):
        call = {"id": path, "name": "mcp_writegate_write_file", "args": {"path": path}}
        with record.open("a") as file:
            print(json.dumps({"toolCalls": [call | {"status": "cancelled"}]}), file=file)

    cancel("other")
    assert not was_stopped()
    cancel("a")
    assert was_stopped()
