"""Build the seccomp filter that the kernel runs on a sandboxed command's system calls."""

import errno
import platform
import struct

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_AF_VSOCK = 40

# These are the numbers of `ioctl` and of `socket` in each system call ABI. All of the ABIs are
# little-endian.
_CALLS = {
    0xC000003E: ((16, 0x40000000 + 514), (41, 0x40000000 + 41)),  # x86-64, and x32
    0x40000003: ((54,), (359,)),  # i386
    0xC00000B7: ((29,), (198,)),  # Arm, 64 bits
    0x40000028: ((54,), (281,)),  # Arm, 32 bits
    0xC00000F3: ((29,), (198,)),  # RISC-V
    0xC0000015: ((54,), (326,)),  # POWER
}
_MACHINES = ("x86_64", "i686", "aarch64", "armv7l", "armv8l", "riscv64", "ppc64le")


def supports_this_machine() -> bool:
    """Return True if the filter supports this machine's architecture."""
    return platform.machine() in _MACHINES


def build_filter() -> bytes:
    """Return a filter that forbids injecting input into the terminal, and making a vsock socket.

    The command shares the terminal, so that resizing and job control work. The user's shell would
    run any injected input as soon as the run ended. A vsock socket leads to a virtual machine's
    host, whichever network it is made in.
    """
    program = [_load(_ARCHITECTURE)]
    for architecture, (ioctl_numbers, socket_numbers) in _CALLS.items():
        calls = [_load(_NUMBER)]
        for number in ioctl_numbers:
            calls += _when(number, _forbid(1, _TIOCSTI, _TIOCLINUX))
        for number in socket_numbers:
            calls += _when(number, _forbid(0, _AF_VSOCK))
        program += _when(architecture, [*calls, _return(_ALLOW)])
    return b"".join([*program, _return(_KILL)])


def _forbid(argument: int, *values: int) -> list[bytes]:
    """Fail the call if its argument at this position has one of the values, and else allow it."""
    # Only the low half of the argument is compared: the kernel reads no more of it.
    program = [_load(_ARGUMENTS + 8 * argument)]
    for value in values:
        program += _when(value, [_return(_FAIL | errno.EPERM)])
    return [*program, _return(_ALLOW)]


def _load(offset: int) -> bytes:
    return struct.pack("HBBI", _LOAD, 0, 0, offset)


def _when(value: int, then: list[bytes]) -> list[bytes]:
    return [struct.pack("HBBI", _JUMP_IF_EQUAL, 0, len(then), value), *then]


def _return(verdict: int) -> bytes:
    return struct.pack("HBBI", _RETURN, 0, 0, verdict)
