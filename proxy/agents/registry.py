"""The known agents by name. Each is a module in `known`, and defines its `HOST`."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping

from proxy.agents import known
from proxy.agents.spec import Host

_MODULES = {one.name.replace("_", "-"): one.name for one in pkgutil.iter_modules(known.__path__)}


class _Hosts(Mapping[str, Host]):
    """A hook runs at each tool call, so it imports only its own client."""

    def __getitem__(self, name: str) -> Host:
        host: Host = importlib.import_module(f"{known.__name__}.{_MODULES[name]}").HOST
        return host

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


HOSTS: Mapping[str, Host] = _Hosts()
