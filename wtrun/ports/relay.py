"""Carrying connections from the promised port to where the child really listens."""

import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from wtrun.ports.events import Events
from wtrun.ports.reservation import Reservation, is_missing_ipv6, new_socket


class Relay:
    def __init__(
        self, events: Events, reservation: Reservation, hosts: Sequence[str], target: tuple[str, int]
    ) -> None:
        """Raises OSError if someone else has the port."""
        self.target: tuple[str, int] | None = target
        self._events = events
        self._doors: list[socket.socket] = []
        for host in hosts:
            try:
                self._doors.append(door := reservation.listen_on(host))
            except OSError as error:
                if is_missing_ipv6(host, error):
                    continue
                self.close()
                raise
            door.setblocking(False)
            events.add_reader(door.fileno(), partial(self._accept, door))

    def close(self) -> None:
        """Take no more connections. Open ones run on."""
        while self._doors:
            self._events.remove_reader(self._doors[-1].fileno())
            self._doors.pop().close()

    def _accept(self, door: socket.socket) -> None:
        with suppress(OSError):
            client = door.accept()[0]
            if self.target:
                _Connection(self._events, client, self.target)


class _Connection:
    """Each side is read only once the other has taken all it sent, so memory stays flat."""

    def __init__(self, events: Events, client: socket.socket, target: tuple[str, int]) -> None:
        self._events = events
        self._ends = (client, server := new_socket(target[0]))
        self._open_directions = 2
        for end in self._ends:
            end.setblocking(False)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.connect_ex(target)
        events.add_writer(server.fileno(), self._connected)

    def _connected(self) -> None:
        client, server = self._ends
        self._events.remove_writer(server.fileno())
        self._read_from(client, server)
        self._read_from(server, client)

    def _read_from(self, source: socket.socket, sink: socket.socket) -> None:
        self._events.add_reader(source.fileno(), partial(self._carry, source, sink))

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        try:
            data = source.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            self._close(reset=True)
            return
        if not data:
            self._end_direction(source, sink)
        elif rest := self._send(sink, data):
            self._events.remove_reader(source.fileno())
            self._events.add_writer(sink.fileno(), partial(self._catch_up, source, sink, rest))

    def _catch_up(self, source: socket.socket, sink: socket.socket, data: bytes) -> None:
        if rest := self._send(sink, data):
            self._events.add_writer(sink.fileno(), partial(self._catch_up, source, sink, rest))
        else:
            self._events.remove_writer(sink.fileno())
            self._read_from(source, sink)

    def _send(self, sink: socket.socket, data: bytes) -> bytes:
        """Returns what must wait."""
        try:
            return data[sink.send(data) :]
        except BlockingIOError:
            return data
        except OSError:
            # The sink has gone, but an answer that it sent first, such as a 413, is still to be carried.
            self._open_directions = 0
            return b""

    def _end_direction(self, source: socket.socket, sink: socket.socket) -> None:
        self._events.remove_reader(source.fileno())
        self._open_directions -= 1
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
        if self._open_directions <= 0:
            self._close(reset=False)

    def _close(self, *, reset: bool) -> None:
        """A reset is passed on as one, or a cut-off answer would look complete."""
        for end in self._ends:
            self._events.remove_reader(end.fileno())
            self._events.remove_writer(end.fileno())
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
            end.close()
