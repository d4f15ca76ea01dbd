"""What a person is told around a run. All of it goes to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from console.text.warnings import warn
from proxy.run import summary
from proxy.run.finish import RunResult
from proxy.workspace.workspace import Progress

_PATIENCE = 0.7  # seconds


def report(ending: RunResult) -> None:
    for line in (*summary.notes(ending), summary.totals(ending)):
        warn(line)


@contextmanager
def progress_bar(work: str) -> Iterator[Progress]:
    """Shown on a terminal once the work has taken a while, and wiped afterwards."""
    state, done = [0, 0], threading.Event()

    def advance(so_far: int, total: int) -> None:
        state[:] = so_far, total

    def draw() -> None:
        if done.wait(_PATIENCE):
            return
        from rich import console, progress

        columns = "writegate: {task.description}", progress.BarColumn(), "{task.fields[files]}"
        with (
            suppress(OSError),
            progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
            ) as bar,
        ):
            while True:
                so_far, total = state
                files = f"{so_far:,} of {total:,}" if total else f"{so_far:,}" * bool(so_far)
                for old in bar.task_ids:  # a total cannot be made unknown again
                    bar.remove_task(old)
                bar.add_task(work, completed=so_far, total=total or None, files=files)
                if done.wait(0.1):
                    return

    with ExitStack() as cleanup:
        if sys.stderr and sys.stderr.isatty():
            (thread := threading.Thread(target=draw, daemon=True)).start()
            cleanup.callback(thread.join)
            cleanup.callback(done.set)
        yield advance
