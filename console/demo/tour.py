"""Set up the sample project in the demo's own home folder, and start the agent on it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from console.demo import shop
from console.demo.app import DemoApp
from console.demo.steps import Machine
from proxy.disk.git.command import git
from proxy.frontend import tasks
from proxy.queue.state import Gate
from proxy.sandbox.linux.bubblewrap import Bubblewrap, NoSandbox
from proxy.system.own_command import own_command
from proxy.util.errors import Refusal

# With no answer for this long the agent goes on, so even a killed demo leaves no process for good.
_HOLD_SECONDS = 3600


@contextmanager
def tour() -> Iterator[DemoApp]:
    """Yield the demo's console, with the agent's task already in its list."""
    gate, project = Gate(), Path.home() / shop.FOLDER
    project.mkdir()
    for name, text in shop.FILES.items():
        (project / name).write_bytes(text.encode())
    machine = Machine(has_sandbox=_has_sandbox(gate), has_git=_make_repository(str(project)))
    if machine.has_sandbox:
        Path(gate.config.path).write_text(_config(), "utf-8")
        task = tasks.start(gate, shop.PROMPT, shop.AGENT, str(project))
        yield DemoApp(gate, str(project), task, machine)
    else:
        from console.demo.connected_agent import connected  # This loads `mcp`, which is slow.

        with connected(gate, str(project)) as task:
            yield DemoApp(gate, str(project), task, machine)


def closing_words(machine: Machine) -> str:
    """Return what is left on the terminal after the demo."""
    if machine.has_sandbox:
        commands = ['writegate start "Add VAT to invoices"', "writegate"]
    else:
        commands = ["writegate install claude-code .", "writegate"]
    lines = ["Next, in a project of your own:", *(f"  {command}" for command in commands)]
    if machine.left_out:
        lines.append(f"{machine.left_out} `writegate doctor` says more.")
    return "\n".join(lines)


def _has_sandbox(gate: Gate) -> bool:
    try:
        Bubblewrap.find(gate.home)
    except NoSandbox:
        return False
    return True


def _make_repository(project: str) -> bool:
    """Commit the project's files, and return False if git is missing or does not work."""
    try:
        git(project, "init", "--initial-branch=main")
        git(project, "config", "user.name", "Writegate demo")
        git(project, "config", "user.email", "demo@example.com")
        git(project, "add", ".")
        git(project, "commit", "--message", "Open the shop")
    except Refusal:
        return False
    return True


def _config() -> str:
    words = [*own_command(), "demo", "--part", "agent", "--prompt", "{prompt}"]
    command = json.dumps(words, ensure_ascii=False)
    lines = [f"hold = {_HOLD_SECONDS}", f'default_agent = "{shop.AGENT}"', 'notify = "off"']
    # A version manager's python3 on the PATH may not work with the demo's home folder.
    if python := shutil.which("python3", path=os.defpath):
        lines.append(f'check = "{python} -m unittest"')
    lines += [f"[agent.{shop.AGENT}]", f"start = {command}", f"resume = {command}"]
    return "\n".join(lines) + "\n"
