"""Read a client's JSON or TOML config, edit its text minimally, and save it with a backup."""

import glob
import os
import re
import secrets
import unicodedata
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

from console.setup import jsonc, toml
from console.setup.jsonc import Keys
from proxy.change.intents import Write
from proxy.change.nodes import File
from proxy.change.plans import Put
from proxy.change.text.encoding import decode_exactly
from proxy.config.schema import Settings
from proxy.disk.apply.transaction import Transaction
from proxy.disk.files import DISK, read
from proxy.disk.scope import Scope
from proxy.plan.planner import Planner
from proxy.util.bounded_read import LARGEST_CLIENT_CONFIG, read_file
from proxy.util.errors import Refusal

Data = dict[str, Any]

_ASCII_HINTS = {
    "`": ", where it has a code fence",
    "\\": ", where it has a backslash that is not doubled",
}


@dataclass(frozen=True)
class ClientConfigFile:
    """One version of a client's config file. An edit returns a new version, and writes nothing."""

    path: str
    content: bytes = b""

    @classmethod
    def read(cls, path: str) -> "ClientConfigFile":
        """Read the file at `path`. A missing file is treated as an empty one."""
        found = DISK.leaf(os.path.realpath(path))
        if found is None:
            return cls(path)
        if not isinstance(found, File):
            raise Refusal(f"{path} is not a regular file.")
        return cls(path, read_file(path, LARGEST_CLIENT_CONFIG))

    def data(self) -> Data:
        """Return a copy of the parsed data, which the caller can change and pass to `with_data`."""
        return deepcopy(self._data)

    def table(self, keys: Keys) -> Data:
        """Return the object at `keys` for reading only, or an empty one if it is missing."""
        found = self._data
        for key in keys:
            if not isinstance(found := found.get(key) or {}, dict):
                raise self._refusal(f'"{key}" should hold named entries, in {{ }}')
        return found

    def is_annotated(self, keys: Keys) -> bool:
        """Return True if removing the value at `keys` could remove the user's comments too."""
        try:
            return bool(self._format.is_annotated(decode_exactly(self.content).text, keys))
        except Refusal as refusal:
            raise self._refusal(refusal) from None

    def with_data(self, wanted: Data) -> "ClientConfigFile":
        """Return a version of this file that holds `wanted`, with the fewest edits to its text."""
        data, decoded = self._data, decode_exactly(self.content)
        try:
            text = self._edit_text(decoded.text, (), data, wanted)
            if self._format.load(text) != wanted:
                raise Refusal("Editing it would alter something else")
        except Refusal as refusal:
            raise self._refusal(refusal) from None
        return ClientConfigFile(self.path, decoded.encode(text))

    def save_over(self, old: "ClientConfigFile") -> str | None:
        """Write this version, and return the path of the backup if one was made.

        Refuse if the file on disk no longer matches `old`.
        """
        scope = Scope((os.path.dirname(self.path),), Settings(), unconfined=True)
        plan = Planner(scope, 0).plan(Write(self.path, File.of(self.content)))
        on_disk = plan.rewrite and plan.rewrite[0]
        if not plan.rewrite or (read(on_disk) if on_disk else b"") != old.content:
            raise Refusal(f"{self.path} changed meanwhile, so it is left as it is. Try again.")
        backup, steps = None, plan.steps
        if is_writegate_file(self.path) and not self.content:
            steps = (Put(plan.paths[0], on_disk, None),)
        elif on_disk:
            folder, name = os.path.split(self.path)
            number = max(self._backups(), default=0) + 1
            backup = os.path.join(os.path.realpath(folder), f"{name}.writegate-{number}.bak")
            steps = (Put(backup, None, on_disk), *steps)
        transaction = Transaction(secrets.token_hex(6), steps)
        try:
            transaction.run()
        except BaseException:
            transaction.roll_back()
            raise
        transaction.clean_up()
        return backup

    def last_backup(self) -> "ClientConfigFile | None":
        """Return this file with the content of its newest backup, or None if it has no backup."""
        backups = self._backups()
        return (
            ClientConfigFile(self.path, self.read(backups[max(backups)]).content)
            if backups
            else None
        )

    def _backups(self) -> dict[int, str]:
        paths = glob.glob(f"{glob.escape(self.path)}.writegate-*.bak")
        numbered = ((re.search(r"-([0-9]+)\.bak$", path), path) for path in paths)
        return {int(number[1]): path for number, path in numbered if number}

    @property
    def _format(self) -> ModuleType:
        return toml if self.path.lower().endswith(".toml") else jsonc

    @cached_property
    def _data(self) -> Data:
        text = ""
        try:
            data = self._format.load(text := decode_exactly(self.content).text)
        except Refusal as refusal:
            raise self._refusal(f"{refusal}{_character_hint(str(refusal), text)}") from None
        if not isinstance(data, dict):
            raise self._refusal("It should hold an object, in { } (at line 1)")
        return data

    def _refusal(self, cause: object) -> Refusal:
        return Refusal(f"{self.path}: {str(cause).rstrip('.')}. The file is left as it is.")

    def _edit_text(self, text: str, keys: Keys, old: Any, new: Any) -> str:
        """Return `text`, edited so that the value at `keys` changes from `old` to `new`."""
        edits = self._format
        if old == new:
            return text
        if isinstance(old, dict) and isinstance(new, dict):
            added = [key for key in new if key not in old]
            removed = [key for key in old if key not in new]
            common = [key for key in old if key in new]
        elif isinstance(old, list) and isinstance(new, list):
            # Elements that remain keep their lines, and therefore their comments.
            shorter = min(len(old), len(new))
            tail = next((n for n in range(shorter) if old[~n] != new[~n]), shorter)
            common = list(range(shorter - tail))
            added = list(range(shorter - tail, len(new) - tail))
            removed = list(reversed(range(shorter - tail, len(old) - tail)))
        else:
            return str(edits.replace(text, keys, new))
        for key in common:
            text = self._edit_text(text, (*keys, key), old[key], new[key])
        for key in added:
            text = edits.insert(text, (*keys, key), new[key])
        for key in removed:
            text = edits.remove(text, (*keys, key))
        return text


def _character_hint(message: str, text: str) -> str:
    """Return a clause that names the unexpected character at a parse error's position, or "".

    Pasted text often has curly quotes, no-break spaces or code fences, which are easy to miss.
    """
    place = re.search(r"line (\d+), column (\d+)", message)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isascii():
        return _ASCII_HINTS.get(found, "")
    return f", where it has a {unicodedata.name(found, 'stray byte').lower()}"


def is_writegate_file(path: str) -> bool:
    """Return True if the whole file belongs to Writegate, which removes it once it is empty."""
    return os.path.basename(path).startswith("writegate.")


def make_table(data: Data, keys: Keys) -> Data:
    """Return the object at `keys`, and create it in `data` if it is missing."""
    for key in keys:
        data[key] = data.get(key) or {}
        data = data[key]
    return data
