"""Save dataclasses as small JSON files, and check their types when loading them.

The standard library does the JSON, since msgspec cannot encode a path that is not UTF-8.
"""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from proxy.util.atomic import write_atomic

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Record = TypeVar("_Record", bound="DataclassInstance")


def save_record(
    path: Path, record: "DataclassInstance", sync: Callable[[list[str]], object] | None = None
) -> None:
    write_atomic(path, json.dumps(asdict(record)).encode(), sync=sync)


def load_record(path: Path, kind: type[_Record]) -> _Record | None:
    """Return the record, or None if the file is missing or damaged. Unknown keys are ignored."""
    import msgspec  # msgspec is slow to import, and most commands read no record.

    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (FileNotFoundError, NotADirectoryError, ValueError, msgspec.ValidationError):
        return None
