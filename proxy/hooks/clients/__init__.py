"""The clients that have hooks. Each file here is one, and defines its `HOST`."""

import importlib
import pkgutil

from proxy.hooks.hosts import Host

_modules = (importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__))
HOSTS: dict[str, Host] = {module.HOST.name: module.HOST for module in _modules}
