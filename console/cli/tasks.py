"""Define `writegate tasks`, which lists the agents' tasks and their status."""

from typing import TYPE_CHECKING, Any, get_args

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.text.escape import visible

if TYPE_CHECKING:
    from proxy.queue.state import Gate
    from proxy.queue.task_status import TaskStatus


@click.command()
@json_option
def tasks(as_json: bool) -> None:
    """List the agents' tasks, newest first.

    A task is one connection, one conversation of a hooked client, or one run. Give its number to
    --task.
    """
    from console.cli import printing
    from proxy.frontend import hosts
    from proxy.queue import task_status

    gate = open_gate()
    statuses = task_status.task_statuses(gate)[::-1]
    if as_json:
        ports = hosts.ports_by_task(gate)
        print_json_array(_as_json(gate, one, ports.get(one.task.id, {})) for one in statuses)
    else:
        click.echo("\n".join(printing.aligned([*map(_cells, statuses)])) or "No tasks.")


def _as_json(gate: "Gate", status: "TaskStatus", ports: dict[str, int]) -> dict[str, Any]:
    from console.text import describe
    from proxy.change.records import State
    from proxy.frontend import hosts

    task = status.task
    return {
        "id": task.id,
        "agent": task.agent,
        "roots": task.roots,
        "way": task.way,
        "branch": task.branch or None,
        "started": describe.timestamp(task.started),
        "active": describe.timestamp(task.active),
        "connected": status.connected,
        "finished": status.finished,
        "ports": ports,
        "hosts": [total._asdict() for total in hosts.traffic(gate, task.id)],
        "changes": {state: status.changes[state] for state in get_args(State)},
    }


def _branch(status: "TaskStatus") -> str:
    if not (branch := visible(status.task.branch)):
        return ""
    return f"on {branch} (you are elsewhere)" if status.away else f"on {branch}"


def _cells(status: "TaskStatus") -> list[str]:
    from console.text import describe
    from proxy.change.records import State

    task, counts = status.task, status.changes
    changes = (f"{counts[state]:,} {state}" for state in get_args(State) if counts[state])
    return [
        f"{task.id:>4}",
        visible(task.agent),
        ", ".join(map(describe.short_path, task.roots)) or "(no directory)",
        _branch(status),
        "connected" if status.connected else "finished" if status.finished else "unfinished",
        f"started {describe.local_datetime(task.started)[:16]}",
        f"active {describe.local_datetime(task.active)[:16]}",
        ", ".join(changes) or "no changes",
    ]
