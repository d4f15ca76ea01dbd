"""Find the repositories and worktrees that lie in ignored folders, such as `.claude/worktrees/x`.

Such a repository is *enclosed*. Its files are someone's work, though the outer one ignores them.
"""

from collections import deque
from contextlib import suppress

from proxy.change.trees import joined
from proxy.disk.git.dirs import GIT_FILE
from proxy.disk.ignore.generated import is_generated
from proxy.disk.nofollow import ChangedWhileRead, OpenFolder, open_folder
from proxy.util.units import KB

DEEPEST = 4  # A repository is looked for at most this many folders below the ignored one.
_MOST_FOLDERS, _MOST_NAMES = 1000, 1000  # The second limit is for one folder.


def enclosed_repositories(root: str, ignored: str) -> list[str]:
    """Return the tops of the repositories at or under the folder `ignored`, relative to `root`.

    No link is followed, and no generated folder is searched.
    """
    found, waiting = list[str](), deque([(ignored, 0)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            break
        path, depth = waiting.popleft()
        with suppress(OSError, ChangedWhileRead), open_folder(root, path) as folder:
            if _is_top(folder):
                found.append(path)
            elif depth < DEEPEST and not is_generated(path.rpartition("/")[2], folder):
                listing = folder.listing(_MOST_NAMES).items()
                names = sorted(n for n, entry in listing if entry.is_dir(follow_symlinks=False))
                waiting += ((joined(path, name), depth + 1) for name in names)
    return found


def _is_top(folder: OpenFolder) -> bool:
    """Tell a repository from a folder with an empty `.git`, which some caches have."""
    if ".git" not in folder:
        return False
    with suppress(OSError), folder.open_subfolder(".git"):
        return True
    return bool(GIT_FILE.match(folder.read(".git", 8 * KB)[0]))
