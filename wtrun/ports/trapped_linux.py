"""Completing a child's trapped calls: its bind on the reserved port, its connect to the right service."""

import errno
import os
import socket
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from typing import NamedTuple

from wtrun.ports import listeners_linux, locks, own_port
from wtrun.ports.handovers import REFUSE, Host, reservations
from wtrun.ports.listener import Listener
from wtrun.ports.reservation import Reservation
from wtrun.ports.seccomp_linux import Call

_INET, _INET6 = (int(family).to_bytes(2, sys.byteorder) for family in (socket.AF_INET, socket.AF_INET6))
_MAPPED = bytes(10) + b"\xff\xff"


class Address(NamedTuple):
    raw_host: bytes
    port: int
    scope: int = 0

    @classmethod
    def parse(cls, raw: bytes) -> Address | None:
        if raw[:2] == _INET:
            return cls(raw[4:8], int.from_bytes(raw[2:4]))
        if raw[:2] == _INET6 and len(raw) >= 24:
            return cls(raw[8:24], int.from_bytes(raw[2:4]), int.from_bytes(raw[24:28], sys.byteorder))
        return None

    @property
    def is_loopback(self) -> bool:
        host = self.raw_host.removeprefix(_MAPPED)
        return (host[0] == 127 or not any(host)) if len(host) == 4 else int.from_bytes(host) <= 1

    def on(self, port: int) -> tuple[str, int] | tuple[str, int, int, int]:
        if len(self.raw_host) == 4:
            return socket.inet_ntoa(self.raw_host), port
        return socket.inet_ntop(socket.AF_INET6, self.raw_host), port, 0, self.scope


class Bound(NamedTuple):
    """A socket of the child's that was put on a reservation."""

    listener: Listener
    asked_for: int
    rank: int
    families: frozenset[int]
    shares: bool  # It set SO_REUSEPORT itself.

    def collides(self, other: Bound) -> bool:
        hosts = {bound.listener.host.removeprefix("::ffff:") for bound in (self, other)}
        overlap = self.families & other.families and (len(hosts) == 1 or hosts & {"0.0.0.0", "::"})
        same_port = self.listener.port == other.listener.port
        return bool(same_port and overlap) and not (self.shares and other.shares)


class Binds:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._bound: dict[int, tuple[Bound, Reservation]] = {}
        self._kernel_chose: list[int] = []

    def bind(self, call: Call) -> int | None:
        """The call's result, or None to let it run as made. Likewise below."""
        address = Address.parse(call.address())
        if not address:
            return None
        with call.take_socket() as theirs:
            if not _is_ours_to_handle(theirs, call) or theirs.getsockname()[1]:
                # Bound already: before Linux 5.19, a signal makes the child repeat a finished call.
                return 0 if _inode(theirs) in self._bound else None
            if not address.port:
                return self._bind_any_port(theirs, address)
            reservation, rank = self._reservation_for(address.port, call.thread)
            if not reservation:
                return None
            families = _families(theirs, address)
            shares = bool(theirs.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT))
            place = Listener(address.on(0)[0], reservation.port, _inode(theirs), call.thread, call.descriptor)
            return self._put_on(
                reservation, theirs, address, Bound(place, address.port, rank, families, shares)
            )

    def listen(self, call: Call) -> int | None:
        with call.take_socket() as theirs:
            if theirs.family in (socket.AF_INET, socket.AF_INET6):
                self._host.after_listen()
            bound, reservation = self._bound.get(_inode(theirs), (None, None))
            if not (bound and reservation):
                return None
            if self._collides(bound):
                return errno.EADDRINUSE
            with reservation.shared_with(theirs):  # listen checks for conflicts again.
                return _attempt(lambda: theirs.listen(min(call.second & 0xFFFFFFFF, 0x7FFFFFFF)))

    def _bind_any_port(self, theirs: socket.socket, address: Address) -> int:
        """A port that the kernel picked, and that is then bound by number, is never the service's own."""
        code = _attempt(lambda: theirs.bind(address.on(0)))
        self._kernel_chose = [*self._kernel_chose[-63:], theirs.getsockname()[1]]
        return code

    def _reservation_for(self, port: int, thread: int) -> tuple[Reservation | None, int]:
        host, main = self._host, self._host.reservation
        promised = next((held for held in reservations(host) if held.port == port), None)
        if not promised and (locks.holder(port) is not None or host.is_outsider(thread)):
            return None, own_port.NOT_IT
        if promised is not main and promised:
            return promised, own_port.CERTAIN
        if not main or port in host.extras():
            return host.extras().get(port) or host.lend(port), own_port.CERTAIN
        rank = host.own.rank(port, main.port)
        if rank == own_port.GUESS and port in self._kernel_chose:
            rank = own_port.NOT_IT
        return (main if rank and self._wins(port, rank, main) else None), rank

    def _wins(self, port: int, rank: int, main: Reservation) -> bool:
        """Whether this bind is the service's own, given what holds the reservation already."""
        rivals = [b for b in self._open() if b.listener.port == main.port and b.asked_for != port]
        if not rivals:
            self._host.own.take(port, main.port)
            return True
        if rank > rivals[0].rank:
            self._host.own.correct(rivals[0].asked_for, port, main.port)
            self._host.wrong_guess(rivals[0].asked_for)
        elif rank < own_port.CERTAIN:
            self._host.own.set_aside(port)
        return rank == own_port.CERTAIN or rank > rivals[0].rank

    def _put_on(self, reservation: Reservation, theirs: socket.socket, address: Address, bound: Bound) -> int:
        self._host.before_bind()
        if self._collides(bound):
            return errno.EADDRINUSE
        for (
            held
        ) in reservation.sockets:  # Sharing takes one owner, and a child of root's may be another user.
            with suppress(OSError):
                os.fchown(held.fileno(), os.fstat(theirs.fileno()).st_uid, -1)
        with reservation.shared_with(theirs):
            code = _attempt(lambda: theirs.bind(address.on(reservation.port)))
        if not code:
            self._bound[bound.listener.inode] = (bound, reservation)
        return code

    def _collides(self, bound: Bound) -> bool:
        """Once a port has been shared, the kernel would let a second listener join the first."""
        others = [other for other, _ in self._bound.values() if other is not bound and bound.collides(other)]
        return bool(others) and bool(_listening({other.listener.inode for other in others}))

    def _open(self) -> list[Bound]:
        listening = _listening(self._bound) if self._bound else set()
        for inode, (bound, _) in list(self._bound.items()):
            if inode not in listening and not listeners_linux.is_open(bound.listener):
                del self._bound[inode]
        return [bound for bound, _ in self._bound.values()]


