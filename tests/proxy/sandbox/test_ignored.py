"""Ignored folders that are too large to copy."""

import subprocess

import pytest

from tests.support.sandboxes import inside
from tests.support.world import snapshot


@pytest.fixture
def installed(world, git):
    """One sparse file makes it too large for any copy."""
    world.write({".gitignore": "node_modules/\n", "app.js": "", "node_modules/a/index.js": "a\n"})
    with open(world.root / "node_modules/large", "wb") as file:
        file.truncate(300_000_000)
    subprocess.run([git, "init", "-q"], cwd=world.root, check=True)
    yield
    assert sorted(snapshot(world.root / "node_modules/a")) == ["index.js"]
    assert world.read("node_modules/a/index.js") == b"a\n"
    assert (world.root / "node_modules/large").exists()


def test_one_that_is_only_read_is_not_named(world, installed, each_bubblewrap):
    done = inside(world, "cat node_modules/a/index.js")
    assert done.stdout == "a\n" and "node_modules" not in done.stderr


def test_a_write_in_one_is_seen_inside_and_named(world, installed, overlays):
    done = inside(world, "echo b >> node_modules/a/index.js; cat node_modules/a/index.js")
    assert done.stdout == "a\nb\n" and "node_modules/" in done.stderr
    assert not world.queue()


def test_without_overlays_it_is_read_only(world, installed, no_overlays):
    assert "Read-only" in inside(world, "rm -r node_modules", status=1).stderr
    assert not world.queue()


def test_what_a_rule_denies_in_one_cannot_be_read(world, installed, each_bubblewrap):
    world.write({"node_modules/b/.env": "secret", "node_modules/keys/id": "secret"})
    world.configure('[[rule]]\naction = "deny"\npaths = ["**/.env", "**/keys"]\n')
    done = inside(world, "cd node_modules; cat b/.env keys/id a/index.js", status=1)
    assert done.stdout == "a\n"
