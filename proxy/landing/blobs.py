"""Hold the content that new commits need, and read from git what a merge needs."""

import hashlib
from collections.abc import Callable, Iterable

from proxy.change.nodes import File
from proxy.disk.files import read
from proxy.disk.git.command import lines
from proxy.disk.git.head_content import blob_id
from proxy.util.errors import Refusal
from proxy.util.units import MB

Git = Callable[..., bytes]  # This runs git with the arguments, and takes its input as `given`.


class GitBlobs:
    """File content by git's id. Nothing is written to the repository until a commit needs it."""

    def __init__(self, run: Git, object_format: str) -> None:
        self._git, self._algorithm = run, object_format
        self.unwritten: dict[str, File] = {}
        self._fetched: dict[str, bytes] = {}

    def add(self, content: File | bytes) -> str:
        """Return the id of this content, and remember the content under that id."""
        file = File.of(content) if isinstance(content, bytes) else content
        if file.size > MB:
            object_id = blob_id(file, like=hashlib.new(self._algorithm).hexdigest())
        else:
            stored = b"blob %d\0%b" % (file.size, read(file))
            object_id = hashlib.new(self._algorithm, stored, usedforsecurity=False).hexdigest()
        self.unwritten[object_id] = file
        return object_id

    def fetch(self, ids: Iterable[str]) -> None:
        """Read these blobs with one git process, so that `read` starts none for them."""
        wanted = {*ids} - self.unwritten.keys() - self._fetched.keys()
        self._fetched |= read_objects(self._git, wanted)

    def read(self, object_id: str) -> bytes:
        if object_id in self.unwritten:
            return read(self.unwritten[object_id])
        self.fetch([object_id])
        if object_id not in self._fetched:
            raise Refusal(f"The repository lacks the object {object_id}.")
        return self._fetched[object_id]


def read_objects(run: Git, ids: Iterable[str], largest: int | None = None) -> dict[str, bytes]:
    """Return the content of each object, apart from those that are missing or too large."""
    wanted = [*ids]
    if wanted and largest is not None:
        listed = run("cat-file", "--batch-check", given=lines(wanted)).decode().splitlines()
        found = (answer for answer in map(str.split, listed) if len(answer) == 3)
        wanted = [object_id for object_id, _, size in found if int(size) <= largest]
    output = run("cat-file", "--batch", given=lines(wanted)) if wanted else b""
    objects, position = {}, 0
    while position < len(output):
        start = output.index(b"\n", position) + 1
        object_id, *details = output[position:start].decode().split()
        position = start
        if len(details) == 2:
            objects[object_id] = output[start : start + int(details[1])]
            position += int(details[1]) + 1
    return objects
