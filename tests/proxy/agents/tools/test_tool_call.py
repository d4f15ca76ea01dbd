"""What we expect each agent's own tools to write."""

import json

import pytest

from proxy.agents.registry import AGENTS
from proxy.util.errors import Refusal


def call(tool, arguments, cwd):
    agent = "gemini-cli" if tool in ("write_file", "replace") else "claude-code"
    return AGENTS[agent].call(tool, arguments, cwd)


def result(tool, old, **arguments):
    return call(tool, {"file_path": "a", **arguments}, "/project").made_predictable(old).result(old)


def edit(old, new, **more):
    return {"old_string": old, "new_string": new, **more}


@pytest.mark.parametrize(
    ("tool", "old", "arguments", "new"),
    [
        ("Write", b"a\r\n", {"content": "b\n"}, b"b\n"),
        ("write_file", b"a\r\n", {"content": "b\n"}, b"b\r\n"),
        ("Edit", b"a\r\nb\r\n", edit("a\nb", "c\nd"), b"c\r\nd\r\n"),
        ("Edit", b"\xef\xbb\xbfa\n", edit("a", "$&\\1"), b"\xef\xbb\xbf$&\\1\n"),
        ("Edit", b"a a\n", edit("a", "b", replace_all=True), b"b b\n"),
        ("Edit", None, edit("", "new"), b"new"),
        ("Edit", b"a # x\nb\n", edit(" # x", ""), b"a\nb\n"),
        ("MultiEdit", b"a\n", {"edits": [edit("a", "b"), edit("b", "c")]}, b"c\n"),
        ("replace", b"a\r\nb\n", edit("b", "c"), b"a\r\nc\r\n"),
        ("replace", b"a\n", edit("a\n", "b"), b"b\n"),
        ("replace", b"a a", edit("a", "b", allow_multiple=True), b"b b"),
        ("replace", b"a a", edit("a", "b", expected_replacements=2), b"b b"),
    ],
)
def test_results(tool, old, arguments, new):
    assert result(tool, old, **arguments) == new


@pytest.mark.parametrize(
    ("tool", "old", "arguments", "cause"),
    [
        ("Edit", b"a a", edit("a", "b"), "2 time"),
        ("Edit", b"  a\n", edit("\ta", "b"), "not in the file"),
        ("Edit", None, edit("a", "b"), "No such file"),
        ("Edit", b"a", edit("", "b"), "already exists"),
        ("Edit", b"caf\xe9 a", edit("a", "b"), "not UTF-8"),
        ("Edit", b"a b a\n", edit("a", "", replace_all=True), "join two lines"),
        ("MultiEdit", b"a", {}, "no list of edits"),
        ("replace", b"a a", edit("a", "b", expected_replacements=3), "2 time"),
        ("Write", None, {"content": "\ud800"}, "surrogate"),
        ("Write", None, {"content": 1}, "not text"),
        ("NotebookEdit", b"[]", {"cell_id": "x"}, "not a notebook"),
        ("NotebookEdit", b'{"cells": []}', {"cell_id": "x"}, "no cell x"),
    ],
)
def test_what_cannot_be_foreseen_is_refused(tool, old, arguments, cause):
    with pytest.raises(Refusal, match=cause):
        result(tool, old, **arguments)


@pytest.mark.parametrize(
    ("tool", "path"), [("Write", "~/a"), ("Write", "link/../a"), ("write_file", "a%20b")]
)
def test_a_path_that_the_host_may_read_differently_is_refused(tmp_path, tool, path):
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "down")
    with pytest.raises(Refusal, match=r"more than one file|would write to"):
        _ = call(tool, {"file_path": path}, str(tmp_path)).path


RAN = {"cell_type": "code", "id": "x", "source": ["1"], "execution_count": 3, "outputs": [{}]}
NOTE = {"cell_type": "markdown", "source": "é", "metadata": {}}


@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        ({"cell_id": "x"}, [RAN | {"source": "é", "execution_count": None, "outputs": []}]),
        ({"cell_id": "cell-0", "edit_mode": "delete"}, []),
        ({"cell_id": "x", "edit_mode": "insert", "cell_type": "markdown"}, [RAN, NOTE]),
        ({"edit_mode": "insert", "cell_type": "markdown"}, [NOTE, RAN]),
    ],
)
def test_notebooks(arguments, cells):
    old = json.dumps({"cells": [RAN], "nbformat": 4}).encode()
    new = result("NotebookEdit", old, new_source="é", **arguments)
    assert json.loads(new) == {"cells": cells, "nbformat": 4}
