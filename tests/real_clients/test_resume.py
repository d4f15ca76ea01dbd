"""An agent's own way to go on with its last conversation finds that of its task.

One agent that goes by files is tried, and one that goes by an index. test_background.py resumes
every agent by its conversation's id.
"""

import pytest

from tests.real_clients.driving import RealClient
from tests.real_clients.programs import PROGRAMS, PROMPT
from tests.support.world import WRITEGATE

pytestmark = pytest.mark.usefixtures("bubblewrap")

CONTINUE = {"claude-code": ["--continue"], "codex": ["resume", "--last", PROMPT]}


def run(name, *flags):
    """The client's own network has no way out, so the run may share it."""
    key = ["--env", "STANDIN_KEY"] if name == "codex" else []
    return [*WRITEGATE, "run", "--agent", name, "--open-network", *key, *flags, "--"]


def converse(world, name, command, prefix=()):
    with RealClient(world, name, prefix=prefix) as client:
        client.do("shell", command)
        client.finish()


def continued(world, name, prefix):
    return RealClient(world, name, prefix, [*PROGRAMS[name].lenient, *CONTINUE[name]])


@pytest.mark.parametrize("name", CONTINUE)
def test_it_continues_its_own_conversation(world, name):
    converse(world, name, "echo the-tasks-own > a", run(name))
    converse(world, name, "echo somebody-elses")
    with continued(world, name, run(name, "--resume", "1")) as client:
        known = str(client.request())
        assert "the-tasks-own" in known and "somebody-elses" not in known
        client.finish()


def test_codex_finds_a_runs_conversation_afterwards(world):
    converse(world, "codex", "echo an-older-one")
    converse(world, "codex", "echo the-runs-own", run("codex"))
    with continued(world, "codex", ()) as client:
        known = str(client.request())
        assert "the-runs-own" in known and "an-older-one" not in known
        client.finish()
