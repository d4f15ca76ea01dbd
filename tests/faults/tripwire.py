"""Acting at the Nth step that a real process takes on the disk or the store.

Steps are seen from outside the product, at the calls into the system and SQLite, so a new step is
tried without anyone listing it. All of this runs in the forked process, as its `prepare`.
"""

import builtins
import ctypes
import errno
import itertools
import os
import signal
import sqlite3
import sys

from proxy import system
from proxy.system import libc, renaming

KILL = getattr(signal, "SIGKILL", 9)  # on Windows any other number ends a process outright
_CHANGING = {
    f"os.{name}"
    for name in (
        *("chmod", "chown", "link", "mkdir", "remove", "removexattr", "rename", "rmdir"),
        *("setxattr", "symlink", "truncate", "utime"),
    )
}


def at_step(number, action, note, onwards=False):
    """Call `action` before that step. `note` is a file that then names the step."""

    def step(index, what):
        if index == number or (onwards and index > number):
            note.write_text(what)
            action(what)

    at_every_step(step)


def at_every_step(action):
    counter, acting = itertools.count(), []

    def step(what, *subjects):
        what = " ".join([what, *(str(s) for s in subjects if isinstance(s, str | os.PathLike))])
        if not acting and not any(part in what for part in (".lock", "/running/", "__pycache__")):
            acting.append(True)
            try:
                action(next(counter), what)
            finally:
                acting.clear()

    def audit(event, arguments):
        if event in _CHANGING or (event == "open" and arguments[2] & os.O_CREAT):
            step(event, *arguments[:2])

    def before(owner, name):
        real = getattr(owner, name)
        setattr(owner, name, lambda *arguments: step(name) or real(*arguments))

    def opening(file, mode="r", *rest, real=builtins.open, **options):
        stream = real(file, mode, *rest, **options)
        if mode in ("wb", "xb") and isinstance(file, str):
            step("write", file)
        return stream

    class Connection(sqlite3.Connection):
        def execute(self, sql, *values):
            if sql.startswith(("BEGIN", "COMMIT")):
                step(f"sql {sql}")
            return super().execute(sql, *values)

    connect = sqlite3.connect
    sqlite3.connect = lambda *given, **options: connect(*given, factory=Connection, **options)
    builtins.open = opening
    before(os, "fsync")
    if system.WINDOWS:
        from proxy.system import windows

        before(windows, "replace_file")
    else:
        before(os, "mknod")
        before(renaming, "_rename")
    sys.addaudithook(audit)


def kill(_):
    os.kill(os.getpid(), KILL)


def interrupt(_):
    raise KeyboardInterrupt


def fail(what):
    if what.startswith("sql"):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_IOERR
        raise error
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def like_nfs():
    """A stand-in for a file system with no atomic swap and no rename that refuses to replace."""

    def unsupported(*_):
        ctypes.set_errno(errno.EINVAL)
        return -1

    libc.library.renameat2 = libc.library.renameatx_np = unsupported


def like_fat():
    """And with no hard links either."""

    def unsupported(*_, **__):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    like_nfs()
    os.link = unsupported


def together(*preparations):
    for prepare in filter(None, preparations):
        prepare()
