"""Listening sockets on Linux."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from wtrun.ports.listener import Listener

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP, _ERROR, _DONE, _LISTEN = 4, 20, 0x301, 2, 3, 10
_NOT_V6_ONLY = struct.pack("HHB", 5, 11, 0)  # The attribute INET_DIAG_SKV6ONLY, set to 0.


def held_by(pids: Iterable[int], among: Iterable[Listener] | None = None) -> list[Listener]:
    unowned = {f"socket:[{found.inode}]": found for found in (everyone() if among is None else among)}
    held = []
    for pid in sorted(pids):
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd") if unowned else ():
                if found := unowned.pop(_target(pid, fd), None):
                    held.append(found._replace(pid=pid, fd=int(fd)))
    return held


def is_open(listener: Listener) -> bool:
    try:
        return os.readlink(f"/proc/{listener.pid}/fd/{listener.fd}") == f"socket:[{listener.inode}]"
    except PermissionError:  # A sandbox hides the descriptors of processes outside it.
        return any(found.inode == listener.inode for found in everyone())
    except OSError:
        return False


def is_listened_on(port: int) -> bool:
    return any(listener.port == port for listener in everyone())


def on_port(port: int) -> list[Listener]:
    """With pid 0 where the owner cannot be seen."""
    found = [listener for listener in everyone() if listener.port == port]
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()] if found else []
    owned = {listener.inode: listener for listener in held_by(pids, found)}
    return [owned.get(listener.inode, listener) for listener in found]


def strangers(port: int, pids: Iterable[int]) -> list[Listener]:
    """Listeners on the port that none of these processes holds."""
    found = [listener for listener in everyone() if listener.port == port]
    ours = {listener.inode for listener in held_by(pids, found)}
    unheld = {listener for listener in found if listener.inode not in ours}
    # One of ours that closed during the search is unheld too, but it is no longer there.
    return list(unheld.intersection(everyone())) if unheld else []


def everyone() -> list[Listener]:
    try:
        return list(_ask_kernel())
    except OSError:  # gVisor has no socket diagnostics, and sandboxes deny netlink.
        return list(_read_tables())


def _ask_kernel() -> Iterator[Listener]:
    """Unlike /proc/net/tcp, this does not walk the table of every connection."""
    import socket

    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
            header = struct.pack("IHHII", 72, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP, 0, 0)
            kernel.send(header + struct.pack("BBxxI48x", family, socket.IPPROTO_TCP, 1 << _LISTEN))
            for reply in _replies(kernel.fileno()):
                host = socket.inet_ntop(family, reply[8 : 8 + size])
                inode = struct.unpack_from("I", reply, 68)[0]
                yield Listener(host, int.from_bytes(reply[4:6]), inode, dual=_NOT_V6_ONLY in reply[72:])


def _replies(kernel: int) -> Iterator[bytes]:
    while data := os.read(kernel, 1 << 15):
        offset = 0
        while offset < len(data):
            length, kind = struct.unpack_from("IH", data, offset)
            if kind in (_DONE, _ERROR):
                if code := struct.unpack_from("i", data, offset + 16)[0]:
                    raise OSError(-code, os.strerror(-code))
                return
            yield data[offset + 16 : offset + length]
            offset += (length + 3) & ~3


def _read_tables() -> Iterator[Listener]:
    import socket

    for name, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(FileNotFoundError), open(f"/proc/net/{name}") as table:
            for fields in map(str.split, table):
                if fields[3] == "0A":
                    words, port = fields[1].split(":")
                    raw = b"".join(
                        struct.pack("I", int(words[i : i + 8], 16)) for i in range(0, len(words), 8)
                    )
                    yield Listener(socket.inet_ntop(family, raw), int(port, 16), int(fields[9]))


def _target(pid: int, fd: int | str) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/{fd}")
    except OSError:
        return ""
