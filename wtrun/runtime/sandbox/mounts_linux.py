"""A private view of the file system in which only chosen folders are writable. Needs Linux 5.12."""

import os
import struct
from collections.abc import Sequence

from wtrun.runtime.sandbox.kernel_linux import call, drop_capabilities_at_exec

Mount = tuple[str, str, bool]  # Source, target, and whether it is writable.

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_HERE, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_CLONE, _FROM_DESCRIPTOR, _READ_ONLY, _PRIVATE = 1, 4, 1, 1 << 18


def enter_read_only_view(mounts: Sequence[Mount]) -> None:
    cwd = os.getcwd()
    _enter_namespaces()
    _change(_HERE, b"/", propagation=_PRIVATE)  # Or a disk mounted later would arrive writable.
    copies = [_copy(source, writable=writable) for source, _, writable in mounts]
    _change(_HERE, b"/", attributes=_READ_ONLY)
    for copy, (_, target, _) in zip(copies, mounts, strict=True):
        call("move_mount", copy, b"", _HERE, os.fsencode(target), _FROM_DESCRIPTOR)
        os.close(copy)
    os.chdir(cwd)  # The working directory was still on the mount underneath.
    drop_capabilities_at_exec()


def _enter_namespaces() -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NEW_USERS | _NEW_MOUNTS | _NEW_IPC)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        path = f"/proc/self/{name}"
        try:
            with open(path, "w") as file:
                file.write(text)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None


def _copy(path: str, *, writable: bool) -> int:
    copy = call("open_tree", _HERE, os.fsencode(path), _CLONE | _RECURSIVE)
    if not writable:
        _change(copy, b"", attributes=_READ_ONLY)
    return copy


def _change(start: int, path: bytes, *, attributes: int = 0, propagation: int = 0) -> None:
    change = struct.pack("4Q", attributes, 0, propagation, 0)
    call("mount_setattr", start, path, _RECURSIVE | _EMPTY_PATH, change, len(change))
