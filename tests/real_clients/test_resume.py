"""A real agent that is resumed goes on with its task's own conversation, and has all of it."""

import re

import pytest

from proxy.sandbox.home.written import written_in_home
from proxy.workspace import task_workspace
from tests.real_clients.driving import RealClient
from tests.real_clients.programs import PROGRAMS, PROMPT
from tests.support.world import WRITEGATE

pytestmark = pytest.mark.usefixtures("bubblewrap")

CONTINUE = {
    "claude-code": ["--continue"],
    "codex": ["resume", "--last", PROMPT],
    "gemini-cli": ["--resume", "latest"],
    "opencode": ["--continue"],
    "copilot-cli": ["--continue"],
    "qwen-code": ["--continue"],
}


def run(name, *flags):
    """The client's own network has no way out, so the run may share it."""
    key = ["--env", "STANDIN_KEY"] if name == "codex" else []
    return [*WRITEGATE, "run", "--agent", name, "--open-network", *key, *flags, "--"]


def converse(world, name, command, prefix=()):
    with RealClient(world, name, prefix=prefix) as client:
        said = client.do("shell", command)
        client.finish()
    return said


def continued(world, name, prefix):
    return RealClient(world, name, prefix, [*PROGRAMS[name].lenient, *CONTINUE[name]])


@pytest.mark.parametrize("name", CONTINUE)
def test_it_continues_its_own_conversation(world, name):
    said = converse(world, name, "echo the-tasks-own > a; seq 40000", run(name))
    # An agent keeps a long output in a file, and tells its model where.
    saved = {*re.findall(rf"{world.outside}/[\w./-]*\w", said)}
    assert all((world.outside / path).exists() for path in saved)
    assert saved or name in ("codex", "copilot-cli")
    if name in ("claude-code", "codex"):  # One goes by files and one by an index. Both start fast.
        converse(world, name, "echo somebody-elses")

    with continued(world, name, run(name, "--resume", "1")) as client:
        known = str(client.request())
        assert "the-tasks-own" in known and "somebody-elses" not in known
        for path in saved if name != "gemini-cli" else ():  # Gemini CLI deletes them on any resume.
            assert "20000" in client.do("shell", f"grep -x 20000 {path}")
        client.finish()
    with task_workspace.opened(world.gate, 1) as (workspace, _):
        assert not written_in_home(workspace.home)


def test_codex_finds_a_runs_conversation_afterwards(world):
    converse(world, "codex", "echo an-older-one")
    converse(world, "codex", "echo the-runs-own", run("codex"))
    with continued(world, "codex", ()) as client:
        known = str(client.request())
        assert "the-runs-own" in known and "an-older-one" not in known
        client.finish()
