"""Ignored folders that are too large to copy."""

import subprocess
import sys

import pytest

from tests.support.sandboxes import inside
from tests.support.world import snapshot

SMALL_LIMIT = "max_copy_size = 1000\n"


@pytest.fixture
def installed(world, git):
    """The config makes it too large to copy."""
    world.write({".gitignore": "node_modules/\n", "app.js": "", "node_modules/a/index.js": "a\n"})
    world.write({"node_modules/large": "x" * 2000})
    world.configure(SMALL_LIMIT)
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


def test_its_layer_lasts_with_the_task_and_a_try_leaves_it_alone(world, installed, overlays):
    inside(world, "echo b >> node_modules/a/index.js; rm node_modules/large; echo x > new")
    look = "cat node_modules/a/index.js; ls node_modules"
    tried = world.cli("try", "--task", 1, "--", "sh", "-c", f"{look}; rm -r node_modules/a")
    assert tried.stdout == inside(world, look, "--resume", 1).stdout == "a\nb\na\n"


def test_an_ordinary_one_is_an_ordinary_folder(world, installed, each_bubblewrap):
    world.configure('[[rule]]\naction = "deny"\npaths = ["**/*.key"]\n')
    world.write({f"node_modules/keys/{number}.key": "" for number in range(3000)})
    rename = f'{sys.executable} -c \'import os; os.rename("node_modules/a", "node_modules/b")\''
    script = f"set -e; ls node_modules/keys; {rename}; git clean -qfdX; ls"
    assert inside(world, script).stdout == "app.js\n"


def test_without_overlays_it_is_read_only(world, installed, no_overlays):
    assert "Read-only" in inside(world, "rm -r node_modules", status=1).stderr
    assert not world.queue()


def test_what_a_rule_denies_in_one_cannot_be_read(world, installed, each_bubblewrap):
    world.write({"node_modules/b/.env": "secret", "node_modules/keys/id": "secret"})
    world.configure(SMALL_LIMIT + '[[rule]]\naction = "deny"\npaths = ["**/.env", "**/keys"]\n')
    done = inside(world, "cd node_modules; cat b/.env keys/id a/index.js", status=1)
    assert done.stdout == "a\n"
