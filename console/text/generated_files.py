"""Recognise lockfiles and other files that a tool writes, which a review shows last and folded.

Only the path counts. A comment in a file, or a line in `.gitattributes`, is the agent's to write,
and would let it fold a file with any name.
"""

import os

from proxy.disk.install_commands import LOCKFILES
from proxy.util.paths import relative, within

_NAMES = frozenset(
    {
        *LOCKFILES,
        *("flake.lock", "pylock.toml", "conda-lock.yml", "go.work.sum", "packages.lock.json"),
        *("gradle.lockfile", ".terraform.lock.hcl", "MODULE.bazel.lock", "renv.lock"),
    }
)
_ENDINGS = (
    *(".min.js", ".min.mjs", ".min.css", ".js.map", ".mjs.map", ".css.map", ".ts.map"),
    *(".pb.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py"),
    *(".g.dart", ".freezed.dart", ".g.cs", ".Designer.cs", ".gen.go", ".gen.ts", ".tsbuildinfo"),
)
_FOLDERS = frozenset({"dist", "node_modules", "__generated__", "__pycache__"})


def is_generated(path: str, root: str) -> bool:
    """Return True if the path is named like a tool's output. Folders above `root` do not count."""
    folder, name = os.path.split(path)
    if name in _NAMES or name.endswith(_ENDINGS) or ".generated." in name:
        return True
    if _FOLDERS.isdisjoint(folder.split(os.sep)) or not within(folder, root):
        return False
    return not _FOLDERS.isdisjoint(relative(folder, root).split("/"))
