"""What each agent's spec makes of that agent's own arguments and settings."""

import pytest

from proxy.agents.registry import AGENTS

DENIED, EXCLUDED = {"permissions": {"deny": ["a"]}}, {"tools": {"exclude": ["b"]}}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("claude-code", {"run_in_background": True}),
        ("gemini-cli", {"is_background": True}),
        ("qwen-code", {"is_background": True}),
        ("copilot-cli", {"detach": True}),
        ("copilot-cli", {"mode": "async"}),
    ],
)
def test_a_command_is_in_the_background_only_if_its_call_says_so(name, arguments):
    agent, plain = AGENTS[name], {"command": "make"}
    assert agent.runs_in_background(agent.call(agent.shell_tools[0], plain | arguments, "/"))
    assert not agent.runs_in_background(agent.call(agent.shell_tools[0], plain, "/"))


@pytest.mark.parametrize(
    ("name", "disabled"), [("claude-code", ["a"]), ("gemini-cli", ["b"]), ("qwen-code", ["a", "b"])]
)
def test_only_the_settings_that_an_agent_reads_turn_its_tools_off(name, disabled):
    assert AGENTS[name].disabled_tools(DENIED | EXCLUDED) == disabled
    assert AGENTS[name].disabled_tools({"permissions": [], "tools": {"exclude": "b"}}) == []


def test_only_codex_has_a_read_only_mode():
    config = {"sandbox_mode": "read-only"}
    assert [name for name, agent in AGENTS.items() if agent.is_read_only(config)] == ["codex"]
