"""Provide what the commands share: opening the queue, JSON output and logging."""

import gc
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from console.text.escape import visible_lines
from console.text.warnings import warn
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.queue.state import Gate

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


class ChangeId(click.ParamType[int]):
    """A click parameter type for a change's number, with or without a leading `#`."""

    name = "ID"
    unknown = "is not a change's number. See `writegate pending`."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        digits = str(value).removeprefix("#")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 30):
            self.fail(f"{value!r} {self.unknown}", param, ctx)
        return int(digits)


@contextmanager
def imports_without_gc() -> Iterator[None]:
    """Pause the garbage collector during imports, and exempt the imported objects afterwards.

    Large libraries import a fifth faster this way.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def silence_libraries() -> None:
    """Discard all later logs and warnings, for a command that shares its terminal with an agent.

    A log line would appear in the middle of the agent's screen, and an SDK's log may quote a key.
    """
    import logging

    logging.captureWarnings(True)
    logging.disable()


def print_logs_escaped() -> None:
    """Print later logs with control characters escaped, because a log may quote a file's name."""
    import logging

    class EscapingFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return f"writegate: {visible_lines(super().format(record))}"

    handler = logging.StreamHandler()
    handler.setFormatter(EscapingFormatter())
    logging.basicConfig(handlers=[handler])


def open_gate() -> "Gate":
    """Open the state folder, warn of config problems, and recover any run that crashed."""
    with imports_without_gc():
        from proxy.gate import startup
        from proxy.gate.enclosing_run import enclosing_run
        from proxy.run import recovery

    if enclosing_run():
        raise Refusal(
            "This is inside `writegate run`, where the queue is out of reach. What is written in "
            "the project waits for the person, who reviews it outside."
        )
    gate = startup.open_gate(warn)
    gate.config.current()
    if gate.config.problem:
        warn(f"No rule allows anything until the config is fixed. {gate.config.problem}")
    for warning in gate.config.warnings:
        warn(warning)
    recovery.recover(gate, warn)
    return gate


def working_folder() -> str:
    """Return the real path of the working folder, or "" if the folder has been deleted."""
    from proxy.system import case_folding

    try:
        return case_folding.real(os.getcwd())
    except FileNotFoundError:
        return ""


def git_project_at(folder: str) -> list[str]:
    """Return a list with the top of the git work tree that contains `folder`, or an empty list.

    A repository that contains the whole home folder, as one for dot files does, is not a project.
    """
    from proxy.disk.git.dirs import top_of
    from proxy.util.paths import home, within

    top = top_of(folder) if folder else None
    return [top] if top and not within(os.path.realpath(home()), top) else []


def is_at_terminal() -> bool:
    """Return True if all three standard streams are a terminal and this is the foreground job."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return False
    if sys.platform != "win32":
        with suppress(OSError):  # The system would stop a background job that prompts.
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def print_json_array(items: Iterable[object]) -> None:
    """Print a JSON array one item to a line, so that a long history is never all in memory."""
    separator = "["
    for item in items:
        sys.stdout.write(f"{separator}\n{json.dumps(item)}")
        separator = ","
    sys.stdout.write("[]\n" if separator == "[" else "\n]\n")
