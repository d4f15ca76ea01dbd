"""Load the C library, for the Linux and macOS system calls that Python does not offer."""

import ctypes
import errno
import sys

AT_FDCWD = -2 if sys.platform == "darwin" else -100
# A system or a file system that lacks a call answers with one of these errors.
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)

if sys.platform != "win32":
    library = ctypes.CDLL(None, use_errno=True)
    library.realpath.restype = ctypes.c_char_p
