"""Hide the differences between Linux, macOS and Windows. This module has the basic constants."""

import os
import sys

WINDOWS = sys.platform == "win32"
IGNORES_CASE = sys.platform != "linux"
MAX_PATH_LENGTH = {"win32": 260, "darwin": 1024}.get(sys.platform, 4096)
DEFAULT_EDITOR = "notepad" if WINDOWS else "vi"
# On Windows, Python would give a folder of mode 700 an access list that no `chmod` takes away.
PRIVATE_FOLDER = 0o777 if WINDOWS else 0o700

UMASK = os.umask(0o077)
os.umask(UMASK)
