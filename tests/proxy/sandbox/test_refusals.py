"""Where there is no sandbox, nothing runs, and the person is given the fix."""

import shutil
import subprocess

import pytest

from tests.support.world import WRITEGATE, snapshot

pytestmark = pytest.mark.usefixtures("bubblewrap")


def test_without_bubblewrap_it_refuses_and_doctor_says_what_to_install(world):
    nothing = {"PATH": str(world.outside)}
    for command in ("run", "try"):
        words = command, "--", "/bin/sh", "-c", "echo a > a"
        refusal = world.cli(*words, cwd=world.root, env=nothing, status=1).stderr
        assert "apt install bubblewrap" in refusal
    assert not snapshot(world.root) and not world.queue()
    assert "apt install bubblewrap" in world.cli("doctor", env=nothing, status=1).stdout


@pytest.mark.new_interpreter
def test_where_namespaces_are_forbidden_it_names_the_switch(world):
    """The limit is lowered only for a namespace of the test's own."""
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    script = (
        'echo 0 > /proc/sys/user/max_user_namespaces; "$0" run -- touch a; echo $?; "$0" doctor'
    )
    command = ["unshare", "--user", "--map-root-user", "sh", "-c", script, *WRITEGATE]
    done = subprocess.run(command, env=world.env, cwd=world.root, capture_output=True, text=True)
    assert done.stdout.startswith("1\n") and not snapshot(world.root)
    assert "sysctl user.max_user_namespaces=" in done.stdout
    assert "sysctl user.max_user_namespaces=" in done.stderr and "--no-sandbox" in done.stderr


def test_doctor_passes_with_no_client_unless_the_config_is_broken(world):
    assert "`run` needs none" in world.cli("doctor").stdout
    world.cli("doctor", "claude-code", status=1)
    world.configure("\nhold = soon\n")
    assert "line 2" in world.cli("doctor", status=1).stdout


def test_doctor_says_whether_there_are_overlays(world, each_bubblewrap):
    told = world.cli("doctor", status=None).stdout
    assert "makes a sandbox" in told
    assert ("no overlays" not in told) == each_bubblewrap
