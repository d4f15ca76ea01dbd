"""Define `writegate tasks`, which lists the agents' tasks and their status."""

from typing import TYPE_CHECKING, Any, get_args

import click

from console.cli.common import json_option, open_gate, print_json_array
from console.text.escape import visible

if TYPE_CHECKING:
    from proxy.queue.state import Gate
    from proxy.queue.task_status import TaskStatus

_LONGEST_TITLE = 50


@click.command()
@json_option
def tasks(as_json: bool) -> None:
    """List the agents' tasks, newest first.

    A task is working, asking (it waits for your answer), ready (for review), failed, stopped or
    done. Give its number to --task.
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
        "title": task.title,
        "status": status.status,
        "exit_status": task.exit_status,
        "failure": status.failure or None,
        "closing_words": task.closing_words or None,
        "agent": task.agent,
        "roots": task.roots,
        "way": task.way,
        "branch": task.branch or None,
        "started": describe.timestamp(task.started),
        "active": describe.timestamp(task.active),
        "connected": status.connected,
        "finished": status.finished or (task.exits_before_review and status.status == "done"),
        "ports": ports,
        "hosts": [total._asdict() for total in hosts.traffic(gate, task.id)],
        "changes": {state: status.changes[state] for state in get_args(State)},
    }


def _status(status: "TaskStatus") -> str:
    exit_status = status.task.exit_status
    is_telling = exit_status and status.status in ("failed", "done")
    return f"{status.status} (exit {exit_status})" if is_telling else status.status


def _shortened(title: str) -> str:
    return title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 1] + "…"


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
        _status(status),
        visible(_shortened(task.title)) if task.prompt or task.command else "",
        visible(task.agent),
        ", ".join(map(describe.short_path, task.roots)) or "(no directory)",
        _branch(status),
        describe.local_datetime(task.active)[:16],
        ", ".join(changes) or "no changes",
    ]
