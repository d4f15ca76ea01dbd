"""Check a client's set-up for problems that can be found without starting a server or a hook."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from console.setup.findings import Finding, ok, warning
from proxy.util.paths import state_folder, within
from proxy.util.units import count

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")  # Only Linux has this file.


def wide_roots(roots: Sequence[str], reinstall: str) -> Iterator[Finding]:
    """Warn about each root that contains the whole home folder."""
    for root in roots:
        if within(os.path.realpath(os.path.expanduser("~")), root):
            yield warning(
                f"The root {root} holds your whole home folder: the agent can read your keys.",
                f"Name only the folders that it needs. {reinstall}",
            )


def not_plain_json(content: bytes, title: str) -> Iterator[Finding]:
    """Warn if the config is not plain JSON, for a client that accepts nothing else."""
    try:
        json.loads(content.decode(errors="replace"))
    except json.JSONDecodeError as error:
        yield warning(
            f"{title} reads only plain JSON, and line {error.lineno} of its config is not.",
            "Take out comments and trailing commas, and save it as UTF-8 with no byte order mark.",
        )


def needs_path(program: str, env: Mapping[str, str], reinstall: str) -> Iterator[Finding]:
    """Warn if the program is found only through this terminal's PATH.

    The doctor's trial inherits that PATH, so the trial would pass where a desktop client fails.
    """
    if "PATH" in env or os.path.dirname(program) or shutil.which(program, path=os.defpath):
        return
    if found := shutil.which(program):
        yield warning(
            f"{program} is found on this terminal's PATH, which a client may not have.",
            f"Give its whole path, {found}. {reinstall}",
        )


def other_queue(state: str, reinstall: str) -> Iterator[Finding]:
    """Warn if `state` is not the state folder that a console started here would use."""
    if state != state_folder():
        yield warning(
            f"It queues in {state}, and a console started here looks in {state_folder()}.",
            f"Set WRITEGATE_HOME to the first for the console, or use the second. {reinstall}",
        )


def watch_limit(roots: Sequence[str]) -> Iterator[Finding]:
    """Warn if the roots have more folders than half of the system's inotify watch limit.

    Each folder takes one watch, even an ignored folder, and editors need about as many again.
    """
    if not (any(map(os.path.isdir, roots)) and WATCH_LIMIT.exists()):
        return
    limit = int(WATCH_LIMIT.read_text())
    outermost = {r for r in roots if not any(r != other and within(r, other) for other in roots)}
    folders = (None for root in outermost for _ in os.walk(root))
    if (found := len(list(islice(folders, limit // 2 + 1)))) > limit // 2:
        yield warning(
            f"The roots hold at least {found:,} folders and all your programs together may watch "
            f"{limit:,}, so the console may miss changes made outside the gate.",
            f"Run `sudo sysctl fs.inotify.max_user_watches={max(4 * limit, 524_288)}`, and put "
            "that setting in /etc/sysctl.conf to keep it.",
        )
    else:
        yield ok(f"The roots hold {count(found, 'folder')}, within the watch limit of {limit:,}.")
