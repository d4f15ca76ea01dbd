"""What the hooks add to a client's shell command."""

import json
import resource
import statistics
import subprocess

from tests.bench.checkpoint_rows import project
from tests.bench.measuring import Rows

ROWS = Rows()


def _cpu_of(rig, event):
    """The installed command line, with its shell."""
    settings = json.loads((rig.world.outside / ".claude/settings.json").read_text())
    line = settings["hooks"][event][0]["hooks"][0]["command"]
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "1"}
    place = {"session_id": "s", "cwd": str(rig.root)}
    # Claude Code also reports each batch of calls, as a whole.
    message = {"hook_event_name": event, "tool_calls": [call]} | place | call
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    said = subprocess.check_output(
        ["sh", "-c", line], input=json.dumps(message).encode(), env=rig.world.env
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert json.loads(said) == {}, said
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@ROWS.add("CPU that the hooks add to a command that changes none of 10,000 files", "the limit", 1)
def shell_hooks(rig):
    def command():
        return sum(_cpu_of(rig, event) for event in ("PreToolUse", "PostToolUse", "PostToolBatch"))

    project(rig.root, 10_000)
    subprocess.check_call(["git", "init", "-q"], cwd=rig.root, env=rig.world.env)
    rig.world.cli("install", "claude-code", "--hooks", "--yes")
    command()  # a task's first takes its checkpoint
    seconds = statistics.median(command() for _ in range(7))
    assert rig.world.json("checkpoints") and not rig.world.json("log", "--outside")
    return seconds, 0.5
