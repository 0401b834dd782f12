"""A launch as its handover sees it."""

from wtrun.errors import WtrunError
from wtrun.ports.events import Events
from wtrun.ports.reservation import Reservation
from wtrun.runtime.launch import Launch
from wtrun.runtime.listening import ListenerWatch
from wtrun.runtime.router import Router


class LaunchHost:
    def __init__(self, launch: Launch, events: Events, router: Router, watch: ListenerWatch) -> None:
        self.name = launch.name
        self.events = events
        self.own = launch.own
        self.is_retired = False  # The service has ended, and only the user's browser is left.
        self._launch = launch
        self._router = router
        self._watch = watch

    @property
    def reservation(self) -> Reservation | None:
        return None if self.is_retired else self._launch.reservation

    def extras(self) -> dict[int, Reservation]:
        own_ports = {} if self.is_retired else self._launch.record["ownPorts"]
        return {own: self._launch.extras[name] for name, own in own_ports.items()}

    def lend(self, port: int) -> Reservation | None:
        try:
            return self._router.lend(port)
        except WtrunError:
            return None

    def route(self, port: int, pid: int) -> int | None:
        return None if self.is_retired else self._router.route(port, pid)

    def is_outsider(self, pid: int) -> bool:
        return self.is_retired or self._router.is_outsider(pid)

    def before_bind(self) -> None:
        self._watch.close_relay()

    def after_listen(self) -> None:
        self._watch.look_soon()

    def wrong_guess(self, port: int) -> None:
        self._watch.on_wrong_guess(port)
