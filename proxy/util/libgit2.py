"""libgit2, through pygit2. It is slow to import, so import this where it is first needed.

pygit2 loads the system's certificates as it is imported, and raises if they are missing or damaged.
Writegate never connects through it, so it is shown a folder that holds none.
"""

import os
import ssl

__all__ = ["pygit2"]

_system_paths = ssl.get_default_verify_paths
_none = _system_paths()._replace(cafile=None, capath=os.path.abspath(os.sep))  # type: ignore[arg-type]
ssl.get_default_verify_paths = lambda: _none
try:
    import pygit2
finally:
    ssl.get_default_verify_paths = _system_paths
