"""The command finds its own code, in a project whose modules have the same names."""

import json
import subprocess
import sys

import pytest

from proxy.system.own_command import own_command
from tests.support.checkout import TOP
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE

THEIRS = "raise SystemExit('the project was imported')\n"


def run(world, *command, path):
    where = {"env": world.env | {"PYTHONPATH": path}, "cwd": world.root, "timeout": DEADLINE}
    done = subprocess.run(command, capture_output=True, text=True, input="", **where)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("form", "path"), [("{}/__init__.py", "."), ("{}.py", ":"), ("{}.py", f"../root/:{TOP}")]
)
def test_the_projects_own_modules_are_not_taken_for_ours(world, form, path):
    world.write({form.format(name): THEIRS for name in ("proxy", "console", "click", "json")})
    assert json.loads(run(world, *WRITEGATE, "pending", "--json", path=path)) == []


def test_nor_where_there_is_no_script_to_start(world, monkeypatch):
    world.write({"proxy.py": THEIRS, "console/__init__.py": THEIRS})
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(world.outside))
    assert (command := own_command())[0] == sys.executable
    assert run(world, *command, "--version", path=f".:{TOP}").startswith("writegate ")


@pytest.mark.new_interpreter
def test_a_wrapped_server_still_gets_the_variable(world):
    server = "import os, sys; sys.exit(os.environ['PYTHONPATH'])"
    world.write({"proxy.py": THEIRS, "mcp.py": THEIRS})
    command = *WRITEGATE, "serve", world.root, "--", sys.executable, "-c", server
    agent = world.spawn(*command, env={"PYTHONPATH": str(world.root)})
    until(lambda: str(world.root) in agent.stderr.splitlines())
