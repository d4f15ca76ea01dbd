"""Reviewing a large set, in the real console on a pseudo-terminal."""

import statistics

import psutil

from proxy.review import comments
from tests.bench.console_rows import presser
from tests.bench.measuring import Rows, interleaved
from tests.bench.rig import Rig

ROWS = Rows()
_FILES, _COMMENTS, _CHANGES = 1000, 200, 3000


def stage(agent, number, lines):
    """Line L of file F holds the word `fFlLx`."""
    content = "".join(f"f{number}l{line}x = total({line})\n" for line in range(lines))
    assert agent.call("write_file", path=name(number), content=content).ok


def name(number):
    return f"part{number // 50:02}/module{number:04}.py"


def console_with(rig, files, commented, lines):
    agent, gate = rig.writegate("--stage"), rig.world.gate
    for number in range(files):
        stage(agent, number, lines)
    for number in range(0, files, files // commented) if commented else ():
        comments.add_by_name(gate, number + 1, name(number), range(3, 4), "Why?", "bench")
    assert len(gate.reviews.comments()) == commented
    console = rig.console()
    console.shows("f0l0x")
    console.settle(1)
    return console


def compare(rig, fewest, sampler, lines=20):
    large = console_with(rig, _FILES, _COMMENTS, lines)
    small = console_with(rig.enter_context(Rig()), fewest, 1, lines)
    return interleaved(sampler(large), sampler(small), rounds=10, each=6, warm_up=4)


def goes(console, keys, word):
    console.settle()
    console.press(keys)
    console.shows(word)


@ROWS.add("Page key, in a set of 1,000 files with 200 comments", "a set of one file", 1.5)
def set_page_key(rig):
    def sampler(console):
        return presser(console, ("f", "f0l45x"), ("b", "f0l0x"))

    return compare(rig, 1, sampler, lines=200)


@ROWS.add("Next-file key, in the same", "a set of two files", 1.5)
def set_next_key(rig):
    def sampler(console):
        goes(console, "jj", "#1")
        return presser(console, ("j", "f1l0x"), ("k", "f0l0x"))

    return compare(rig, 2, sampler)


@ROWS.add("The key that marks a file as viewed, in the same", "a set of two files", 1.5)
def set_viewed_key(rig):
    def sampler(console):
        goes(console, "jj", "#1")
        mark = presser(console, ("v", "f1l0x"))

        def sample():
            took = mark()
            goes(console, "k", "viewed ·")
            goes(console, "v", "bench ·")  # which takes the mark off again
            return took

        return sample

    return compare(rig, 2, sampler)


@ROWS.add("The key that selects that whole set", "a set of two files", 1.5)
def set_whole_key(rig):
    def sampler(console):
        select = presser(console, ("kk", "f1l0x"))

        def sample():
            goes(console, "jj", "#1")
            return select()

        return sample

    return compare(rig, 2, sampler)


@ROWS.add("The console's CPU for one more change in a set of 3,000", "0.2 s", 1)
def set_arrival(rig):
    agent = rig.writegate("--stage")
    for number in range(_CHANGES):
        stage(agent, number, 20)
    console = rig.console()
    console.shows("f0l0x")
    process = psutil.Process(console.process.pid)

    def arrival(number):
        console.settle(2)
        before = sum(process.cpu_times()[:2])
        stage(agent, number, 20)
        console.shows(f"{number + 1:,} changes")  # the diff's title, which is the last to follow
        console.settle(1)
        return sum(process.cpu_times()[:2]) - before

    return statistics.median(map(arrival, range(_CHANGES, _CHANGES + 9))), 0.2
