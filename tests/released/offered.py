"""The functions, classes and constants that a tree offers, one a line.

In a checkout of a release, `python offered.py > offered-N.txt` pins them.
"""

import ast
import importlib
import inspect
from pathlib import Path
from types import FunctionType, MethodType


def parameters(thing):
    """Such as `a b= *c *d=`: with `=` it has a default, and with `*` it has to be named."""
    if isinstance(thing, type) and not inspect.isfunction(vars(thing).get("__init__")):
        return []
    if not (
        callable(thing) and isinstance(inspect.unwrap(thing), FunctionType | MethodType | type)
    ):
        return []
    return [
        "*" * (p.kind is p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(thing).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def find(module, name):
    thing = importlib.import_module(module)
    for part in name.split("."):
        thing = getattr(thing, part)
    return thing


def _names(body, in_class=False):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{name}" for name in _names(node.body, in_class=True))
        if isinstance(node, ast.Assign | ast.AnnAssign) and not in_class:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found = (n for target in targets for n in ast.walk(target))
            yield from (n.id for n in found if isinstance(n, ast.Name) and len(n.id) > 1)


if __name__ == "__main__":
    for path in sorted([*Path("proxy").rglob("*.py"), *Path("console").rglob("*.py")]):
        module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        for name in _names(ast.parse(path.read_bytes()).body):
            if not any(part.startswith("_") for part in name.split(".")):
                print(module, name, *parameters(find(module, name)))
