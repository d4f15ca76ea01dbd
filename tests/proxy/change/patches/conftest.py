import os
import shutil
import subprocess

import pytest

from proxy.change.intents import Patch
from proxy.change.nodes import File, Folder
from proxy.change.records import Agent
from proxy.disk.files import read
from proxy.gate.session import Session
from proxy.plan.patched_files import as_transform

_COMMIT = (
    'commit() { git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm "$1"; }'
)


@pytest.fixture
def apply(world):
    """Propose a patch, and approve it."""
    session = Session(world.gate, Agent(name="tester", roots=(str(world.root),)), {})

    def apply(text, while_pending=lambda: None):
        if number := session.propose("test", Patch(text)).id:
            while_pending()
            world.approve(number)

    yield apply
    session.close()


@pytest.fixture
def outcome(world):
    """Return the new content of each file that a patch would change, and the patch's marks."""
    scope = world.gate.scope_of(Agent(name="tester", roots=(str(world.root),)))

    def outcome(text):
        transform, marks = as_transform(scope, Patch(text))
        changed = {}
        for each in transform.transitions:
            if each.source:
                changed[each.source] = None
            if each.source or (each.now != each.was and each.was != Folder()):
                changed[each.path] = read(each.now) if isinstance(each.now, File) else None
        return {os.path.relpath(path, world.root): data for path, data in changed.items()}, marks

    return outcome


@pytest.fixture
def shell(world, git):
    """Run a script with real git and diff, and return what it prints. It can `commit MESSAGE`."""
    if not shutil.which("diff"):
        pytest.skip("needs diff")

    def shell(script, folder=world.outside):
        command = ["sh", "-c", f"{_COMMIT}\n{script}"]
        done = subprocess.run(command, cwd=folder, env=world.env, capture_output=True)
        assert done.returncode in (0, 1) and not done.stderr, done.stderr
        return os.fsdecode(done.stdout)

    return shell
