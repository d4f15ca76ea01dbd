"""`python -m tests.bench [ROW]...` prints the table of docs/benchmarks.md."""

import os
import platform
import subprocess
import sys
import time
import traceback

import click
import psutil

from tests.bench import (
    checkpoint_rows,
    console_rows,
    hook_rows,
    landing_rows,
    network_rows,
    review_rows,
    run_rows,
    server_rows,
    store_rows,
)
from tests.bench.rig import Rig

_PARTS = (
    server_rows,
    console_rows,
    review_rows,
    store_rows,
    checkpoint_rows,
    hook_rows,
    landing_rows,
    run_rows,
    network_rows,
)
ROWS = {row.name: row for part in _PARTS for row in part.ROWS}
HEADINGS = ("Row", "Work", "Writegate", "Against", "Its figure", "Ratio", "At most", "Met")


def print_line(cells):
    click.echo(f"| {' | '.join(cells)} |")


def machine():
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, Node {node.removeprefix('v')}; "
        f"load average {psutil.getloadavg()[0]:.1f} at the start."
    )


@click.command(epilog=f"Rows: {', '.join(ROWS)}.")
@click.argument("names", metavar="[ROW]...", nargs=-1, type=click.Choice(list(ROWS)))
def main(names):
    """Measure Writegate against its targets. Exits 1 if a row could not be measured."""
    if sys.platform != "linux":
        raise click.ClickException("The benchmark reads /proc, so it needs Linux.")
    started, broken = time.monotonic(), False
    click.echo(f"{machine()}\n")
    print_line(HEADINGS)
    click.echo("|---" * len(HEADINGS) + "|")
    for row in map(ROWS.get, names or ROWS):
        try:
            with Rig() as rig:
                cells = row.cells(*row.measure(rig))
        except Exception:
            traceback.print_exc()
            cells, broken = row.unmeasured(), True
        print_line(cells)
    click.echo(f"\nIt took {time.monotonic() - started:.0f} s.")
    sys.exit(broken)


main()
