"""The two filters that the kernel runs on a command's system calls."""

import errno
import platform
import struct

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _NOTIFY, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_AT_REMOVEDIR = 0x200
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C

# The numbers of `ioctl` for each way to call the kernel. All of these are little-endian.
_IOCTL = {
    0xC000003E: (16, 0x40000000 + 514),  # x86-64, and x32
    0x40000003: (54,),  # i386
    0xC00000B7: (29,),  # Arm, 64 bits
    0x40000028: (54,),  # Arm, 32 bits
    0xC00000F3: (29,),  # RISC-V
    0xC0000015: (54,),  # POWER
}
_MACHINES = ("x86_64", "i686", "aarch64", "armv7l", "armv8l", "riscv64", "ppc64le")

# A machine's own way to call the kernel, and its numbers for `seccomp`, `unlinkat` and `rmdir`.
_REMOVAL = {"x86_64": (0xC000003E, 317, 263, 84), "aarch64": (0xC00000B7, 277, 35, None)}


def is_known() -> bool:
    return platform.machine() in _MACHINES


def terminal_guard() -> bytes:
    """Keeps the command from typing into the terminal. It shares that, so that resizing and job
    control work, and the person's shell would run what it typed as soon as the run ended."""
    program = [_load(_ARCHITECTURE)]
    for architecture, numbers in _IOCTL.items():
        # Only the low half of the request is compared: the kernel reads no more of it.
        request = [_load(_ARGUMENTS + 8)]
        for forbidden in (_TIOCSTI, _TIOCLINUX):
            request += _when(forbidden, [_end(_FAIL | errno.EPERM)])
        calls = [_load(_NUMBER)]
        for number in numbers:
            calls += _when(number, [*request, _end(_ALLOW)])
        program += _when(architecture, [*calls, _end(_ALLOW)])
    return b"".join([*program, _end(_KILL)])


def removal_watch() -> tuple[int, int, bytes] | None:
    """Holds each removal of a folder until `init.py` has seen it. With the filter come the numbers
    of `seccomp` and `unlinkat`."""
    if platform.machine() not in _REMOVAL:
        return None
    architecture, install, unlinkat, rmdir = _REMOVAL[platform.machine()]
    calls = [_load(_NUMBER), *(_when(rmdir, [_end(_NOTIFY)]) if rmdir else ())]
    calls += _when(unlinkat, [_load(_ARGUMENTS + 16), *_when(_AT_REMOVEDIR, [_end(_NOTIFY)])])
    program = [_load(_ARCHITECTURE), *_when(architecture, calls), _end(_ALLOW)]
    return install, unlinkat, b"".join(program)


def _load(offset: int) -> bytes:
    return struct.pack("HBBI", _LOAD, 0, 0, offset)


def _when(value: int, then: list[bytes]) -> list[bytes]:
    return [struct.pack("HBBI", _JUMP_IF_EQUAL, 0, len(then), value), *then]


def _end(verdict: int) -> bytes:
    return struct.pack("HBBI", _RETURN, 0, 0, verdict)
