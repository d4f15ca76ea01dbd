"""Choose the variables that keep tools working although their home or their project has moved."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from proxy.disk.files import Files
from proxy.util.errors import EXPECTED
from proxy.util.paths import home
from proxy.util.units import MB

_SIGNING = ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign")
_PNPM_STORE = re.compile(rb"""(?m)^ *"?storeDir"?: *["']?(.+?)[/\\]+v(\d{1,4})["']?,?\r?$""")


def without_signing(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that turn git's signing off in every repository, as no key is shown."""
    given = variables.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(_SIGNING))}
    for number, key in enumerate(_SIGNING, first):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": "false"}
    return added


class PnpmStore(NamedTuple):
    """The store from which pnpm filled a project's `node_modules`."""

    path: str = ""  # This is empty if pnpm did not fill it.
    version: int = 0


def recorded_pnpm_store(files: Files, project: str) -> PnpmStore:
    with suppress(*EXPECTED), files.open(f"{project}/node_modules/.modules.yaml") as file:
        if (found := _PNPM_STORE.search(file.read(16 * MB))) and b"\0" not in found[1]:
            return PnpmStore(os.path.normpath(os.fsdecode(found[1])), int(found[2]))
    return PnpmStore()


def for_pnpm(recorded: PnpmStore, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that name pnpm's store, given the one that the project has recorded.

    pnpm looks for a store on the project's own mount, which in a sandbox is the project itself.
    It also refuses to work with any other store than the recorded one.
    """
    data = variables.get("XDG_DATA_HOME") or home(".local", "share")
    store = recorded.path or os.path.join(variables.get("PNPM_HOME") or f"{data}/pnpm", "store")
    # Before version 11, pnpm reads only npm's prefix. npm warns of a setting that it does not know.
    prefixes = ("pnpm", "npm") if recorded.path and recorded.version < 11 else ("pnpm",)
    return {f"{prefix}_config_store_dir": store for prefix in prefixes}
