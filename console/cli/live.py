"""Define `writegate watch` and `writegate roots`, which show disk activity and connected agents."""

import json
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from console.cli.common import (
    git_project_at,
    json_option,
    open_gate,
    print_json_array,
    working_folder,
)
from console.text.escape import visible
from console.text.warnings import warn

if TYPE_CHECKING:
    from proxy.history.activity import ActivityLine

_POLL_SECONDS = 0.1


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1)
@json_option
def watch(folders: tuple[str, ...], as_json: bool) -> None:
    """Print each change to the disk as it happens.

    Watches the roots of every connected agent, and each DIR. With no DIR, that is the git project
    that you are in. It says what went around the gate. Each burst of such changes becomes an entry,
    which `log --outside` lists and `undo` takes back.
    """
    from console.text import describe
    from proxy.disk.scope import real_folder
    from proxy.frontend import agents
    from proxy.gate import startup
    from proxy.history.activity import Activity
    from proxy.run import recovery

    given = set(map(real_folder, folders)) or set(git_project_at(working_folder()))
    gate = open_gate()
    watched = None
    with closing(Activity(gate)) as activity:
        with suppress(KeyboardInterrupt):
            while True:
                wanted = given | set(agents.connected_roots(gate))
                activity.watch(wanted)
                if wanted != watched:
                    watched = wanted
                    names = ", ".join(sorted(wanted)) or "nothing until an agent connects"
                    warn(f"Watching {names}.")
                startup.tidy(gate)
                recovery.recover(gate, warn)
                for line in activity.poll():
                    _print_activity(line, as_json)
                for entry in activity.take_entries():
                    warn(f"Kept as #{entry.id}, which `undo` takes back: {describe.subject(entry)}")
                time.sleep(_POLL_SECONDS)
        activity.finish()


def _print_activity(line: "ActivityLine", as_json: bool) -> None:
    from console.text import describe

    if as_json:
        record = vars(line) | {"time": describe.timestamp(line.time), "origin": line.origin}
        record |= {"decided_by": line.decided_by.name, "warnings": line.warnings}
        click.echo(json.dumps({key: value or None for key, value in record.items()}))
    elif line.problem:
        warn(line.problem)
    else:
        paths = " → ".join(map(visible, filter(None, (line.source, line.path))))
        warnings = "".join(f"  ! {warning}" for warning in line.warnings)
        click.echo(
            f"{describe.time_of_day(line.time)}  {line.what:<8}  {paths}  {line.route}{warnings}"
        )


@click.command()
@json_option
def roots(as_json: bool) -> None:
    """List the connected agents' roots, modes and grants."""
    from console.text import describe
    from proxy.frontend.agents import with_access

    agents = with_access(open_gate())
    if as_json:
        print_json_array(
            {
                "id": a.id,
                "task": a.task or None,
                "agent": a.name,
                "mode": a.mode,
                "roots": a.roots,
                "grants": a.grants,
            }
            | {"wraps": a.wraps or None, "unchecked": a.unchecked}
            for a in agents
        )
        return
    for agent in agents:
        mode = f"{agent.mode}, through {agent.wraps}" if agent.wraps else agent.mode
        for root in agent.roots or ["(no directory yet)"]:
            click.echo(visible(f"{root}  {agent.name}  {mode}"))
        for folder in agent.grants:
            click.echo(visible(f"{folder}  {agent.name}  granted: writes need no approval"))
        if agent.unchecked:
            click.echo(f"  ! {describe.unchecked(agent)}")
    if not agents:
        click.echo("No agent is connected.")
