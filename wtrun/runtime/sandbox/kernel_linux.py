"""The system calls of a confinement, which Python's library lacks."""

import ctypes
import errno
import os
import struct

# The same on every architecture that wtrun runs on.
_NUMBERS = {"open_tree": 428, "move_mount": 429, "mount_setattr": 442}
_NUMBERS |= {"landlock_create_ruleset": 444, "landlock_add_rule": 445, "landlock_restrict_self": 446}
_PR_SET_SECCOMP, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 24, 38, 2
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_IOCTL = {"x86_64": (16, 54, 0x40000202), "aarch64": (29, 54)}  # With the 32-bit ABIs that each can run.

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | None) -> int:
    """Raises OSError, with the call's name as its file name."""
    function, leading = (_libc.syscall, [_NUMBERS[name]]) if name in _NUMBERS else (getattr(_libc, name), [])
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in (*leading, *arguments)]
    result: int = function(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
    return result


def forbid_new_privileges() -> None:
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def drop_capabilities_at_exec() -> None:
    """Otherwise root would keep them, and could make its mounts writable again."""
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)


def forbid_typing_into_the_terminal() -> None:
    """What a command pushed into the terminal's input, the caller's shell would run afterwards."""
    numbers = _IOCTL.get(os.uname().machine)
    if not numbers:
        raise OSError(errno.ENOSYS, "only x86_64 and aarch64 are supported", "seccomp")
    load, jump_if_equal, give, allow, refuse = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000 | errno.EPERM
    instructions = (
        (load, 0, 0, 0),  # The call.
        *((jump_if_equal, len(numbers) - place, 0, number) for place, number in enumerate(numbers)),
        (give, 0, 0, allow),
        (load, 0, 0, 24),  # Its second argument, the request.
        (jump_if_equal, 2, 0, _TIOCSTI),
        (jump_if_equal, 1, 0, _TIOCLINUX),
        (give, 0, 0, allow),
        (give, 0, 0, refuse),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    description = struct.pack("HP", len(instructions), ctypes.addressof(code))
    call("prctl", _PR_SET_SECCOMP, _MODE_FILTER, description, 0, 0)
