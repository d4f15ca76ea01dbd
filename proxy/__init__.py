"""Everything between an agent and the disk."""

import sys

from proxy.moved import OldPaths

__version__ = "0.2.0"

sys.meta_path.append(OldPaths())
