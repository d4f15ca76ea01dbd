"""Which agent a command line starts."""

import pytest

from proxy.agents.commands import agent_named, agent_of_command
from proxy.util.errors import Refusal


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("claude -p hello", "claude-code"),
        ("/usr/local/bin/codex exec", "codex"),
        ("env A=1 gemini", "gemini-cli"),
        ("npx -y @anthropic-ai/claude-code@latest", "claude-code"),
        ("npx --package @github/copilot copilot", "copilot-cli"),
        ("npm exec -- @qwen-code/qwen-code", "qwen-code"),
        ("pnpm dlx opencode-ai@1.2", "opencode"),
        ("npx @openai/codex@npm:other", None),
        ("npx --package other claude", None),
        ("npx prettier claude", None),
        ("sh -c claude", None),
        ("npx", None),
        ("env", None),
    ],
)
def test_an_agent_is_known_by_its_command(command, name):
    agent = agent_of_command(command.split())
    assert (agent and agent.name) == name


def test_an_agent_is_named_as_itself_or_as_its_program():
    assert agent_named("Claude") is agent_named("claude-code")
    with pytest.raises(Refusal, match="Those are claude-code, codex"):
        agent_named("clod")
