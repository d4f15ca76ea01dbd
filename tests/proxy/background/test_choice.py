import pytest
from pydantic import ValidationError

from proxy import system
from proxy.background import choice
from proxy.change.access import Access
from proxy.change.tasks import Task
from proxy.config.schema import Config
from proxy.util.errors import Refusal

MINE = {"mine": {"start": ["my-agent", "{prompt}"], "resume": ["my-agent", "-m", "{prompt}"]}}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put empty programs of these names on a PATH that has no others."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))

    def install(*names):
        for name in names:
            (tmp_path / (name + ".exe" * system.WINDOWS)).touch(0o755)

    return install


def test_it_takes_the_named_agent_then_the_default_then_the_only_one(install):
    def chosen(name=None, **config):
        return choice.choose(Config(agent=MINE, **config), name, "/").name

    with pytest.raises(Refusal, match="No agent is installed"):
        chosen()
    install("codex")
    assert chosen() == "codex"
    with pytest.raises(Refusal, match="npm install -g @anthropic-ai/claude-code"):
        chosen(default_agent="claude")
    install("claude", "my-agent")
    with pytest.raises(choice.AgentNotChosen) as several:
        chosen()
    assert several.value.names == ["mine", "claude", "codex"]
    assert chosen(default_agent="mine") == "mine"
    assert chosen("Claude-Code", default_agent="mine") == "claude"


def test_a_table_adds_to_a_known_agent_or_takes_its_place(install):
    opus = {"start": ["claude", "--model", "opus", "-p", "--", "{prompt}"]}
    config = Config(agent={"codex": {"env": ["A_KEY"]}, "opus": opus, "half": {"env": ["B"]}})
    assert choice.named(config, "codex").access == Access(agent="codex", agent_table="codex")
    assert choice.named(config, "codex").starting("hi").input == "hi"
    assert choice.named(config, "opus").access == Access(agent="claude-code", agent_table="opus")
    with pytest.raises(Refusal, match="needs a `start`"):
        choice.named(config, "half")


def test_a_dash_cannot_make_an_option_of_a_prompt(install):
    agent, task = choice.named(Config(agent=MINE), "mine"), Task(agent="mine", started=0)
    assert agent.starting("a; b").command == ["my-agent", "a; b"]
    assert agent.starting("--help").command == ["my-agent", " --help"]
    assert agent.resuming(task, "--help").command == ["my-agent", "-m", "--help"]


def test_a_conversation_that_never_began_is_begun_with_both_prompts(install):
    agent = choice.named(Config(), "claude")
    call = agent.resuming(Task(agent="claude", started=0, prompt="Add VAT."), "Try again.")
    assert call.input == "Add VAT.\n\nTry again." and "--resume" not in call.command
    assert call.command[-2:] == ["--session-id", call.conversation]


@pytest.mark.parametrize(
    "start", [["a"], ["{prompt}"], ["a", "--message={prompt}"], ["", "{prompt}"], "a {prompt}"]
)
def test_a_table_needs_the_prompt_as_one_whole_argument(start):
    with pytest.raises(ValidationError):
        Config(agent={"mine": {"start": start}})
