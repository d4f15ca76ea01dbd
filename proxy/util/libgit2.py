"""Import pygit2, the binding to libgit2, so that it does not need the system's certificates.

pygit2 loads the certificates as it is imported, and raises if they are missing or damaged.
Writegate never uses pygit2 to connect, so pygit2 is given a folder that holds no certificates.

The import is slow, so import this module only where it is first needed.
"""

import os
import ssl

__all__ = ["pygit2"]

_system_paths = ssl.get_default_verify_paths
_empty = _system_paths()._replace(cafile=None, capath=os.path.abspath(os.sep))  # type: ignore[arg-type]
ssl.get_default_verify_paths = lambda: _empty
try:
    import pygit2
finally:
    ssl.get_default_verify_paths = _system_paths
