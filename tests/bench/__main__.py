"""`python -m tests.bench [PART | ROW]...` prints the table of docs/reference/benchmarks.md."""

import os
import platform
import subprocess
import sys
import time
import traceback
from collections import Counter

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
    scratch,
    server_rows,
    store_rows,
    task_rows,
)
from tests.bench.rig import Rig

# The rows of a part share their large trees. `queue-size` deletes its tree, so it comes last.
PARTS = {
    "server": [*server_rows.ROWS, *hook_rows.ROWS],
    "console": [*console_rows.ROWS, *review_rows.ROWS, *task_rows.ROWS],
    "checkpoints": [*checkpoint_rows.ROWS, *store_rows.ROWS],
    "runs": [*run_rows.ROWS, *landing_rows.ROWS, *network_rows.ROWS],
    "large-runs": run_rows.LARGE_ROWS,
}
ROWS = {row.name: row for rows in PARTS.values() for row in rows}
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


def measure(row):
    """Print the row's line of the table. Return False if it could not be measured."""
    os.sync()  # No row pays for writing out what the one before has left.
    try:
        with Rig() as rig:
            print_line(row.cells(*row.measure(rig)))
    except Exception:
        traceback.print_exc()
        print_line(row.unmeasured())
        return False
    return True


@click.command(epilog=f"Parts: {', '.join(PARTS)}.\n\nRows: {', '.join(ROWS)}.")
@click.argument("names", metavar="[PART | ROW]...", nargs=-1, type=click.Choice([*PARTS, *ROWS]))
@click.option("--keep", is_flag=True, help="Leave the scratch folder, which is slow to remove.")
def main(names, keep):
    """Measure Writegate against its targets. Exits 1 if a row could not be measured."""
    if sys.platform != "linux":
        raise click.ClickException("The benchmark reads /proc, so it needs Linux.")
    click.echo(f"{machine()}\n")
    print_line(HEADINGS)
    click.echo("|---" * len(HEADINGS) + "|")
    rows = [row for name in names or PARTS for row in PARTS.get(name) or [ROWS[name]]]
    seconds, is_broken = Counter(), False
    try:
        for row in rows:
            started = time.monotonic()
            is_broken |= not measure(row)
            seconds[row.name] += time.monotonic() - started
        slowest = ", ".join(f"{name} {took:.0f} s" for name, took in seconds.most_common(3))
        click.echo(f"\nIt took {seconds.total():.0f} s. The slowest: {slowest}.")
    finally:
        click.echo(f"{'Leaving' if keep else 'Removing'} {scratch.folder()}.", err=True)
        if not keep:
            scratch.remove()
    sys.exit(is_broken)


main()
