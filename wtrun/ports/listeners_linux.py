"""Listening sockets on Linux."""

import os
import struct
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
lazy import socket

from wtrun.ports.listener import Listener

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP, _ERROR, _DONE, _LISTEN = 4, 20, 0x301, 2, 3, 10
_NOT_V6_ONLY = struct.pack("HHB", 5, 11, 0)  # The attribute INET_DIAG_SKV6ONLY, set to 0.


def held_by(pids: Iterable[int]) -> list[Listener]:
    holders = _sockets(pids)
    return _with_holders(find(inodes=holders), holders) if holders else []


def is_open(listener: Listener) -> bool:
    try:
        return os.readlink(f"/proc/{listener.pid}/fd/{listener.fd}") == f"socket:[{listener.inode}]"
    except PermissionError:  # A sandbox hides the descriptors of processes outside it.
        return bool(find(port=listener.port, inodes={listener.inode}))
    except OSError:
        return False


def is_listened_on(port: int) -> bool:
    return bool(find(port=port))


def on_port(port: int) -> list[Listener]:
    """With pid 0 where the owner cannot be seen."""
    found = find(port=port)
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()] if found else []
    return _with_holders(found, _sockets(pids))


def strangers(port: int, pids: Iterable[int]) -> list[Listener]:
    """Listeners on the port that none of these processes holds."""
    found = find(port=port)
    ours = _sockets(pids if found else ())
    unheld = {listener.inode for listener in found} - ours.keys()
    # One of ours that closed during the search is unheld too, but it is no longer there.
    return find(port=port, inodes=unheld) if unheld else []


def find(*, port: int = 0, inodes: Container[int] | None = None) -> list[Listener]:
    """The machine's listeners: all, or those on a port, or those among some sockets."""
    try:
        return list(_ask_kernel(port, inodes))
    except OSError:  # gVisor has no socket diagnostics, and sandboxes deny netlink.
        on_the_port = (found for found in _read_tables() if port in (0, found.port))
        return [found for found in on_the_port if inodes is None or found.inode in inodes]


def _sockets(pids: Iterable[int]) -> dict[int, tuple[int, int]]:
    """For each socket's inode, the lowest pid that holds it, and as which descriptor."""
    holders: dict[int, tuple[int, int]] = {}
    for pid in sorted(pids):
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                if (target := _target(pid, fd)).startswith("socket:["):
                    holders.setdefault(int(target[8:-1]), (pid, int(fd)))
    return holders


def _with_holders(found: Iterable[Listener], holders: Mapping[int, tuple[int, int]]) -> list[Listener]:
    held = [
        listener._replace(pid=holder[0], fd=holder[1])
        if (holder := holders.get(listener.inode))
        else listener
        for listener in found
    ]
    return sorted(held, key=lambda listener: (listener.pid, listener.fd))


def _ask_kernel(port: int, inodes: Container[int] | None) -> Iterator[Listener]:
    """Unlike /proc/net/tcp, this does not walk the table of every connection."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
            header = struct.pack("IHHII", 72, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP, 0, 0)
            request = struct.pack("BBxxI2s46x", family, socket.IPPROTO_TCP, 1 << _LISTEN, port.to_bytes(2))
            kernel.send(header + request)
            for reply in _replies(kernel.fileno()):
                inode = struct.unpack_from("I", reply, 68)[0]
                if inodes is None or inode in inodes:
                    host = socket.inet_ntop(family, reply[8 : 8 + size])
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
