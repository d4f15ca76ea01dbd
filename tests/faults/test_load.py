"""Many agents and racing decisions: each change lands once or not at all, as its reply says."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain

import pytest

from proxy.queue.state import Gate
from tests.bench.terminal import Terminal
from tests.faults.scenarios import propose, write
from tests.faults.size import FULL
from tests.support.world import edit, snapshot

PROXIES, EACH = 20, 500 if FULL else 5
IN_FLIGHT, SHARED = 5, 10 if FULL else 2
DECIDERS = range(2)
KINDS = ("append", "edit", "write", "move", "delete")


def calls_of(agent):
    """Agents append to and edit the same few files, and move files to the same names."""
    for number in range(EACH):
        kind, mark = KINDS[number % len(KINDS)], f"<{agent}-{number}>"
        shared = (agent + number // len(KINDS)) % SHARED
        yield kind, mark, {
            "append": ("append_text_file", {"path": f"log-{shared}", "content": f"{mark}\n"}),
            "edit": ("edit_file", {"path": f"todo-{shared}", "edits": edit(mark, f"{mark} done")}),
            "write": ("write_file", {"path": f"new/{number}/{agent}", "content": mark}),
            "move": ("move_file", {"source": f"from/{mark}", "destination": f"to/{number}"}),
            "delete": ("delete_path", {"path": f"from/{mark}"}),
        }[kind]  # fmt: skip


def files_for(calls):
    files = {f"log-{number}": "" for number in range(SHARED)}
    for kind, mark, (_, arguments) in calls:
        if kind == "edit":
            files[arguments["path"]] = files.get(arguments["path"], "") + f"{mark}\n"
        elif kind in ("move", "delete"):
            files[f"from/{mark}"] = mark
    return files


def work(client, calls):
    replies = []
    for start in range(0, len(calls), IN_FLIGHT):
        sent = [client.start(tool, **given) for _, _, (tool, given) in calls[start:][:IN_FLIGHT]]
        replies += [call.future.result(600) for call in sent]
    return replies


def left_to_consoles(entry):
    """A console takes no key for a moment, so it would lose every race against a command."""
    return FULL and entry.id % 50 == 0 and time.time() < entry.created + 20


def reserved_for(entry):
    """Whoever starts a batch first may win all of it, so each decider has one write to itself."""
    folder = f"/new/{KINDS.index('write')}"
    return next((seed for seed in DECIDERS if entry.paths[0].endswith(f"{folder}/{seed}")), None)


def decide(world, seed, done):
    """Both go for the same changes at once. Returns the ids it applied, and the races it lost."""
    gate, chance, applied, lost = Gate(str(world.state)), random.Random(seed), [], 0
    while not done.wait(0.01):
        waiting = [e for e in gate.changes.entries(["pending"]) if not left_to_consoles(e)][:50]
        own = [e for e in waiting if reserved_for(e) == seed]
        contested = [e for e in waiting if reserved_for(e) is None]
        if rejected := [e.id for e in contested if e.stale or chance.random() < 0.05]:
            world.cli("reject", *rejected, status=None)
        if own or contested:
            result = world.cli("approve", *(e.id for e in own + contested), status=None)
            applied += [int(line.split()[1][1:]) for line in result.stdout.splitlines()]
            lost += result.stderr.count("is already applied")
    return applied, lost


def press_approve(world, done):
    with closing(Terminal(world.env)) as console:
        while not done.is_set():
            console.watch(0.4)
            console.painted = b""
            console.press("a")
        assert console.process.poll() is None


def times_on_disk(files, kind, mark, arguments):
    if kind in ("append", "edit"):
        return files[arguments["path"]].count(f"{mark} done" if kind == "edit" else mark)
    if kind == "write":
        return int(files.get(arguments["path"]) == mark)
    gone = f"from/{mark}" not in files
    assert kind == "delete" or gone == (files.get(arguments["destination"]) == mark)
    return int(gone)


@pytest.mark.proof
def test_twenty_proxies_and_racing_decisions(world, figure):
    calls = [list(calls_of(agent)) for agent in range(PROXIES)]
    world.write(files_for(chain(*calls)))
    clients = [world.serve("--hold", "3600", name=f"agent-{n}") for n in range(PROXIES)]
    done = threading.Event()
    with ThreadPoolExecutor(PROXIES + 4) as pool, ExitStack() as stack:
        stack.callback(done.set)
        deciders = [pool.submit(decide, world, seed, done) for seed in DECIDERS]
        consoles = [pool.submit(press_approve, world, done) for _ in range(2 * FULL)]
        replies = [reply for own in pool.map(work, clients, calls) for reply in own]
    for console in consoles:
        console.result()

    files = {name: data.decode() for name, (_, data) in snapshot(world.root).items() if data}
    for (kind, mark, (_, arguments)), reply in zip(chain(*calls), replies, strict=True):
        assert times_on_disk(files, kind, mark, arguments) == int(not reply.failed), reply.text
    assert not [name for name in files if ".writegate-" in name]
    log = list(world.gate.changes.newest_first())
    applied = {entry.id: entry.decided_by.name for entry in log if entry.state == "applied"}
    assert len(applied) == sum(not reply.failed for reply in replies) > len(replies) / 2
    won, lost = zip(*(decider.result() for decider in deciders), strict=True)
    claimed = list(chain(*won))
    assert sorted(claimed) == sorted(n for n, by in applied.items() if "command line" in by)
    assert all(won)
    assert any(lost)
    assert not [entry for entry in log if entry.stale and entry.kind != "move"]
    figure("load: refused before the queue", len(replies) - len(log))
    figure("load: applied in a console", len(applied) - len(claimed))
    for state, count in Counter(entry.state for entry in log).items():
        figure(f"load: {state}", count)


def test_of_racing_approvals_rejections_and_undos_one_wins(world):
    def race(*commands):
        with ThreadPoolExecutor(len(commands)) as pool:
            return list(pool.map(lambda c: world.cli(*c, status=None).returncode, commands))

    for name in map(str, range(20 if FULL else 2)):
        (number,) = propose(world, [write(name, "x")])
        *approvals, rejection = race(*3 * [("approve", number)], ("reject", number))
        assert sorted([*approvals, rejection]) == [0, 1, 1, 1]
        assert (world.root / name).exists() == bool(rejection)
        assert sorted(race(*2 * [("undo", number)])) == [0, 1]
        assert not (world.root / name).exists()
        # The undo of a rejection puts the change back in the queue.
        assert (number in {entry.id for entry in world.queue()}) == (not rejection)
