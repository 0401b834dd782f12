"""Pass the listening socket as fd 3, by systemd's socket activation protocol."""

import os
import selectors
import socket

from wtrun.ports.handovers import Handover, Host, UnavailableError

DESCRIPTOR = 3


class Inherit(Handover):
    loopback_only = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        if not host.reservation:
            raise UnavailableError("a one-off command has no socket to inherit")
        self._listener = host.reservation.sockets[0]
        self._knock: socket.socket | None = None
        self._for_probe = False
        self.has_accepted = self._queue_is_empty
        # Safe on a listener. Its connections inherit it, so their TIME_WAIT will not block a relaunch.
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.listen(socket.SOMAXCONN)

    def before_fork(self, *, for_probe: bool = False) -> None:
        self._for_probe = for_probe
        if not for_probe:
            for extra in self.host.extras().values():
                extra.release()
            self._listener.setblocking(True)  # An earlier child may have changed it for every copy.
            self._knock_once()

    def in_child(self) -> dict[str, str]:
        if self._for_probe:
            return {}
        os.dup2(self._listener.fileno(), DESCRIPTOR)
        os.set_inheritable(DESCRIPTOR, True)  # dup2 does nothing if it is fd 3 already.
        return {"LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid()), "LISTEN_FDNAMES": self.host.name}

    def _knock_once(self) -> None:
        """Queue a connection that only the child can accept."""
        if self._knock:
            self._knock.close()
        self._knock = socket.socket()
        self._knock.settimeout(1)
        if self._knock.connect_ex(self._listener.getsockname()) == 0:  # If not, the queue is full anyway.
            self._knock.shutdown(socket.SHUT_WR)  # A child that reads from it must not hang.
        self._has_queue(wait=1)

    def _queue_is_empty(self) -> bool:
        return not self._has_queue(wait=0)

    def _has_queue(self, *, wait: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            return bool(selector.select(wait))
