"""Modules that a release offered under another path, at which they can still be imported."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path, and where its content is now.
MOVED: dict[str, tuple[str, ...]] = {
    "proxy.gate.staging": ("proxy.gate.tasks.dependencies",),
    "proxy.gate.stage": ("proxy.gate.tasks.stage",),
    "proxy.gate.exporting": ("proxy.gate.tasks.export",),
    "proxy.server.telling": ("proxy.gate.tasks.messages",),
    "proxy.gate.forwarding": ("proxy.gate.outside.forwarding",),
    "proxy.gate.activity": ("proxy.gate.outside.activity",),
    "proxy.server.framing": ("proxy.server.transport.framing",),
    "proxy.server.stdio": ("proxy.server.transport.stdio",),
    "proxy.server.streams": ("proxy.server.transport.streams",),
    "proxy.server.file_reads": ("proxy.server.transport.file_reads",),
    "proxy.server.sdk": ("proxy.server.transport.sdk",),
    "proxy.server.wrapping.gateway": ("proxy.server.wrapping.dispatch",),
    "console.launch": ("proxy.launch",),
    "console.clients.hooking": ("proxy.hooks.hooking",),
    "console.clients.hosts": ("proxy.hooks.hosts", "proxy.hooks.clients"),
    "console.clients.own_tools": ("proxy.hooks.own_tools",),
    "console.clients.notebooks": ("proxy.hooks.notebooks",),
    "proxy.gate.reviewing": (
        "proxy.gate.review",
        "proxy.gate.queue",
        "proxy.gate.tasks.sets",
        "proxy.gate.revisions",
        "proxy.change.states",
    ),
}


class OldPaths:
    """A finder and loader, for the end of `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any = self  # `importlib.abc` is too slow to import for a base class
        return ModuleSpec(name, loader) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        parts = [importlib.import_module(name) for name in MOVED[module.__name__]]
        if len(parts) == 1:  # the very same module, so that setting a name in it has its effect
            sys.modules[module.__name__] = parts[0]
            return
        for part in parts:
            vars(module).update({k: v for k, v in vars(part).items() if not k.startswith("__")})
