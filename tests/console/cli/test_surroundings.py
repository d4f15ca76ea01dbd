"""The installed command among what a machine may have: its certificates, shell and editor."""

import os
import subprocess
import sys

import pytest

from console.review.editor import EditorDraft
from proxy.system import programs
from tests.support.systems import WINDOWS, only_windows
from tests.support.wire import DEADLINE
from tests.support.world import WRITEGATE, edit


def writegate(world, *arguments, **env):
    where = {"env": world.env | env, "cwd": world.root, "timeout": DEADLINE}
    done = subprocess.run([*WRITEGATE, *arguments], capture_output=True, input=b"", **where)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("store", [None, "no certificate"], ids=["missing", "damaged"])
def test_a_diff_needs_no_certificates(world, agent, store):
    world.write({"a": "one\n"} | ({"store": store} if store else {}))
    world.held(agent, "edit_file", path="a", edits=edit("one", "two"))
    nowhere = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR"], str(world.root / "store"))
    assert "+two" in writegate(world, "show", "1", **nowhere)


def test_arguments_are_taken_as_given_and_a_pipe_gets_every_character(world, agent):
    world.write({"a": "one\n"})
    _, sent = world.held(agent, "write_file", path="a", content="two\n")
    world.held(agent, "write_file", path="\u65e5\u672c", content="")
    listed = writegate(world, "pending")
    assert "\u22121" in listed and "\u65e5\u672c" in listed
    writegate(world, "reject", "1", "--reason", "~/%PATH% $PATH")
    writegate(world, "reject", "2", "--reason", "*")
    assert "~/%PATH% $PATH" in sent.reply().refusal
    assert world.gate.changes.get(2).reason == "*"


@pytest.mark.parametrize("line", ['"{}" --wait', "'{}' --wait", "{}"])
def test_an_editor_starts_from_a_folder_with_a_space(world, agent, monkeypatch, line):
    name = "my tools/edit" + ".cmd" * WINDOWS
    script = "import sys; open(sys.argv[-1], 'w').write('mine')"
    start, arguments = ("@", "%*") if WINDOWS else ("#!/bin/sh\n", '"$@"')
    world.write({name: f'{start}"{sys.executable}" -S -c "{script}" {arguments}\n'})
    (world.root / name).chmod(0o755)
    monkeypatch.setenv("EDITOR", line.format(world.root / name))
    number, _ = world.held(agent, "write_file", path="a", content="theirs")
    assert (
        EditorDraft(str(world.state), world.gate.changes.get(number), b"theirs").edit() == b"mine"
    )


@only_windows
def test_a_program_is_looked_for_on_the_path_and_not_in_the_project(world, monkeypatch):
    world.write({"code.bat": "", "bin/code": "", "bin/code.cmd": ""})
    monkeypatch.chdir(world.root)
    monkeypatch.setenv("PATH", os.pathsep.join([".", str(world.root / "bin")]))
    assert programs.find("code") == str(world.root / "bin" / "code.cmd")
    words = programs.words(r'C:\O\'Neil\ed.exe --in="a b" ""')
    assert words == [r"C:\O\'Neil\ed.exe", "--in=a b", ""]
