"""Show the progress of a command's slow step on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

_SECONDS_BEFORE_BAR = 0.7


@contextmanager
def progress_bar(work: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that reports progress.

    The bar appears only on a terminal, once the work has taken a while, and is erased afterwards.
    """
    state, done = [0, 0], threading.Event()

    def advance(so_far: int, total: int) -> None:
        state[:] = so_far, total

    def draw() -> None:
        if done.wait(_SECONDS_BEFORE_BAR):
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
                files = f"{so_far:,}" if so_far or total else ""
                if total:
                    files += f" of {total:,}"
                # Replace the task, because rich cannot reset a task's total to unknown.
                for old in bar.task_ids:
                    bar.remove_task(old)
                bar.add_task(work, completed=so_far, total=total or None, files=files)
                if done.wait(0.1):
                    return

    with ExitStack() as cleanup:
        if sys.stderr and sys.stderr.isatty():
            thread = threading.Thread(target=draw, daemon=True)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(done.set)
        yield advance
