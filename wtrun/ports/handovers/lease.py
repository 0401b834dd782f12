"""Unbind at the last moment and keep the lock. The readiness check finds out who got the port."""

from wtrun.ports.handovers import Handover, reservations


class Lease(Handover):
    def before_fork(self, *, for_probe: bool = False) -> None:
        # Not after the fork: the child could bind before this process had closed its copies.
        for reservation in reservations(self.host):
            reservation.release()

    def after_stop(self) -> None:
        for reservation in reservations(self.host):
            reservation.hold()
