"""Listening sockets through psutil, process by process: on macOS its system-wide call needs root."""

from collections.abc import Iterable
from contextlib import suppress

import psutil

from wtrun.ports.listener import Listener


def held_by(pids: Iterable[int]) -> list[Listener]:
    held = []
    for pid in sorted(pids):
        with suppress(psutil.Error, OSError):
            for found in psutil.Process(pid).net_connections("tcp"):
                if found.status == psutil.CONN_LISTEN and found.laddr:
                    held.append(Listener(found.laddr.ip, found.laddr.port, 0, pid, found.fd))
    return held


def is_open(listener: Listener) -> bool:
    return any(found.port == listener.port for found in held_by([listener.pid]))


def is_listened_on(port: int) -> bool:
    return bool(on_port(port))


def on_port(port: int) -> list[Listener]:
    """Only this user's can be seen."""
    return strangers(port, ())


def strangers(port: int, pids: Iterable[int]) -> list[Listener]:
    """Listeners on the port that none of these processes holds."""
    ours = set(pids)
    found = [listener for listener in held_by(set(psutil.pids()) - ours) if listener.port == port]
    return [listener for listener in found if not _descends_from(listener.pid, ours)]


def _descends_from(pid: int, ancestors: set[int]) -> bool:
    """The search takes long enough for a server to fork its workers."""
    try:
        return any(parent.pid in ancestors for parent in psutil.Process(pid).parents())
    except psutil.Error:
        return True
