"""Importing no more of the MCP SDK than a stdio server uses.

A plain `import mcp` also loads its clients, OAuth and a second server framework, and builds a
validator for every message of every protocol version: a quarter of each proxy's memory.
"""

import importlib
import importlib.util
import sys
from types import ModuleType

from pydantic import BaseModel


def import_lean() -> None:
    """Call it before anything imports `mcp`. All of the SDK stays usable, loaded on first use."""
    if "mcp" in sys.modules:
        return
    BaseModel.model_config["defer_build"] = True
    try:
        top = _postponed("mcp")
        vars(top)["server"] = _postponed("mcp.server")
        importlib.import_module("mcp.server.lowlevel")
    except (ImportError, AttributeError):  # a later SDK may need its own order of imports
        for name in [name for name in sys.modules if name.partition(".")[0] == "mcp"]:
            del sys.modules[name]
    finally:
        del BaseModel.model_config["defer_build"]


def _postponed(name: str) -> ModuleType:
    """A package whose `__init__` runs when one of its own names is first asked for.

    Not `importlib.util.LazyLoader`, which runs it as soon as a module inside is imported.
    """
    spec = importlib.util.find_spec(name)
    if not (spec and (loader := spec.loader)):
        raise ModuleNotFoundError(name)
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def load(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
    return package
