"""Preview against result: what the person is shown is, byte for byte, what the client writes."""

import json

import psutil
import pytest

from proxy.disk.files import read
from tests.real_clients import person, tool_lists
from tests.real_clients.model import Call
from tests.real_clients.programs import PROGRAMS, WITH_PATCHES

TEXT, BOM = "one\ntwo\nthree\nfour\n", "\ufeff"
CRLF = TEXT.replace("\n", "\r\n")
WRITE, EDIT = ("write", "new\ntext\n"), ("edit", "two\nthree", "2\n$& \n3")
# The file as it is, and the step.
TABLE = {
    "crlf-write": (CRLF, WRITE),
    "crlf-edit": (CRLF, EDIT),
    "mixed-edit": ("one\ntwo\r\nthree\nfour\r\n", ("edit", "three", "3\n3.5")),
    "lone-cr-edit": (f"zero\r{TEXT}", EDIT),
    "unended-edit": (TEXT[:-1], ("edit", "four", "4\n5")),
    "blank-end-edit": (f"{TEXT}\n\n", EDIT),
    "emptied-line": (TEXT, ("edit", "two", "")),
    "bom-write": (BOM + TEXT, WRITE),
    "bom-edit": (BOM + CRLF, EDIT),
    "utf16-write": ((BOM + TEXT).encode("utf-16le"), WRITE),
    "utf16-edit": ((BOM + TEXT).encode("utf-16le"), EDIT),
    "latin1-edit": (f"café\n{TEXT}".encode("latin-1"), EDIT),
    "new": (None, ("write", 'é😀 print("a\\nb")  \n\tunended')),
}
NOT_UTF8, OVERWRITES = {"utf16-edit", "latin1-edit"}, {"crlf-write", "bom-write", "utf16-write"}
# What is denied with no question, since the client would fail, or damage the file.
REFUSED = {
    "claude-code": {"latin1-edit"},
    "codex": NOT_UTF8 | {"lone-cr-edit"},
    "gemini-cli": NOT_UTF8,
    "opencode": NOT_UTF8,
    "opencode+patches": NOT_UTF8,
    "copilot-cli": NOT_UTF8 | OVERWRITES,
    "copilot-cli+patches": NOT_UTF8 | OVERWRITES,
    "qwen-code": {"latin1-edit"},
}
# These two have a tool for notebooks, and change no file that they have not read.
NOTEBOOK_TOOLS = {"claude-code": "NotebookEdit", "qwen-code": "notebook_edit"}
CELL = {"cell_type": "code", "id": "a", "metadata": {}, "source": ["1\n", "2"], "outputs": []}
NOTEBOOK = {"cells": [CELL], "metadata": {"b": 1.0, "2": "é"}, "nbformat": 4, "nbformat_minor": 5}


@pytest.mark.parametrize("name", PROGRAMS | WITH_PATCHES)
def test_it_writes_what_was_shown_and_nothing_if_the_hook_dies(world, name):
    world.write({case: old for case, (old, _) in TABLE.items() if old})
    refused = set()
    with person.hooked(world, name) as client:
        tool_lists.assert_each_is_hooked_or_needs_no_hook(client)
        for case, (old, (kind, *texts)) in TABLE.items():
            before = old and world.read(case)
            if old and name in NOTEBOOK_TOOLS:
                client.do("read", case)
            client.start(kind, case, *texts)
            if person.waiting(client):
                assert_as_shown(client, case)
            else:
                assert world.read(case) == before, case
                refused.add(case)
        assert refused == REFUSED[name]
        if name in NOTEBOOK_TOOLS:
            with_notebooks(world, client)
        with_a_hook_that_dies(world, client)


def assert_as_shown(client, case):
    world, entry = client.world, person.held(client)
    shown = read(world.gate.changes.get(entry.id).plan.rewrite[1])
    change, told = person.approve(client)
    assert (case, world.read(case)) == (case, shown), told
    assert (change.state, change.note) == ("applied", "")


def with_notebooks(world, client):
    def start(case, **arguments):
        client.do("read", case)
        arguments |= {"notebook_path": str(world.root / case), "new_source": "3\n4"}
        client.send(Call(NOTEBOOK_TOOLS[client.name], {"cell_id": "a"} | arguments))

    world.write({"ended.ipynb": json.dumps(NOTEBOOK, indent=1) + "\n"})
    world.write({"unended.ipynb": json.dumps(NOTEBOOK, indent=2)})
    for case in ("ended.ipynb", "unended.ipynb"):
        start(case)
        assert_as_shown(client, case)
    start("ended.ipynb", edit_mode="insert", cell_type="markdown")
    if client.name == "qwen-code":
        assert_as_shown(client, "ended.ipynb")
    else:
        assert "gives the new cell a random id" in str(person.held(client).warnings[0])
        change, _ = person.approve(client)
        assert '"id"' in change.note


def with_a_hook_that_dies(world, client):
    client.start("write", "unseen", "text\n")
    person.held(client)
    below = psutil.Process(client.process.pid).children(recursive=True)
    (hook,) = (one for one in below if "--hold" in (one.as_dict(["cmdline"])["cmdline"] or ()))
    hook.kill()
    client.result()
    assert not (world.root / "unseen").exists()
