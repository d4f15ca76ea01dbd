"""What an agent waits for. Every reply is checked, off the clock, so that a failure is no win."""

import itertools
import subprocess
import time
from functools import partial

from proxy.gate import decisions
from proxy.util.units import KB, MB
from tests.bench.measuring import Rows, interleaved, megabytes
from tests.bench.rig import memory, source

ROWS = Rows()
OFFICIAL = "official server"
SMALL_READS = {"rounds": 40, "each": 100, "warm_up": 2000}  # Node needs that long to get fast
_SUFFIXES = (".py", ".js", ".md", ".json", ".txt", ".css", ".html", ".ts", ".yml", ".c")
_IGNORED = (
    "build/ dist/ node_modules/ __pycache__/ .venv/ *.egg-info/ /coverage /docs/_site *.py[cod] "
    "*.so *.o *.log *.tmp *.sw? *~ .DS_Store .env .env.* .coverage* *.min.js *.map npm-debug.log*"
).replace(" ", "\n")


def reader(rig, client, text):
    path = rig.root / "src" / "shop" / "basket.py"

    def read():
        assert client.call("read_text_file", path=path).ok == text
        return client.took

    return read


def after_a_pause(read):
    def paced():
        time.sleep(0.02)
        return read()

    return paced


def readers(rig, size, *clients):
    rig.world.write({"src/shop/basket.py": (text := source(size))})
    return [reader(rig, client, text) for client in clients]


def compare_reads(rig, size, ours, theirs, **rounds):
    return interleaved(*readers(rig, size, ours, theirs), **rounds)


@ROWS.add("Read 4 KB", OFFICIAL, 1.3)
def read_4kb(rig):
    return compare_reads(rig, 4 * KB, rig.writegate(), rig.official(), **SMALL_READS)


@ROWS.add("Read 1 MB", OFFICIAL, 0.8)
def read_1mb(rig):
    return compare_reads(rig, MB, rig.writegate(), rig.official(), rounds=20, each=5, warm_up=20)


@ROWS.add("Read 4 KB from the official server, wrapped", "the same, direct", 3)
def read_wrapped(rig):
    wrapped = rig.writegate("--", *rig.official_command)
    return compare_reads(rig, 4 * KB, wrapped, rig.official(), **SMALL_READS)


@ROWS.add("The same, each read after a pause of 20 ms", "the same, direct", 3)
def read_wrapped_paced(rig):
    sides = readers(rig, 4 * KB, rig.writegate("--", *rig.official_command), rig.official())
    interleaved(*sides, rounds=1, each=1, warm_up=SMALL_READS["warm_up"])
    return interleaved(*map(after_a_pause, sides), rounds=40, each=10, warm_up=0)


@ROWS.add("For comparison: that read through a relay that checks nothing", "the same, direct", 3)
def bare_relay(rig):
    return compare_reads(rig, 4 * KB, rig.bare_relay(), rig.official(), **SMALL_READS)


@ROWS.add("Read a staged 4 KB file, with 1,000 changes staged", "none staged", 1.5)
def read_staged(rig):
    on_disk = source(4 * KB)
    staged = on_disk.replace("total", "whole")
    rig.world.write({"src/shop/basket.py": on_disk})
    busy, fresh = rig.writegate("--stage"), rig.writegate("--stage")
    for number in range(999):
        path = f"src/{'shop' if number % 2 else number % 50}/{number}.py"
        assert "staged" in busy.call("write_file", path=path, content=f"{number}\n").ok
    assert "staged" in busy.call("write_file", path="src/shop/basket.py", content=staged).ok
    return interleaved(reader(rig, busy, staged), reader(rig, fresh, on_disk), **SMALL_READS)


def many_names():
    """Of 20,000 files, 20 to a folder and three folders deep."""
    places = itertools.product(range(10), range(10), range(10), range(20))
    return [f"app{a}/part{b}/unit{c}/f{a}{b}{c}_{n}{_SUFFIXES[n % 10]}" for a, b, c, n in places]


def compare_walks(rig, tool, found, expected, **arguments):
    rig.world.write(dict.fromkeys(many_names(), ""))

    def walk(client):
        assert client.call(tool, path=rig.root, **arguments).ok.count(found) == expected
        return client.took

    sides = partial(walk, rig.writegate()), partial(walk, rig.official())
    return interleaved(*sides, rounds=7, warm_up=2)


