"""What the person waits for, in the real console on a pseudo-terminal."""

import itertools
import random
import re
import subprocess
import time
from dataclasses import replace

import psutil

from proxy.gate import decisions
from proxy.util.units import MB
from tests.bench.measuring import Rows, for_two_rows, interleaved, megabytes, percent
from tests.bench.rig import Rig, memory, source, source_lines

ROWS = Rows()
_IDLE_SECONDS = 30


def queue(agent, path, content):
    assert "waits for review" in agent.call("write_file", path=path, content=content).refusal


@ROWS.add("The console's peak memory to show and approve that file", "the file", 6, megabytes)
def console_memory(rig):
    agent, console = rig.writegate("--hold", "300"), rig.console()
    content = source(100 * MB)
    agent.start("write_file", path="large.py", content=content)
    console.shows("total_1")
    console.watch(2)  # a key counts only once the diff has been seen
    console.press("a")
    console.shows("Approved")
    assert agent.reply().ok and rig.world.read("large.py") == content.encode()
    return memory(console, "VmHWM"), len(content)


@ROWS.add("2% of 100,000 lines changed, from proposal to first paint", "`git diff --no-index`", 10)
def first_paint(rig):
    lines, words = source_lines(100_000), (f"proposal{n}x" for n in itertools.count())
    old, new = rig.root / "large.py", rig.world.outside / "large.py"
    old.write_text("".join(lines))
    for number in random.Random(1).sample(range(1, len(lines)), len(lines) // 50 - 1):
        lines[number] = f"    checked = audit({number})\n"
    new.write_text("".join(["# proposal\n", *lines[1:]]))
    agent, console = rig.writegate("--hold", "300"), rig.console()

    def paint():
        word = next(words)  # so that nothing is served from a cache
        console.settle(0.3)
        agent.start("write_file", path=old, content="".join([f"# {word}\n", *lines[1:]]))
        painted = console.shows(word)
        decisions.reject(rig.world.gate, [entry.id for entry in rig.world.queue()], "bench")
        assert "rejected" in agent.reply().refusal
        console.shows("Nothing is waiting")
        console.settle(0.3)
        return painted - agent.sent

    def git_diff():
        command, started = ["git", "diff", "--no-index", old, new], time.perf_counter()
        done = subprocess.run(command, env=rig.world.env, capture_output=True)
        took = time.perf_counter() - started
        assert done.stdout.count(b"audit") == len(lines) // 50 - 1
        return took

    return interleaved(paint, git_diff, rounds=11)


def console_with(rig, pending, history=0):
    """Line L of pending change C holds the word `cClLx`."""
    agent, gate = rig.writegate("--hold", "0"), rig.world.gate
    if history:
        queue(agent, "earlier.py", "pass\n")
        applied = rig.world.approve(rig.world.queue()[0].id)
        with gate.db.transaction():
            for number in range(history - 1):
                gate.changes.put(replace(applied, id=0, paths=(str(rig.root / f"{number}.py"),)))
    for change in range(pending):
        lines = (f"c{change}l{line}x = total({line})\n" for line in range(200))
        queue(agent, f"src/module{change}.py", "".join(lines))
    assert len(rig.world.queue()) == pending
    console = rig.console()
    console.shows("c0l0x")
    return console


def presser(console, *steps):
    """Goes round the steps: each a key, and the word that it brings into view."""
    steps = itertools.cycle(steps)

    def press():
        key, word = next(steps)
        console.settle()
        pressed = console.press(key)
        return console.shows(word) - pressed

    return press


@for_two_rows
def _keys_in_a_crowd(rig):
    """The page key's two times, and the next-change key's two, from one crowded console."""
    crowded = console_with(rig, 1000, history=100_000)

    def compare(fewest, steps):
        with Rig() as other:
            sides = (presser(c, *steps(c)) for c in (crowded, console_with(other, fewest)))
            return interleaved(*sides, rounds=10, each=6, warm_up=4)

    def down_and_up(console):
        lowest = max(map(int, re.findall(rb"c0l(\d+)x", console.settle(1))))
        return ("f", f"c0l{lowest + 10}x"), ("b", "c0l0x")

    return compare(1, down_and_up), compare(2, lambda _: [("j", "c1l0x"), ("k", "c0l0x")])


@ROWS.add("Page key, with 1,000 pending and 100,000 in history", "one pending", 1.5)
def page_key(rig):
    return _keys_in_a_crowd(rig)[0]


@ROWS.add("Next-change key, with the same", "two pending, the fewest it moves in", 1.5)
def next_key(rig):
    return _keys_in_a_crowd(rig)[1]


@ROWS.add("CPU of an idle console and 5 idle proxies", "one core", 0.01, percent)
def idle_cpu(rig):
    rig.world.write({f"src/{number}/module.py": "pass\n" for number in range(100)})
    agents, console = [rig.writegate() for _ in range(5)], rig.console()
    console.shows("5 agents")
    console.watch(3)
    processes = [psutil.Process(program.process.pid) for program in (console, *agents)]

    def used():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = used()
    console.watch(_IDLE_SECONDS)
    return (used() - before) / _IDLE_SECONDS, 1
