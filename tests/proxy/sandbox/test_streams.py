"""The command's standard streams work, and lead to no real file."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.wire import DEADLINE
from tests.support.world import WRITEGATE, snapshot

if sys.platform != "linux":
    pytest.skip("Only Linux has the sandbox.", allow_module_level=True)

from proxy.sandbox.linux import streams

# Each way to each descriptor that the command or the sandbox's first process holds.
MEDDLE = """
for name in /dev/stdin /dev/stdout /dev/stderr /proc/$$/fd/[0-9] /proc/1/fd/[0-2] /dev/fd/[34]; do
    (test -c $name || chmod 777 $name; true > $name; touch $name/new) 2> /dev/null
done
"""


def in_shell(world, line):
    """Runs a line of the person's shell, in which `writegate` is ours."""
    line = f'writegate() {{ {shlex.join(WRITEGATE)} "$@"; }}; {line}'
    where = {"cwd": world.root, "env": world.env, "timeout": DEADLINE}
    return subprocess.run(["sh", "-c", line], capture_output=True, text=True, **where)


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("verb", ["run", "try"])
def test_redirected_files_work_and_cannot_be_changed_otherwise(world, verb):
    world.write({"in": "one\ntwo\nthree\n", "other": "other\n", "folder/f": "f\n"})
    (log := world.outside / "log").write_text("earlier\n")
    before, mode = snapshot(world.root), log.stat().st_mode
    script = f"head -1; echo error >&2; echo out; {MEDDLE}"
    command = f"writegate {verb} -- sh -c {shlex.quote(script)} >> {log} 2>&1 3<> other 4< folder"
    assert in_shell(world, f"{{ read first; {command}; cat; }} < in").stdout == "three\n"
    assert snapshot(world.root) == before and log.stat().st_mode == mode
    lines = [line for line in log.read_text().splitlines() if not line.startswith("writegate:")]
    assert lines == ["earlier", "two", "error", "out"]


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.new_interpreter
def test_output_that_cannot_be_written_fails_the_run(world):
    done = in_shell(world, "writegate run -- echo lost > /dev/full")
    assert done.returncode == 1 and "could not write its output: No space left" in done.stderr


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.new_interpreter
def test_a_closed_stream_is_not_one_of_writegates_own_files(world):
    script = "readlink /proc/$$/fd/0 /proc/$$/fd/2"
    done = in_shell(world, f"writegate run -- sh -c {shlex.quote(script)} <&- 2>&-")
    assert done.stdout.split()[:2] == ["/dev/null"] * 2


@pytest.mark.parametrize("largest_copied", [0, 10**7])
def test_an_input_file_is_left_where_the_command_stopped(tmp_path, monkeypatch, largest_copied):
    monkeypatch.setattr(streams, "LARGEST_COPIED", largest_copied)
    (path := tmp_path / "in").write_bytes(content := os.urandom(500_000))
    with path.open("rb", 0) as file:
        with streams.SandboxStreams() as given:
            stand_in = given.input(file.fileno())
            assert not os.path.samestat(os.fstat(stand_in), path.stat())
            read = subprocess.check_output(["head", "-c", "200000"], stdin=stand_in)
        assert (read, file.read()) == (content[:200_000], content[200_000:])


def test_named_pipes_are_relayed_whole(tmp_path):
    (tmp_path / "in").write_bytes(content := os.urandom(500_000))
    for name in ("from", "to"):
        os.mkfifo(tmp_path / name)
    with (
        subprocess.Popen("cat in > from & cat to > out; wait", shell=True, cwd=tmp_path),
        (tmp_path / "from").open("rb") as source,
        (tmp_path / "to").open("wb") as target,
        streams.SandboxStreams() as given,
    ):
        ends = {"stdin": given.input(source.fileno()), "stdout": given.output(target.fileno())}
        assert all(streams.is_unnamed(end, "pipe") for end in ends.values())
        subprocess.run(["cat"], check=True, **ends)
    assert (tmp_path / "out").read_bytes() == content


def test_a_folder_is_not_handed_on(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    with streams.SandboxStreams() as given:
        assert os.read(given.input(folder), 1) == b""
    os.close(folder)
    assert given.problems == ["The command could not read its input: Is a directory."]
