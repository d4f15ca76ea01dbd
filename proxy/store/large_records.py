"""Store records that are too large for the database as compressed files.

An example is the plan that deletes a folder of 100,000 files.
"""

import os
import zlib
from functools import cached_property
from pathlib import Path

from proxy.change.nodes import File
from proxy.store.blobs import Blobs
from proxy.store.errors import state_folder_error
from proxy.util.units import KB

LARGEST_IN_QUEUE = 64 * KB


class LargeRecords:
    """Large records, which are pruned like content. SQLite would never release their space.

    Large records are saved inside transactions, so they have a blob store of their own, whose lock
    is never held for long.
    """

    def __init__(self, home: str) -> None:
        self.folder = os.path.join(home, "shelf")

    @cached_property
    def blobs(self) -> Blobs:
        try:
            return Blobs(self.folder)
        except OSError as error:
            raise state_folder_error(error) from None

    def put(self, text: str) -> str | None:
        """Save a record and return its digest, or return None if it fits in the database."""
        if len(text) <= LARGEST_IN_QUEUE:
            return None
        packed = File.of(zlib.compress(text.encode(), 1))
        self.blobs.save([packed])
        return packed.digest

    def get(self, digest: str) -> str | None:
        """Return the record, or None if it has been pruned or is damaged."""
        try:
            return zlib.decompress(Path(self.blobs.path(digest)).read_bytes()).decode()
        except (FileNotFoundError, zlib.error):
            return None
