import subprocess

import pytest


@pytest.fixture
def sh(world):
    """A shell in the root, which goes around the gate."""

    def run(script, cwd=None):
        names = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"), "t")
        done = subprocess.run(
            ["sh", "-ec", script], cwd=cwd or world.root, env=world.env | names, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    return run


@pytest.fixture
def save(world):
    return lambda *flags: world.cli("checkpoint", world.root, *flags).stdout.strip()
