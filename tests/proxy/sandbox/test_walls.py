"""What a command in the sandbox can reach. Every file and socket here is the test's own."""

import ctypes
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.support.sandboxes import inside, shell
from tests.support.world import WRITEGATE, Symlink, snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def elsewhere():
    """A folder outside the home that shows inside, as Writegate's own files always do."""
    with tempfile.TemporaryDirectory(dir=sys.prefix) as folder:
        yield Path(folder).resolve()


@contextmanager
def listening(address, family=socket.AF_UNIX):
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()
        yield server.getsockname()


def connect(address):
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    code = f"import _socket as s; print(s.socket(s.{family}).connect_ex({address!r}) == 0)"
    return shlex.join([sys.executable, "-IS", "-c", code])


def test_no_write_reaches_the_project_the_home_or_the_rest(world, each_bubblewrap, elsewhere):
    world.write({"a.txt": "real\n"})
    write_tree(world.outside, {".bashrc": "mine\n", ".notes/todo": "mine\n"})
    before = snapshot(world.root), snapshot(world.outside)
    stray = f"/tmp/stray-{os.getpid()}"
    with shell(world) as sh:
        assert sh("pwd; echo new > a.txt; cat a.txt") == f"{world.root}\nnew"
        assert sh("echo more >> ~/.bashrc; echo x > ~/new; cat ~/.bashrc ~/new") == "mine\nmore\nx"
        notes = sh("echo more >> ~/.notes/todo; cat ~/.notes/todo")
        assert notes == "mine\nmore" if each_bubblewrap else "Read-only" in notes
        assert "Read-only" in sh(f"touch {elsewhere}/x")
        assert sh(f"echo x > {stray}; cat {stray}") == "x"
        assert sh("grep CapEff /proc/self/status").split() == ["CapEff:", "0" * 16]
    assert (snapshot(world.root), snapshot(world.outside)) == before
    assert not os.listdir(elsewhere) and not os.path.exists(stray)


def test_the_state_folder_is_hidden_wherever_it_lies(world, each_bubblewrap, elsewhere):
    for state in (world.outside / ".writegate", world.outside / "a" / "b", elsewhere / "state"):
        write_tree(state, {"config.toml": "hold = 7\n"})
        script = f"ls -A {state}; echo 'hold = 0' > {state}/config.toml; exit 0"
        assert inside(world, script, env={"WRITEGATE_HOME": str(state)}).stdout == ""
        assert (state / "config.toml").read_text() == "hold = 7\n"


def test_a_project_in_the_home_and_a_home_behind_a_link(world, each_bubblewrap):
    write_tree(world.outside, {"code/shop/a.txt": "a\n", "code/other/b.txt": "b\n"})
    (world.base / "home").symlink_to("outside")
    script = "echo new > a.txt; cat ~/code/shop/a.txt; ls .."
    done = world.cli(
        *("run", "--", "sh", "-c", script),
        cwd=world.outside / "code/shop",
        env={"HOME": str(world.base / "home")},
    )
    assert done.stdout == "new\nshop\n"
    assert (world.outside / "code/shop/a.txt").read_text() == "a\n"


def test_write_opens_one_place(world, each_bubblewrap):
    write_tree(world.outside, {".cache/pip": None, ".cache/npm": None, ".cache/other": None})
    own = f'[project."{world.root}"]\nwrite = ["~/.cache/npm"]\n'
    world.configure(f'write = ["~/none"]\n{own}[project."~/x"]\nwrite = ["~/.cache/other"]\n')
    script = "cd ~/.cache; for name in pip npm other; do touch $name/x; done; exit 0"
    inside(world, script, "--write", world.outside / ".cache/pip")
    assert sorted(path.parent.name for path in world.outside.glob(".cache/*/x")) == ["npm", "pip"]


def test_write_never_opens_the_root_or_the_state(world):
    write_tree(world.base, {"root/src": None, "dot/config.toml": "", "link": Symlink("root/src")})
    write_tree(world.state, {"config.toml": Symlink(world.base / "dot/config.toml")})
    for place, cause in {
        "root/src": "overlaps the project",
        ".": "overlaps the project",
        "link": "overlaps the project",
        "state": "own state",
        "dot": "own state",
        "nowhere": "does not exist",
        "/proc/self": "needs one of its own",
    }.items():
        assert cause in inside(world, "echo ran", "--write", world.base / place, status=1).stderr


def test_sockets_outside_are_closed_unless_they_are_opened(world, each_bubblewrap, elsewhere):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        write_tree(short, {"home/sub": None})
        world.env["HOME"] = f"{short}/home"
        paths = [f"{short}/s", f"{short}/home/s", f"{short}/home/sub/s", f"{elsewhere}/s"]
        with (
            listening(paths[0]),
            listening(paths[1]),
            listening(paths[2]),
            listening(paths[3]),
            listening(f"{short}/agent") as opened,
        ):
            script = ";".join(map(connect, [*paths, opened]))
            answers = inside(world, script, "--write", opened).stdout.split()
    assert answers == ["False"] * 4 + ["True"]


