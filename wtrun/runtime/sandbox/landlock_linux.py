"""Landlock rules that deny every write outside chosen folders, and leave reading and the network alone."""

import errno
import fcntl
import os
import struct
from collections.abc import Sequence
from contextlib import suppress

from wtrun.runtime.sandbox.kernel_linux import call

_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDERS = sum(1 << bit for bit in range(4, 14))  # Remove, make each kind of file, and move.
_SCOPE_SIGNAL = 1 << 1
_WITH_MOVES, _WITH_TRUNCATE, _WITH_SCOPES = 2, 3, 6  # The versions that brought them.
_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts")


def is_available() -> bool:
    with suppress(OSError):
        return bool(_version())
    return False


def restrict(writable: Sequence[str]) -> None:
    version = _version()
    on_files = _WRITE_FILE | (_TRUNCATE if version >= _WITH_TRUNCATE else 0)
    handled = struct.pack(
        "3Q", on_files | _CHANGE_FOLDERS, 0, _SCOPE_SIGNAL if version >= _WITH_SCOPES else 0
    )
    ruleset = call("landlock_create_ruleset", handled, len(handled), 0)
    for folder in writable:
        _allow(ruleset, folder, on_files | _CHANGE_FOLDERS)
    for path in [f"/dev/{name}" for name in _DEVICES] + _output_streams():
        with suppress(OSError):  # Missing, or a pipe, which needs no rule.
            _allow(ruleset, path, on_files)
    call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _version() -> int:
    version = call("landlock_create_ruleset", None, 0, _ASK_VERSION)
    if version < _WITH_MOVES:  # It would refuse every move between folders, even writable ones.
        raise OSError(errno.ENOSYS, "it needs Linux 5.19", "landlock_create_ruleset")
    return version


def _output_streams() -> list[str]:
    """Scripts open /dev/stderr by name, and the caller may have sent it to a file."""
    paths = []
    for descriptor in (1, 2):
        with suppress(OSError):
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                paths.append(f"/proc/self/fd/{descriptor}")
    return paths


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        call("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
