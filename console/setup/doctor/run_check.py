"""Check what `writegate run` needs besides a sandbox, for someone who has set up no client."""

import shutil
from collections.abc import Iterator

from console.setup.findings import Finding, failure, ok, warning
from proxy.agents.registry import AGENTS
from proxy.config.file import ConfigFile
from proxy.util.paths import state_folder


def run_findings() -> Iterator[Finding]:
    config = ConfigFile(state_folder())
    config.current()
    if config.problem:
        yield failure(config.problem, "Correct the file. Until then, no rule allows anything.")
    for text in config.warnings:
        yield warning(text, "Correct the line.")
    programs = filter(None, (agent.client().program for agent in AGENTS.values()))
    if found := list(filter(shutil.which, programs)):
        yield ok(f"It can run {', '.join(found)}, or any other command.")
    else:
        yield ok("It can run any command. None of the agents that it knows is on your PATH.")