class Connects:
    def __init__(self, host: Host) -> None:
        self._host = host

    def connect(self, call: Call) -> None:
        address = Address.parse(call.address())
        target = self._host.route(address.port, call.thread) if address and address.is_loopback else None
        if not address or target in (None, address.port):
            call.proceed()
            return
        theirs = call.take_socket()
        if not _is_ours_to_handle(theirs, call):
            theirs.close()
            call.proceed()
        elif target is None or target == REFUSE:
            self._finish(call, theirs, errno.ECONNREFUSED)
        else:
            self._connect_to(call, theirs, address.on(target))

    def _connect_to(self, call: Call, theirs: socket.socket, address: tuple[object, ...]) -> None:
        """Never waits here, even for a blocking socket: other threads' calls need answers too."""
        descriptor = theirs.fileno()
        if not os.get_blocking(descriptor):
            self._finish(call, theirs, theirs.connect_ex(address))
            return
        os.set_blocking(descriptor, False)
        code = theirs.connect_ex(address)
        if code == errno.EINPROGRESS:
            code = theirs.connect_ex(address)  # On loopback it has nearly always finished by now.
        os.set_blocking(descriptor, True)
        if code != errno.EALREADY:
            self._finish(call, theirs, code)
            return

        def settle() -> None:
            self._host.events.remove_writer(descriptor)
            self._finish(call, theirs, theirs.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))

        self._host.events.add_writer(descriptor, settle)

    @staticmethod
    def _finish(call: Call, theirs: socket.socket, code: int) -> None:
        theirs.close()  # First, or the child's own close might not be the last.
        call.answer(code)


def _is_ours_to_handle(theirs: socket.socket, call: Call) -> bool:
    """TCP, in this network namespace."""
    is_tcp = theirs.family in (socket.AF_INET, socket.AF_INET6) and theirs.type == socket.SOCK_STREAM
    return is_tcp and os.readlink(f"/proc/{call.thread}/ns/net") == _NETWORK


def _families(theirs: socket.socket, address: Address) -> frozenset[int]:
    if len(address.raw_host.removeprefix(_MAPPED)) == 4:
        return frozenset({4})
    only_six = any(address.raw_host) or theirs.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
    return frozenset({6} if only_six else {4, 6})


def _listening(inodes: Container[int]) -> set[int]:
    return {listener.inode for listener in listeners_linux.find(inodes=inodes)}


def _inode(theirs: socket.socket) -> int:
    return os.fstat(theirs.fileno()).st_ino


def _attempt(action: Callable[[], None]) -> int:
    try:
        action()
    except OSError as error:
        return error.errno or errno.EINVAL
    return 0


_NETWORK = os.path.realpath("/proc/self/ns/net").rpartition("/")[2]
