"""What Wine lacks and Windows has. Python under Wine loads this as `sitecustomize`."""

import os


def _parent():
    import psutil

    return psutil.Process().ppid()


os.getppid = _parent  # Python's own takes a snapshot of the process, which aborts Wine
