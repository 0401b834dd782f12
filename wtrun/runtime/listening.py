"""Watching for the service's own listener: ready means that its tree holds one, and nobody else does."""

import os
import time
from collections.abc import Callable
from typing import Any
lazy import socket

from wtrun.ports import listeners
from wtrun.ports.handovers import Handover
from wtrun.ports.listener import Listener
from wtrun.ports.reservation import LOOPBACK, Reservation
from wtrun.process import system
from wtrun.process.loop import Loop, Timer
from wtrun.process.tree import MARK, Tree
from wtrun.runtime import handover_choice
from wtrun.runtime.launch import Launch
lazy from wtrun.ports.relay import Relay

# Tools test a port by listening and closing, so a listener counts once it has lasted and its owner rests.
_SETTLE_SECONDS = 0.02
_SETTLE_SECONDS_IF_BUSY = 0.25
_SETTLE_SECONDS_IF_GUESSED = 0.75
_SHORTEST_PAUSE, _LONGEST_PAUSE_WHILE_WAITING, _LONGEST_PAUSE = 0.004, 0.25, 10.0
_EPHEMERAL = 32768


class ListenerWatch:
    def __init__(self, launch: Launch, loop: Loop, tree: Tree) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self.on_port_lost: Callable[[], object] = lambda: None
        self.on_wrong_guess: Callable[[int], object] = lambda _: None
        self.confirmed: Listener | None = None
        self.is_unverified = False  # A container engine listens for it.
        self.through_engine = False
        self.other_ports: list[int] = []
        self._launch, self._loop, self._tree = launch, loop, tree
        self._handover: Handover | None = None
        self._timer: Timer | None = None
        self._relays: dict[int, Relay] = {}
        self._first_seen: dict[Listener, float] = {}
        self._stirred = 0.0

    def start(self, handover: Handover) -> None:
        launch = self._launch
        self._handover = handover if launch.reservation else None
        self.through_engine = handover_choice.listens_through_engine(launch.instance.service, launch.folder)
        self._stirred = time.monotonic()
        self._look_in(_LONGEST_PAUSE_WHILE_WAITING if handover.reports_listens else _SHORTEST_PAUSE)

    def stop(self) -> None:
        self._handover, self.confirmed, self.is_unverified, self.other_ports = None, None, False, []
        self._look_in(None)
        while self._relays:
            self._relays.popitem()[1].close()

    def close_relay(self) -> None:
        """The child is about to bind the promised port itself."""
        if relay := self._relays.pop(self._launch.port or 0, None):
            relay.close()
            self.look_soon()

    def look_soon(self) -> None:
        self._stirred = time.monotonic()
        if not self._timer or self._timer.due > self._stirred + 0.001:
            self._look_in(0.001)

    def check(self) -> None:
        """Cheap enough for every second."""
        if self.confirmed and not listeners.is_open(self.confirmed):
            self.look_soon()

    @property
    def url(self) -> str | None:
        if not self.confirmed:
            return f"http://127.0.0.1:{self._launch.port}" if self.is_unverified else None
        host = self.confirmed.reachable_host if self.confirmed.port == self._launch.port else "127.0.0.1"
        return f"http://{f'[{host}]' if ':' in host else host}:{self._launch.port}"

    def facts(self) -> dict[str, Any] | None:
        """The record's `listener`."""
        found = self.confirmed
        if not found or not (status := system.status(found.pid)):
            return None
        return {**found._asdict(), "started": status.started, "since": system.wall_time(status.started)}

    def _look_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._look) if self._handover and seconds else None

    def _look(self) -> None:
        reservation, handover, now = self._launch.reservation, self._handover, time.monotonic()
        assert reservation and handover
        pids = self._tree.members()
        held = [found for found in listeners.held_by(pids) if self._is_the_services(found.pid)]
        self._first_seen = {found: self._first_seen.get(found, now) for found in held}
        candidate, patience = self._choose(held, handover)
        remaining = self._time_to_settle(candidate, patience) if candidate else None
        # Where that search is slow, it waits until there is something to confirm or time has passed.
        is_due = remaining == 0 or now - self._stirred > _LONGEST_PAUSE_WHILE_WAITING
        is_lost = is_due and bool(listeners.strangers(reservation.port, {*pids, os.getpid()}))
        self.is_unverified = (
            self.through_engine and not candidate and (is_lost or (is_due and self._answers()))
        )
        if candidate and remaining == 0 and not is_lost:
            is_lost = not self._confirm(candidate, reservation, pids)
        else:
            self.confirmed = None
            if relay := self._relays.get(reservation.port):
                relay.target = None  # Whoever takes its real port next must not get its traffic.
        self._relay_extras(held)
        known = {self.confirmed.port if self.confirmed else 0, *(r.port for r in self._launch.reservations)}
        self.other_ports = sorted({found.port for found in held} - known)
        self._look_in(min(remaining or _LONGEST_PAUSE, self._pause(handover)))
        self.on_change()
        if is_lost and not self.is_unverified:
            self.on_port_lost()

    def _pause(self, handover: Handover) -> float:
        calm = time.monotonic() - self._stirred
        is_waiting = self._launch.instance.service.expects_listener and not self.url
        if is_waiting and not handover.reports_listens:
            return min(max(calm / 12, _SHORTEST_PAUSE), _LONGEST_PAUSE_WHILE_WAITING)
        return min(max(calm, 0.1), 1 if is_waiting else _LONGEST_PAUSE)

    def _is_the_services(self, pid: int) -> bool:
        """An inner wtrun's sockets, and its children's, are another service's."""
        if system.environment(pid).get(MARK, self._launch.id) != self._launch.id:
            return False
        return not any(
            system.environment(child).get(MARK, self._launch.id) != self._launch.id
            for child in system.children(pid)
        )

    def _choose(self, held: list[Listener], handover: Handover) -> tuple[Listener | None, float]:
        """The likeliest listener, and for how long a better one is waited for."""
        held = sorted(held, key=lambda found: (found.reachable_host != LOOPBACK[0], self._first_seen[found]))
        if on_port := [found for found in held if found.port == self._launch.port]:
            if handover.has_accepted and not (self.confirmed or handover.has_accepted()):
                return None, 0
            return on_port[0], _SETTLE_SECONDS_IF_GUESSED if self._launch.own.is_fresh_guess else 0
        waits = [
            (wait, found) for found in held if (wait := self._patience(found.port, handover)) is not None
        ]
        patience, candidate = min(waits, key=lambda pair: pair[0], default=(0, None))
        return candidate, patience

    def _patience(self, port: int, handover: Handover) -> float | None:
        """For a listener that is not on the promised port. None if it cannot be the service."""
        own, service = self._launch.own, self._launch.instance.service
        extras = {*service.ports.values(), *self._launch.record["ports"].values()}
        if self.confirmed and port == self.confirmed.port:
            return 0
        if service.is_told_its_port or own.is_aside(port) or port in extras or handover.has_accepted:
            return None
        if port == own.port or self._is_next_free(port):
            return 0
        if port >= _EPHEMERAL:
            return 3 if service.expects_listener and not (own.port or own.uses_port) else None
        if handover.reports_listens or own.declared:
            return None
        return 5 if own.uses_port else 1

    def _is_next_free(self, port: int) -> bool:
        """Vite and Next count upward from their own port while it is taken."""
        own = self._launch.own.port
        return bool(own and own < port <= own + 50 and listeners.is_listened_on(own))

    def _time_to_settle(self, found: Listener, patience: float) -> float:
        if self.confirmed and found.inode == self.confirmed.inode and found.port == self.confirmed.port:
            return 0
        age = time.monotonic() - self._first_seen[found]
        if age < max(patience, _SETTLE_SECONDS):
            return max(patience, _SETTLE_SECONDS) - age
        status = system.status(found.pid)
        return 0.01 if status and status.busy and age < _SETTLE_SECONDS_IF_BUSY else 0

    def _confirm(self, found: Listener, reservation: Reservation, pids: set[int]) -> bool:
        """False if the promised port cannot be had for a relay."""
        own, target = self._launch.own, (found.reachable_host, found.port)
        if found.port != reservation.port:
            is_local = found.reachable_host in LOOPBACK and found.host not in ("0.0.0.0", "::")
            if not self._relay(reservation, LOOPBACK if is_local else ("0.0.0.0", "::"), target):
                self.confirmed = None
                return False
            if found.port < _EPHEMERAL and not (self.confirmed or self._is_next_free(found.port)):
                own.take(found.port, reservation.port)
        elif found.reachable_host != LOOPBACK[0]:  # Its siblings were given 127.0.0.1.
            self._relay(reservation, LOOPBACK[:1], target)
        if found.port == reservation.port and self._handover and not self._handover.reports_listens:
            own.take(found.port, reservation.port)
        own.is_fresh_guess = False
        self.confirmed = _reloaded_holder(found, pids)
        return True

    def _relay(self, reservation: Reservation, hosts: tuple[str, ...], target: tuple[str, int]) -> bool:
        try:
            if reservation.port not in self._relays:
                self._relays[reservation.port] = Relay(self._loop, reservation, hosts, target)
        except OSError:
            return False
        self._relays[reservation.port].target = target
        return True

    def _relay_extras(self, held: list[Listener]) -> None:
        for name, own in self._launch.record["ownPorts"].items():
            extra, found = self._launch.extras[name], next((f for f in held if f.port == own), None)
            if found:
                self._relay(extra, LOOPBACK, (found.reachable_host, found.port))
            elif extra.port in self._relays:
                self._relays[extra.port].target = None

    def _answers(self) -> bool:
        """An engine's listener may be another user's, or only a firewall rule."""
        with socket.socket() as trial:
            trial.settimeout(0.2)
            return trial.connect_ex((LOOPBACK[0], self._launch.port)) == 0


def _reloaded_holder(found: Listener, pids: set[int]) -> Listener:
    """uvicorn's and Flask's reloaders keep the socket, and start the same program again to serve it."""
    for pid in pids - {found.pid}:
        status = system.status(pid)
        if (
            status
            and status.parent == found.pid
            and status.has_own_program
            and _program(pid) == _program(found.pid)
        ):
            for same in listeners.held_by([pid]):
                if same.inode == found.inode:
                    return same
    return found


def _program(pid: int) -> list[str]:
    return [os.path.basename(word).rstrip("0123456789.") for word in system.command_line(pid)[:1]]
