"""Write the refs of a repository that uses reftable as plain files, for a private repository.

Plain files can be read and written from outside without running git on the private repository.
"""

import os
import re
from pathlib import Path

from proxy.disk.git.command import query
from proxy.disk.git.repository import Repository

_MAX_REFLOG_ENTRIES = 1000
_PER_WORK_TREE = (b"refs/bisect/", b"refs/worktree/", b"refs/rewritten/")
_REFLOG_ENTRY = re.compile(rb"(?m)^(\w+)\0(.*)\0.*@\{(\d+ [-+]\d+)\}\0(.*)$")


def write_as_files(real: Repository, target: str) -> None:
    """Write HEAD, every ref, and the reflogs of HEAD and the stash into the git dir `target`."""
    options = "--include-root-refs", "--format=%(objectname) %(refname) %(symref)"
    head = real.head()
    files, packed, names = {}, [], set()
    for line in query(real.top, "for-each-ref", *options).splitlines():
        object_id, name, pointed_to = line.split(b" ")
        names.add(os.fsdecode(name))
        if pointed_to:
            files[os.fsdecode(name)] = b"ref: %s\n" % pointed_to
        elif name.startswith(_PER_WORK_TREE) or not name.startswith(b"refs/"):
            files[os.fsdecode(name)] = object_id + b"\n"
        else:
            packed.append(b"%s %s\n" % (object_id, name))
    files["packed-refs"] = b"".join(packed)
    files["HEAD"] = os.fsencode(f"ref: {head.branch}\n" if head.branch else f"{head.commit}\n")
    files |= {f"logs/{name}": _reflog(real, name) for name in names & {"HEAD", "refs/stash"}}
    for path, content in files.items():
        (place := Path(target, path)).parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(content)


def _reflog(real: Repository, name: str) -> bytes:
    options = "--walk-reflogs", "--no-show-signature", "--date=raw", f"-{_MAX_REFLOG_ENTRIES}"
    listed = query(real.top, "log", *options, "--format=%H%x00%gn <%ge>%x00%gD%x00%gs", name, "--")
    lines, old = [], b""
    for new, who, when, message in reversed(_REFLOG_ENTRY.findall(listed)):
        lines.append(b"%s %s %s %s\t%s\n" % (old or b"0" * len(new), new, who, when, message))
        old = new
    return b"".join(lines)
