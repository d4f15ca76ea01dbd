"""What the fork server imports, once, for all the processes that the tests start.

A fork costs nearly the same however much is loaded, so this is all of the product but its screens,
with the libraries that it imports late. Tests of what a command imports start a new interpreter.
"""

import gc
import importlib
import pkgutil

_PACKAGES = "proxy", "console.cli", "console.setup", "console.text"
_OTHER_SYSTEMS = "proxy.system.macos", "proxy.system.windows"
_LIBRARIES = (
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "encodings.unicode_escape",
    "encodings.utf_8_sig",
    "rapidfuzz.distance",
    "regex",
    "wcmatch.glob",
)
_FOR_TESTS = "pytest", "tests.faults.tripwire", "tests.support.forking"

for package in map(importlib.import_module, _PACKAGES):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name not in _OTHER_SYSTEMS:
            importlib.import_module(module.name)
for name in (*_LIBRARIES, *_FOR_TESTS):
    importlib.import_module(name)

gc.freeze()  # Otherwise each child's first collection would copy the whole heap.
gc.set_threshold(20_000)
