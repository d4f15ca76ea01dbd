"""Write new blobs and commits into the person's repository. No ref is moved."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from proxy.disk.files import open_content, read
from proxy.disk.git.command import git
from proxy.disk.git.entries import SUBMODULE, id_in, mode_in
from proxy.landing.blobs import GitBlobs
from proxy.landing.series import NewCommit
from proxy.util.errors import Refusal
from proxy.util.units import MB

# `git fast-import` builds commits on a ref. This one is reset at the end, so it is never written.
_REF = b"refs/writegate/landing"
_IDENTITY = re.compile(rb"([^<>\0]*?) ?<([^<>\0]*)> (\d+ [+-]\d{4})")
_NEEDS_ESCAPE = re.compile(rb'["\\\n]')


def write_commits(
    top: str,
    parent: str,
    commits: Sequence[NewCommit],
    blobs: GitBlobs,
    index_entries: Iterable[str],
    scratch: str,
) -> list[str]:
    """Write the commits on `parent`, and the blobs of the index entries. Return the commits' ids.

    One git process does it all, however many files and commits there are.
    """
    entries = [*index_entries, *(entry for commit in commits for entry in commit.changes.values())]
    ids = dict.fromkeys(id_in(entry) for entry in entries if mode_in(entry) != SUBMODULE)
    committer = _identity(top, "GIT_COMMITTER_IDENT") if commits else b""
    person = b"" if all(c.author for c in commits) else _identity(top, "GIT_AUTHOR_IDENT")
    with open(os.path.join(scratch, "import-stream"), "w+b") as stream:
        for file in filter(None, map(blobs.unwritten.get, ids)):
            stream.write(b"blob\ndata %d\n" % file.size)
            if file.size <= MB:
                stream.write(read(file))
            else:
                with open_content(file) as source:
                    shutil.copyfileobj(source, stream)
        if parent:
            stream.write(b"reset %b\nfrom %b\n\n" % (_REF, parent.encode()))
        for mark, commit in enumerate(commits, 1):
            _write_commit(stream, mark, commit, commit.author or person, committer)
        stream.write(b"reset %b\n\ndone\n" % _REF)
        stream.seek(0)
        options = "--quiet", "--done", "--date-format=raw-permissive"
        exact_names = "-c", "core.ignoreCase=false"
        return git(top, *exact_names, "fast-import", *options, given=stream).decode().split()


def _write_commit(
    stream: BinaryIO, mark: int, commit: NewCommit, author: bytes, committer: bytes
) -> None:
    name, address, time = _parts(author)
    if b"\0" in commit.message + commit.encoding:
        raise Refusal("A commit's message holds a NUL byte, which git does not allow.")
    stream.write(b"commit %b\nmark :%d\n" % (_REF, mark))
    stream.write(b"author %b <%b> %b\ncommitter %b\n" % (name, address, time, committer))
    if commit.encoding:
        stream.write(b"encoding %b\n" % commit.encoding)
    stream.write(b"data %d\n%b\n" % (len(commit.message), commit.message))
    # Removals come first, so that a file can take the place of a folder.
    for path, entry in sorted(commit.changes.items(), key=lambda change: bool(change[1])):
        quoted = _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
        stream.write(b'%b "%b"\n' % (b"M " + entry.encode() if entry else b"D", quoted))
    stream.write(b"\nget-mark :%d\n" % mark)


def signed(top: str, parent: str, commits: Sequence[NewCommit], ids: Sequence[str]) -> list[str]:
    """Make each commit again with a signature. Git signs only one commit in a process."""
    made = []
    for commit, unsigned in zip(commits, ids, strict=True):
        variables = {}
        if commit.author:
            name, address, time = map(os.fsdecode, _parts(commit.author))
            variables = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address}
            variables["GIT_AUTHOR_DATE"] = f"@{time}"
        encoding = f"i18n.commitEncoding={os.fsdecode(commit.encoding) or 'UTF-8'}"
        parents = ("-p", parent) if parent else ()
        arguments = "-c", encoding, "commit-tree", "-S", *parents, f"{unsigned}^{{tree}}"
        try:
            parent = git(top, *arguments, given=commit.message, variables=variables).decode()[:-1]
        except Refusal as refusal:
            raise Refusal(f"The commits could not be signed. {refusal}") from None
        made.append(parent)
    return made


def _parts(identity: bytes) -> tuple[bytes, ...]:
    if not (found := _IDENTITY.fullmatch(identity)):
        raise Refusal("One of the task's commits has a malformed author. Use --squash.")
    return found.groups()


def _identity(top: str, variable: str) -> bytes:
    try:
        return git(top, "var", variable).rstrip(b"\n")
    except Refusal:
        raise Refusal("Git does not know who you are. Set user.name and user.email.") from None
