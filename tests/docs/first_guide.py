"""Type the commands of docs/first-task.md, and compare what they print with what the page shows."""

import re
import shlex
import subprocess
from contextlib import ExitStack

from markdown_it import MarkdownIt

from tests.support.checkout import TOP
from tests.support.wire import DEADLINE, until

PAGE = TOP / "docs/first-task.md"
# Times, commit ids and the number of files in a `.git` differ from one reader to the next.
_VARIES = re.compile(r"\d{4}-\d\d-\d\d [\d:]+(?: \(.*?\))?|\b[0-9a-f]{10}\b|\d+ files(?=  )")


def blocks(page):
    """Yield the info string of each `console` block, and its commands with their output."""
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        if token.type == "fence" and token.info.startswith("console"):
            steps = re.split(r"^\$ ", token.content, flags=re.M)[1:]
            yield token.info, [step.split("\n", 1) for step in steps]


def matches(shown, printed):
    """Whether the page shows this output. A line that is only `…` stands for one line or more."""
    parts = _VARIES.sub("*", shown).split("…\n")
    return re.fullmatch(r"(?:.*\n)+".join(map(re.escape, parts)), _VARIES.sub("*", printed))


def follow(world, network, start_writegate):
    """Follow the page. `start_writegate` takes Writegate's arguments and the options of `Popen`.

    The command of a `console waits` block goes on until the end of the next block, which the reader
    types in a second terminal.
    """
    site = network.web("example.com", 80)
    (world.outside / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    waiting = None
    with _Reader(world, start_writegate) as reader:
        for info, steps in blocks(PAGE):
            if info == "console waits":
                [(command, shown)] = steps
                waiting = reader.start(command, shown)
                assert not site.requests
                continue
            for command, shown in steps:
                reader.run(command, shown)
            if waiting:
                assert waiting.wait(DEADLINE) == 0
                waiting = None
    assert len(site.requests) == 1
    assert (world.outside / "shop/notes/ideas.txt").exists()


class _Reader(ExitStack):
    """Runs commands in the world's home, and ends those that still run when it closes."""

    def __init__(self, world, start_writegate):
        super().__init__()
        self._world, self._start_writegate = world, start_writegate
        self._folder, self._count = world.outside, 0

    def run(self, command, shown):
        """Run a command to its end, and check all of its output."""
        if command.startswith("cd ~/"):
            self._folder = self._world.outside / command.removeprefix("cd ~/")
            return
        process, printed = self._spawn(command)
        assert process.wait(DEADLINE) == 0, f"$ {command}\n{printed()}"
        assert matches(shown, printed()), f"$ {command}\n{printed()}"

    def start(self, command, shown):
        """Start a command, check its first lines, and return its process."""
        process, printed = self._spawn(command)
        until(lambda: printed().count("\n") >= shown.count("\n") or process.poll() is not None)
        assert matches(shown, printed()), f"$ {command}\n{printed()}"
        return process

    def _spawn(self, command):
        self._count += 1
        log = self._world.base / f"output-{self._count}"
        with open(log, "ab") as output, open("/dev/null", "rb") as nothing:
            streams = {"stdin": nothing, "stdout": output, "stderr": output}
            options = {"env": self._world.env, "cwd": self._folder, **streams}
            if command.startswith("writegate "):
                process = self._start_writegate(shlex.split(command)[1:], **options)
            else:
                process = subprocess.Popen(["sh", "-c", command], **options)
        self.callback(process.wait, DEADLINE)
        self.callback(process.kill)
        return process, lambda: log.read_text("utf-8").replace(str(self._world.outside), "~")
