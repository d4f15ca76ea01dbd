"""The console uses none of the store's tables. It asks `proxy/frontend` instead.

import-linter forbids importing the store. This catches the other way in, the gate's attributes.
"""

import ast

import pytest

from tests.support.checkout import TOP

OPEN_TO_THE_CONSOLE = {"home", "config"}


@pytest.fixture
def tables(world):
    """All else that a gate holds, so that a new table is covered without a change here."""
    return set(vars(world.gate)) - OPEN_TO_THE_CONSOLE


def is_gate(node):
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.lstrip("_") in ("gate", "Gate", "open_gate")
        case ast.Call(func=inner) | ast.NamedExpr(value=inner):
            return is_gate(inner)
    return False


def renames_a_gate(target, value):
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return any(map(renames_a_gate, target.elts, value.elts))
    return is_gate(value) and not is_gate(target)


def offending_lines(source, tables):
    """A gate is known by its name, so giving it another name is an offence too."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=owner, attr=name) if name in tables and is_gate(owner):
                yield node.lineno
            case ast.Assign(targets=[target, *_], value=value) | ast.NamedExpr(target, value):
                if renames_a_gate(target, value):
                    yield node.lineno
            case ast.arg(arg=name, annotation=ast.Name(id="Gate") | ast.Constant(value="Gate")):
                if name != "gate":
                    yield node.lineno


def test_no_module_of_the_console_uses_a_table(tables):
    modules = sorted((TOP / "console").rglob("*.py"))
    assert modules
    assert not [
        f"{module.relative_to(TOP)}:{line}"
        for module in modules
        for line in offending_lines(module.read_bytes(), tables)
    ]


def test_each_way_to_reach_a_table_is_found(tables):
    ways = [
        "gate.changes.entry(1)",
        "reviews = self._gate.reviews",
        "open_gate().checkpoints.newest_first()",
        "(gate := open_gate()).db",
        "store, number = self.gate, 1",
        "def show(store: Gate): pass",
    ]
    fine = ["gate.config.current()", "conversation.changes.pending()", "self._gate = gate"]
    found = sorted(offending_lines("\n".join(ways + fine), tables))
    assert found == list(range(1, len(ways) + 1))