@ROWS.add("`search_files` in 20,000 files", OFFICIAL, 0.1)
def search(rig):
    return compare_walks(rig, "search_files", ".py", 2000, pattern="**/*.py")


@ROWS.add("`directory_tree` of 20,000 files", OFFICIAL, 0.7)
def tree(rig):
    return compare_walks(rig, "directory_tree", '"file"', 20_000)


def compare_with_ripgrep(rig, pattern, regex):
    text, names = source(4 * KB), many_names()
    rig.world.write(dict.fromkeys(names, text) | {".git/HEAD": "", ".gitignore": _IGNORED})
    rig.world.write(dict.fromkeys([*names[::200], "build/a.py"], f"{text}\nrefund_17(basket)\n"))
    agent = rig.writegate()

    def ours():
        reply = agent.call("search_text", path=rig.root, pattern=pattern, regex=regex)
        assert reply.ok.count("refund_17") == 100, reply.ok[-200:]
        return agent.took

    def ripgrep():
        command = ["rg", "-n", "--hidden", *["-F"] * (not regex), pattern, rig.root]
        started = time.perf_counter()
        found = subprocess.check_output(command, env=rig.world.env)
        took = time.perf_counter() - started
        assert found.count(b"refund_17") == 100
        return took

    return interleaved(ours, ripgrep, rounds=9, warm_up=2)


@ROWS.add("`search_text` in 20,000 files of 4 KB", "ripgrep", 5)
def search_text(rig):
    return compare_with_ripgrep(rig, "refund_17(", regex=False)


@ROWS.add("The same, with a regular expression", "ripgrep", 5)
def search_regex(rig):
    return compare_with_ripgrep(rig, r"refund_\d+\(", regex=True)


def approve_at_once(rig):
    """This process decides, as `writegate approve` would, the moment that something waits."""
    deadline = time.monotonic() + 60
    while not (queue := rig.world.queue()):
        assert time.monotonic() < deadline, "nothing was queued"
        time.sleep(0.0001)
    decisions.approve(rig.world.gate, {queue[0].id: queue[0].revision}, "bench")


def writer(rig, client, decide=None):
    numbers, text = itertools.count(), source(4 * KB)

    def write():
        name = f"{client.process.pid}-{next(numbers)}.py"
        content = f"# {name}\n{text}"  # never the same twice, or the store would have it already
        client.start("write_file", path=rig.root / name, content=content)
        if decide:
            decide(rig)
        assert client.reply().ok and rig.world.read(name) == content.encode()
        return client.took

    return write


@ROWS.add("Propose a new 4 KB file, approve at once, reply", "official server's write", 30)
def write(rig):
    sides = writer(rig, rig.writegate(), approve_at_once), writer(rig, rig.official())
    return interleaved(*sides, rounds=20, each=20, warm_up=200)


@ROWS.add("Memory when idle, after a read and a write", OFFICIAL, 1.7, megabytes)
def idle_memory(rig):
    ours, theirs = rig.writegate(), rig.official()
    compare_reads(rig, 4 * KB, ours, theirs, rounds=1)
    for client, decide in ((ours, approve_at_once), (theirs, None)):
        client.start("write_file", path=rig.root / "src/shop/basket.py", content=f"{decide}\n")
        if decide:
            decide(rig)
        assert client.reply().ok
    time.sleep(10)  # Node gives memory back when it has been idle for a while
    return memory(ours, "VmRSS"), memory(theirs, "VmRSS")


@ROWS.add("Start to first tool list", "bare `mcp` server", 1.2)
def start(rig):
    def started(connect):
        client = connect()
        client.close()
        return client.answered - client.started

    return interleaved(partial(started, rig.writegate), partial(started, rig.bare), rounds=9)


@ROWS.add("The proxy's peak memory for a new 100 MB file", "the file", 6, megabytes)
def peak_memory(rig):
    agent, content = rig.writegate("--hold", "300"), source(100 * MB)
    agent.start("write_file", path="large.py", content=content)
    approve_at_once(rig)
    assert agent.reply().ok and rig.world.read("large.py") == content.encode()
    return memory(agent, "VmHWM"), len(content)
