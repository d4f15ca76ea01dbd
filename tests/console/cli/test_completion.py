"""The printed script, in a real bash."""

import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash 4.4 or later")

# `compopt` works only at a real prompt, so this one prints what the shell would be told to list.
_TAB = """eval "$(writegate completion bash)"
compopt() { echo -n "<$2>"; }
tab() {
    COMP_WORDS=(writegate "$@"); COMP_CWORD=$#; COMPREPLY=()
    _writegate_completion writegate; echo "${COMPREPLY[*]}"
}
"""
_COMPLETED = {
    "ap": "approve",
    "land --sq": "--squash",
    "start --agent c": "claude-code codex copilot-cli custom",
    "run -- cl": "claude",
    "run -- claude c": "<default>",
    "run --root s": "<dirnames>",
    "install gem": "gemini-cli",
    "./s": "<dirnames>",
}


def test_bash_completes_commands_flags_agents_and_paths(world):
    world.configure('[agent.custom]\nstart = ["custom", "{prompt}"]\n')
    path = os.pathsep.join([os.path.dirname(sys.executable), os.defpath])
    script = _TAB + "\n".join(f"tab {typed}" for typed in _COMPLETED)
    command = [shutil.which("bash"), "--norc", "-c", script]
    done = subprocess.run(command, env=world.env | {"PATH": path}, capture_output=True, text=True)
    found = [" ".join(sorted(line.split())) for line in done.stdout.splitlines()]
    assert (found, done.stderr) == (list(_COMPLETED.values()), "")
