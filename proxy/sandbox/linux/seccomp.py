"""Build the seccomp filter that the kernel runs on a sandboxed command's system calls."""

import errno
import platform
import struct

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C

# These are the numbers of `ioctl` in each system call ABI. All of the ABIs are little-endian.
_IOCTL = {
    0xC000003E: (16, 0x40000000 + 514),  # x86-64, and x32
    0x40000003: (54,),  # i386
    0xC00000B7: (29,),  # Arm, 64 bits
    0x40000028: (54,),  # Arm, 32 bits
    0xC00000F3: (29,),  # RISC-V
    0xC0000015: (54,),  # POWER
}
_MACHINES = ("x86_64", "i686", "aarch64", "armv7l", "armv8l", "riscv64", "ppc64le")


def supports_this_machine() -> bool:
    """Return True if the terminal filter supports this machine's architecture."""
    return platform.machine() in _MACHINES


def terminal_guard() -> bytes:
    """Return a filter that stops the command from injecting input into the terminal.

    The command shares the terminal, so that resizing and job control work. The user's shell would
    run any injected input as soon as the run ended.
    """
    program = [_load(_ARCHITECTURE)]
    for architecture, numbers in _IOCTL.items():
        # Only the low half of the request is compared: the kernel reads no more of it.
        request = [_load(_ARGUMENTS + 8)]
        for forbidden in (_TIOCSTI, _TIOCLINUX):
            request += _when(forbidden, [_return(_FAIL | errno.EPERM)])
        calls = [_load(_NUMBER)]
        for number in numbers:
            calls += _when(number, [*request, _return(_ALLOW)])
        program += _when(architecture, [*calls, _return(_ALLOW)])
    return b"".join([*program, _return(_KILL)])


def _load(offset: int) -> bytes:
    return struct.pack("HBBI", _LOAD, 0, 0, offset)


def _when(value: int, then: list[bytes]) -> list[bytes]:
    return [struct.pack("HBBI", _JUMP_IF_EQUAL, 0, len(then), value), *then]


def _return(verdict: int) -> bytes:
    return struct.pack("HBBI", _RETURN, 0, 0, verdict)
