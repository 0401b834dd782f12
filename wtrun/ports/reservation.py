"""Holding a port by binding it, on IPv4 and IPv6."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from wtrun.errors import LaunchError
from wtrun.ports import locks

LOOPBACK = ("127.0.0.1", "::1")
_EVERYWHERE = ("0.0.0.0", "::")
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT)


class Reservation:
    def __init__(self, port: int, lock: int, hosts: tuple[str, str]) -> None:
        self.port = port
        self.lock = lock
        self.sockets: list[socket.socket] = []
        self._hosts = hosts

    @classmethod
    def take(cls, port: int, *, loopback: bool = False) -> Reservation | None:
        """None if the port is in use."""
        lock = locks.take(port)
        if lock is None:
            return None
        reservation = cls(port, lock, LOOPBACK if loopback else _EVERYWHERE)
        try:
            reservation.hold()
        finally:
            if not reservation.sockets:
                reservation.close()
        return reservation if reservation.sockets else None

    @property
    def descriptors(self) -> list[int]:
        return [self.lock, *(held.fileno() for held in self.sockets)]

    def hold(self) -> bool:
        """Bind, unless bound already; False if someone else has the port."""
        if not self.sockets:
            self.sockets = _bind_all(self._hosts, self.port, reuse=False) or self._bind_past_leftovers()
        return bool(self.sockets)

    def release(self) -> None:
        """Unbind, but keep the lock."""
        while self.sockets:
            self.sockets.pop().close()

    def close(self) -> None:
        self.release()
        if self.lock >= 0:
            os.close(self.lock)
            self.lock = -1

    @contextmanager
    def shared_with(self, guest: socket.socket) -> Iterator[None]:
        """Let one socket bind or listen. SO_REUSEADDR would let in nearly any server meanwhile."""
        guests_own = guest.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT)
        guest.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Or TIME_WAIT blocks the next launch.
        for party in [guest, *self.sockets] if self.sockets else []:
            party.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        try:
            yield
        finally:
            for held in self.sockets:
                held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 0)
            guest.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, guests_own)

    def listen_on(self, host: str) -> socket.socket:
        listener = new_socket(host)
        try:
            with self.shared_with(listener):
                listener.bind((host, self.port))
                listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return listener

    def _bind_past_leftovers(self) -> list[socket.socket]:
        """Closed connections in TIME_WAIT refuse a plain bind. SO_REUSEADDR gets past them."""
        # On macOS it also gets past a server on loopback, which only a bind of that address notices.
        trial = _bind_all(LOOPBACK, self.port, reuse=True)
        for held in trial:
            held.close()
        return _bind_all(self._hosts, self.port, reuse=True) if trial else []


def is_free(port: int) -> bool:
    """For an address promised ahead of a launch. The launch itself reserves."""
    try:
        trial = Reservation.take(port)  # With the lock, which tells an outer wtrun to leave the bind alone.
    except LaunchError, OSError:
        return True  # This sandbox cannot tell.
    if trial:
        trial.close()
    return bool(trial)


def new_socket(host: str) -> socket.socket:
    if ":" not in host:
        return socket.socket()
    made = socket.socket(socket.AF_INET6)
    made.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    return made


def is_missing_ipv6(host: str, error: OSError) -> bool:
    return ":" in host and error.errno in _NO_IPV6


def _bind_all(hosts: tuple[str, str], port: int, *, reuse: bool) -> list[socket.socket]:
    bound: list[socket.socket] = []
    for host in hosts:
        try:
            bound.append(_bind(host, port, reuse))
        except OSError as error:
            if is_missing_ipv6(host, error):
                continue
            for held in bound:
                held.close()
            if error.errno == errno.EADDRINUSE:
                return []
            raise _denied(port, error) from None
    return bound


def _bind(host: str, port: int, reuse: bool) -> socket.socket:
    held = new_socket(host)
    try:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        held.bind((host, port))
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)  # Left on, it would keep nobody out.
    except OSError:
        held.close()
        raise
    return held


def _denied(port: int, error: OSError) -> LaunchError:
    if port < 1024 and error.errno == errno.EACCES:
        return LaunchError(f"only root may bind port {port}", "choose one above 1023")
    return LaunchError(
        f"bind on port {port} was denied: {error.strerror}",
        "in a sandbox, allow local servers or run this outside it",
        "(Codex: sandbox_workspace_write.network_access; Claude Code: sandbox.network.allowLocalBinding",
        "on macOS, sandbox.excludedCommands on Linux)",
    )