def test_abstract_sockets_outside_are_closed(world):
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 6:
        pytest.skip("needs the Landlock of Linux 6.12")
    with listening(f"\0writegate-test-{os.getpid()}") as name:
        assert subprocess.check_output(connect(name), shell=True) == b"True\n"
        assert inside(world, connect(name)).stdout == "False\n"


def test_the_network_can_be_opened_or_cut(world, network):
    with network.listen() as listener:
        address = listener.getsockname()
        assert inside(world, connect(address), "--open-network").stdout == "True\n"
        assert inside(world, connect(address), "--no-network").stdout == "False\n"


def test_a_command_under_tmp_has_what_was_installed_beside_it(world):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as tool,
        tempfile.TemporaryDirectory(dir="/tmp") as links,
        tempfile.TemporaryDirectory(dir="/tmp") as other,
    ):
        script = f"#!/bin/sh\ncat {tool}/share/data; test -e {other} || echo private"
        write_tree(tool, {"bin/tool": script, "share/data": "found\n"})
        Path(tool, "bin/tool").chmod(0o755)
        write_tree(links, {"tool": Symlink(f"{tool}/bin/tool")})
        env = {"PATH": f"{links}:{world.env['PATH']}"}
        done = world.cli("run", "--", "tool", cwd=world.root, env=env)
    assert done.stdout == "found\nprivate\n"


def test_the_temporary_folders_that_variables_name_can_be_written(
    world, each_bubblewrap, elsewhere
):
    """And a command that was installed in one still works."""
    (runtime := world.base / "runtime").mkdir()
    for folder in (elsewhere, world.outside / "tmp", world.base / "tmp"):
        write_tree(folder, {"tool/run": "touch $TMPDIR/x $XDG_RUNTIME_DIR/x"})
        env = {"TMPDIR": str(folder), "XDG_RUNTIME_DIR": str(runtime)}
        world.cli("run", "--", "sh", folder / "tool/run", cwd=world.root, env=env)
        assert os.listdir(folder) == ["tool"] and not os.listdir(runtime)


def in_namespace(world, *options, script):
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    command = ["unshare", "--user", *options, "sh", "-ec", script, *WRITEGATE]
    done = subprocess.run(command, env=world.env, cwd=world.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_resolver_that_links_into_run_is_there_for_an_open_network_and_stays_current(world):
    """In a namespace of its own, whose /run and /etc are the test's."""
    script = """
        mount -t tmpfs none /run
        mkdir -p /run/resolve /run/other /run/etc/ssl
        cp -a /etc/ssl/certs /run/etc/ssl
        echo first > /run/resolve/stub.conf
        ln -s resolve/stub.conf /run/resolv.conf
        ln -s ../run/resolv.conf /run/etc/resolv.conf
        mount --bind /run/etc /etc
        mkfifo /run/turn
        look='cat /etc/resolv.conf; read _; cat /etc/resolv.conf; ls /run'
        "$0" run -- ls /run
        "$0" run --open-network -- sh -c "$look" < /run/turn | {
            exec 3> /run/turn
            read line; echo "$line"
            echo second > /run/resolve/new; mv /run/resolve/new /run/resolve/stub.conf
            echo >&3; cat
        }
    """
    seen = in_namespace(world, "--map-root-user", "--mount", script=script).split()
    assert seen == ["writegate", "first", "second", "resolv.conf", "resolve", "writegate"]


def test_a_home_with_a_mount_in_it(world):
    write_tree(world.outside, {".drive": None, ".profile": "mine\n"})
    script = """
        mount -t tmpfs none ~/.drive; echo far > ~/.drive/a
        "$0" run -- sh -c 'echo more >> ~/.profile; cat ~/.drive/a ~/.profile'
    """
    assert in_namespace(world, "--map-root-user", "--mount", script=script) == "far\nmine\nmore\n"
    assert (world.outside / ".profile").read_text() == "mine\n"


def test_an_ordinary_user(world, each_bubblewrap):
    as_user = partial(in_namespace, world, "--map-user=1234", "--map-group=1234")
    world.write({".gitignore": "build", "build/shut/a": ""})
    shut = "mkdir ~/shut; touch build/shut/b; chmod 0 ~/shut build/shut"
    assert as_user(script=f""" "$0" run -- sh -c 'id -u; echo a > a; {shut}' """) == "1234\n"
    assert [entry.paths for entry in world.queue()] == [(str(world.root / "a"),)]
    assert not os.path.exists(world.outside / "shut")
    assert not [*world.state.glob("runs/*/scratch/*")]
    world.configure("keep_days = 0")
    later = '"$0" reject --all >&2; "$0" run -- ls build/shut; "$0" prune >&2'
    assert as_user(script=later) == "a\n"
    assert not os.listdir(world.state / "runs") and not os.listdir(world.state / "idle")
