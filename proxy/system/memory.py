"""Give freed memory back to the system."""

import sys

from proxy.system import libc


def release_unused() -> None:
    """Return the C library's free pages, which glibc keeps after a burst of allocations."""
    if sys.platform == "linux" and hasattr(libc.library, "malloc_trim"):
        libc.library.malloc_trim(0)
