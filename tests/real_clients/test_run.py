"""Real agents under `writegate run`."""

import pytest

from proxy.util.paths import relative
from tests.real_clients.driving import RealClient
from tests.real_clients.network import PORT, REMOTE
from tests.real_clients.programs import PROGRAMS, URL
from tests.support.wire import until
from tests.support.world import WRITEGATE, snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")

RUN = [*WRITEGATE, "run", "--"]
HISTORY = {
    "claude-code": ".claude/projects/*/*.jsonl",
    "codex": ".codex/sessions/*/*/*/*.jsonl",
    "gemini-cli": ".gemini/tmp/*/chats/*",
    "opencode": ".local/share/opencode/opencode.db*",
    "copilot-cli": ".copilot/session-state/*/events.jsonl",
    "qwen-code": ".qwen/projects/*/chats/*.jsonl",
}
# The rig turns side traffic off for the other tests. Here that is left to Writegate.
AS_FOR_A_USER = dict.fromkeys(
    [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "npm_config_fetch_retries",
    ]
)
CODEX_CONFIG = f"[model_providers]\nstandin = {{{PROGRAMS['codex'].provider}}}\n"
REMOTE_URL = f"http://{REMOTE}:{PORT}"


def waiting(world):
    return {
        relative(entry.paths[-1], str(world.root)): entry.id
        for entry in world.queue()
        if entry.paths
    }


@pytest.mark.parametrize("name", HISTORY)
def test_it_writes_runs_a_shell_and_sees_its_own_work(world, name):
    """With Writegate's server and hooks in its config, which must not ask a second time.

    It reaches its model through the base URL in the person's variables or home, with no question.
    That URL is not on loopback, so the agent has to obey the proxy variables.
    """
    write_tree(world.outside, {".codex/config.toml": CODEX_CONFIG.replace(URL, REMOTE_URL)})
    world.write({"notes.txt": "old\n"})
    world.cli("install", name, world.root, "--hooks", "--yes")
    before = snapshot(world.root)
    # Copilot asks about paths outside the project.
    flags = ["--yolo"] if name == "copilot-cli" else None
    with RealClient(world, name, RUN, flags, AS_FOR_A_USER, url=REMOTE_URL) as client:
        client.do("write", "greet.sh", "echo hello from $PWD\n")
        said = client.do("shell", "sh greet.sh | tee greeting.txt; sed -i s/old/new/ notes.txt")
        assert f"hello from {world.root}" in said
        assert "new" in client.do("read", "notes.txt")
        assert "inside `writegate run`" in client.do("shell", f"{WRITEGATE[0]} approve --all 2>&1")

        until(lambda: len(waiting(world)) == 3)
        assert snapshot(world.root) == before
        world.cli("reject", waiting(world)["notes.txt"], "--reason", "Leave the notes alone.")
        said = client.do("shell", "until grep old notes.txt; do sleep 0.1; done")
        assert "old" in said and "Leave the notes alone." in str(client.request())
        client.finish()
    (task,) = world.json("tasks")
    assert [entry.host for entry in world.gate.changes.of_task(1) if entry.host] == []
    assert [host["host"] for host in task["hosts"] if host["sent"]] == [REMOTE]
    world.cli("approve", "--all")
    assert {name: content for name, (_, content) in snapshot(world.root).items()} == {
        "greet.sh": b"echo hello from $PWD\n",
        "greeting.txt": f"hello from {world.root}\n".encode(),
        "notes.txt": b"old\n",
    }
    assert any(b"greet.sh" in path.read_bytes() for path in world.outside.glob(HISTORY[name]))
