"""An agent for `writegate start` whose prompt is a shell script, and ways to wait for its task."""

from proxy.frontend import tasks
from tests.support.wire import until

SHELL_AGENT = """
[agent.shell]
start = ["sh", "-c", "{prompt}"]
resume = ["sh", "-c", "{prompt}", "resumed"]
"""


def start(world, script, *flags, agent="shell", **options):
    """Return the new task's id. The config needs SHELL_AGENT."""
    words = ["start", "--root", world.root, "--agent", agent, *flags, script]
    return int(world.cli(*words, **options).stdout)


def ended(world, task):
    """The task's status, once its run is over."""
    until(lambda: not tasks.status_of(world.gate, task).connected, f"the end of task {task}")
    return tasks.status_of(world.gate, task)


def printed(world, task, text):
    """The task's output, once it holds `text` as a line."""

    def look():
        now, output = tasks.status_of(world.gate, task), tasks.output(world.gate, task)
        is_there = text in output.splitlines()
        assert is_there or now.connected, (now.failure, output)
        return is_there and output

    return until(look, f"{text!r} in the output")
