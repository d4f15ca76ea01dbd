"""The command as a process: its streams, its status, its signals and its terminal."""

import os
import re
import shlex
import signal
import subprocess
import sys
import termios
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.sandboxes import inside, shell
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE

pytestmark = pytest.mark.usefixtures("bubblewrap")


def test_streams_status_and_environment_pass_through(world):
    done = inside(world, "cat; echo $ODD >&2; exit 7", input="in", status=7, env={"ODD": "é=1"})
    assert done.stdout == "in" and done.stderr.splitlines()[1] == "é=1"
    inside(world, "kill -SEGV $$", status=128 + signal.SIGSEGV)
    masks = "exec grep -E 'Sig(Blk|Ign)' /proc/self/status"
    assert inside(world, masks).stdout == subprocess.getoutput(masks) + "\n"
    assert inside(world, "ls /proc/$$/fd; :").stdout.split() == ["0", "1", "2"]


def test_what_cannot_be_started_is_named(world):
    world.write({"plain.sh": "echo ran $1\n", "data": ""})
    (world.root / "plain.sh").chmod(0o755)
    assert world.cli("run", "--", "./plain.sh", "it", cwd=world.root).stdout == "ran it\n"
    for name, status in (("no-such-program", 127), ("./data", 126)):
        assert name in world.cli("run", "--", name, cwd=world.root, status=status).stderr


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_outlives_it(world, ending):
    with shell(world) as sh:
        sh("(trap '' HUP TERM; exec setsid sleep 600 <&- >&- 2>&- &)")
        run = psutil.Process(sh.process.pid)
        until(lambda: "sleep" in [child.name() for child in run.children(recursive=True)])
        started = run.children(recursive=True)
        if ending == "kill":
            run.kill()
            until(lambda: not any(map(is_alive, started)))
    assert not any(map(is_alive, started))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_signal_to_writegate_alone_goes_to_the_command(world):
    with shell(world) as sh:
        for name in ("TERM", "INT", "HUP"):
            sh(f"trap 'got={name}' {name}")
            os.kill(sh.process.pid, getattr(signal, f"SIG{name}"))
            assert sh(f'until [ "$got" = {name} ]; do sleep 0.01; done; echo $got') == name


class Bash:
    """A person's own shell, with job control, on a real pseudo-terminal."""

    def __init__(self, world):
        self.ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (30, 200))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"],
            env=world.env | {"PS1": "outer> ", "TERM": "dumb", "HISTFILE": ""},
            cwd=world.root,
            **streams,
        )
        os.close(theirs)
        self.text, self._seen = "", 0
        threading.Thread(target=self._read, daemon=True).start()
        self.shows("outer> ")

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def run(self, *command):
        self.type(shlex.join([*WRITEGATE, "run", "--", *command]) + "\n")

    def shows(self, pattern):
        """After what it last showed."""
        found = until(lambda: re.compile(pattern).search(self.text, self._seen), pattern)
        self._seen = found.end()

    def _read(self):
        with suppress(OSError):
            while data := os.read(self.ours, 65536):
                self.text += data.decode(errors="replace")


@pytest.fixture
def bash(world):
    yield (bash := Bash(world))
    print(bash.text)
    bash.process.send_signal(signal.SIGHUP)
    bash.process.wait(DEADLINE)
    os.close(bash.ours)


PROGRAM = """
import fcntl, os, signal, sys, termios
def tell(number, _):
    os.write(1, f"{signal.Signals(number).name} {os.get_terminal_size().columns}\\n".encode())
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH):
    signal.signal(number, tell)
print("ready", flush=True)
for line in open("/dev/tty"):
    if line == "suspend\\n":
        os.kill(os.getpid(), signal.SIGSTOP)
    elif line == "push\\n":
        try:
            fcntl.ioctl(0, termios.TIOCSTI, b"#")
        except OSError as error:
            print(error.strerror)
    print("got", line, end="", flush=True)
sys.exit(5)
"""


def test_a_full_screen_program_has_its_terminal(world, bash):
    world.write({"program.py": PROGRAM})
    bash.run(sys.executable, "-IS", "program.py")
    bash.shows("ready")
    termios.tcsetwinsize(bash.ours, (30, 123))
    bash.shows("SIGWINCH 123")
    for keys, name in (("\x03", "SIGINT"), ("\x1c", "SIGQUIT")):
        bash.type(keys)
        bash.shows(name)
    for keys in ("\x1a", "suspend\n", "\x1a"):
        bash.type(keys)
        bash.shows(r"(?s)Stopped.*outer> ")
        world.cli("approve", "--all", status=None)  # a stopped run holds no lock
        bash.type("fg\n")
        bash.shows("program.py")
        bash.type("again\n")
        bash.shows("got again")
    bash.type("push\n")
    bash.shows("Operation not permitted")
    bash.type("\x04")
    bash.shows("outer> ")
    bash.type("echo status $?\n")
    bash.shows("status 5")
    assert (bash.text.count("SIGINT"), bash.text.count("SIGQUIT")) == (1, 1)


def test_a_run_is_never_suspended_in_the_middle_of_its_checkpoint(world, bash):
    # Its checkpoint has to wait for this, and so lasts as a large project's would.
    with world.gate.checkpoints.archive(str(world.root)).lock.held():
        bash.type("TERM=xterm ")  # a dumb one gets no progress bar
        bash.run("sh", "-c", "echo at $((1 + 1)); exec cat")
        bash.shows("Copying the project")
        bash.type("\x1a")
        bash.shows(r"(?s)\^Z.*Copying the project")
        assert "Stopped" not in bash.text
    bash.shows(r"(?s)Stopped.*outer> ")
    assert [found["occasion"] for found in world.json("checkpoints")] == ["task"]
    bash.type("fg\n")
    bash.shows("at 2")
    bash.type("\x04")
    bash.shows("outer> ")


def test_ctrl_c_ends_a_plain_command(bash):
    bash.run("sh", "-c", "echo at $((1 + 1)); exec sleep 600")
    bash.shows("at 2")
    bash.type("\x03")
    bash.shows("outer> ")
    bash.type("echo status $?\n")
    bash.shows("status 130")


def test_a_shell_inside_has_jobs_and_the_review_is_offered_after_it(bash):
    bash.run("env", "PS1=inner$((1))> ", "bash", "--norc", "--noediting", "-i")
    bash.shows("inner1> ")
    bash.type("echo a > a.txt; sh -c 'echo at $((1 + 1)); exec sleep 600'\n")
    bash.shows("at 2")
    bash.type("\x1a")
    bash.shows(r"(?s)Stopped.*inner1> ")
    bash.type("kill -9 %1; disown; exit 0\n")
    bash.shows("Review it now")
    bash.type("n\n")
    bash.shows("outer> ")


def test_a_process_substitution_can_be_read(bash):
    bash.type(f"{WRITEGATE[0]} run -- cat <(echo at $((1 + 1)))\n")
    bash.shows("(?s)at 2.*outer> ")
