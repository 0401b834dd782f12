"""One service's supervisor: it starts the command, takes orders, and leaves nothing behind."""

import os
import signal
import time
from collections.abc import Callable
from functools import partial
lazy import traceback

from wtrun.errors import WtrunError
from wtrun.process import signals, tree
from wtrun.process.loop import Callback, Loop, Timer
from wtrun.process.pipes import Inbox, Outlet
from wtrun.process.spawn import Children
from wtrun.process.stdio import Stdio
from wtrun.registry.record import State
from wtrun.runtime import reserving
from wtrun.runtime.host import LaunchHost
from wtrun.runtime.launch import Launch, timestamp
from wtrun.runtime.listening import ListenerWatch
from wtrun.runtime.messages import once, signed
from wtrun.runtime.outcome import Outcome
from wtrun.runtime.probes import Probes
from wtrun.runtime.progress import Progress
from wtrun.runtime.router import Router
from wtrun.runtime.spawning import Spawner
from wtrun.runtime.upkeep import DatabaseWatch, Upkeep
from wtrun.storage import Document
lazy from wtrun.runtime import code

_MAX_SECOND_TRIES = 5
_LONGEST_BACK_OFF = 30.0
_HEALTHY_SECONDS = 10.0
_ANSWERS_KEPT = 16


class Supervisor:
    """Orders come from the front process by the lifeline, and from other commands by the record's FIFO."""

    def __init__(
        self, launch: Launch, lifeline: int, reports: int, make_stdio: Callable[[Loop], Stdio]
    ) -> None:
        self._launch = launch
        self._loop = loop = Loop()
        self._children = Children(loop)
        self._stdio = make_stdio(loop)
        self._tree = tree.Tree(launch.id, supervised=True)
        self._reports = Outlet(loop, reports)
        self._watch = watch = ListenerWatch(launch, loop, self._tree)
        self._say_once = once(self._say)
        self._router = Router(launch, loop, self._say_once)
        self._host = LaunchHost(launch, loop, self._router, watch)
        self._spawner = Spawner(launch, self._host, self._children, self._stdio)
        self._upkeep = Upkeep(launch, loop, watch, partial(self._stop_because, "its worktree was removed"))
        self._lifeline = Inbox(loop, lifeline, self._obey, self._lose_front)
        self._orders = Inbox(loop, os.dup(launch.registration.orders), self._obey, lambda: None)
        watch.on_change, watch.on_port_lost, watch.on_wrong_guess = (
            self._refresh,
            self._lose_port,
            self._correct,
        )

        self._pid: int | None = None
        self._status = -signal.SIGTERM.value
        self._failure: str | None = None
        self._progress: Progress | None = None
        self._database_watch: DatabaseWatch | None = None
        self._stopping: tree.Stopping | None = None
        self._next: Callback = self._finish  # What follows once the tree is empty
        self._timer: Timer | None = None
        self._started = 0.0
        self._second_tries = self._failures = 0
        self._is_detached = self._was_asked = self._is_leaving = self._is_done = False

    def run(self, *, at_once: bool, restarts: bool) -> None:
        self._restarts = restarts
        self._loop.on_signal(signal.SIGTERM, self._stop_as_asked)
        for number in (*signals.KEYBOARD, *signals.FORWARDED, signal.SIGHUP, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)
        signals.let_through()
        own = list(tree.identify([os.getpid()])[0])
        self._launch.record.update({"supervisor": own, "log": self._stdio.log_path})
        try:
            if at_once:
                self._start()
            self._launch.registration.update({})
            self._loop.run(until=lambda: self._is_done)
        except Exception:
            self._failure, self._status = (
                f"the supervisor failed; please report this:\n{traceback.format_exc()}",
                125,
            )
            self._stdio.log(self._failure)
            tree.stop_all([self._tree], self._launch.options.grace)
        self._leave()

    def _obey(self, message: Document) -> None:
        match message:
            case {"order": "start"} if not (self._started or self._is_leaving):
                self._start_afresh() if self._launch.prepared.awaits else self._start()
            case {"order": "code"} if not self._launch.knows_its_code:
                self._launch.knows_its_code = True
                self._launch.record.update(message["facts"])
                self._refresh()
            case {"order": "detach"}:
                self._is_detached = True
            case {"order": "stop"}:
                self._stop_as_asked()
                if self._stopping and message.get("now"):
                    self._stopping.hurry()
            case {"order": "signal", "number": int(number)} if self._pid:
                self._stdio.signal_child(self._pid, number)
            case {"order": "keys", "hex": str(keys)}:
                self._stdio.type(bytes.fromhex(keys))
            case {"order": "restart"} if not self._is_leaving:
                self._restart_as_asked()
            case {"order": "flush"}:
                self._router.flush()
        if "token" in message:
            answered = [*self._launch.record["answered"][1 - _ANSWERS_KEPT :], message["token"]]
            self._launch.registration.update({"answered": answered})

    def _say(self, line: str) -> None:
        self._stdio.log(signed(line))
        if len(self._reports.backlog) < 1 << 16:
            self._reports.send(say=line)

    def _start(self) -> None:
        launch, self._started = self._launch, time.monotonic()
        try:
            self._pid, handover = self._spawner.start(self._reap)
        except WtrunError as error:
            self._fail(error)
            return
        self._tree.root = self._router.root = self._pid
        self._tree.seen = tree.identify([self._pid])
        launch.record.update(
            {"pid": self._pid, "startedAt": timestamp(), "handover": self._spawner.handover_name}
        )
        self._watch.start(handover)
        probes = Probes(launch, self._loop, self._children, self._spawner.start_probe, self._refresh)
        self._stdio.on_output = probes.read if "log" in probes.pending else None
        self._progress = Progress(launch, self._loop, self._tree, self._watch, probes, self._announce)
        self._refresh()

    def _start_afresh(self) -> None:
        try:
            self._launch.prepare_afresh(self._say)
        except WtrunError as error:
            self._fail(error)
        else:
            self._start_again()

    def _start_again(self) -> None:
        self._launch.record.update(code.snapshot(self._launch.workspace.worktree))
        self._launch.record["restarts"] += bool(self._started)
        self._launch.knows_its_code = True
        self._start()

    def _refresh(self) -> None:
        if self._progress:
            self._progress.refresh()
        else:
            self._launch.registration.update({})

    def _announce(self) -> None:
        self._second_tries = 0
        self._reports.send(up=self._launch.record, addresses=self._launch.prepared.addresses)
        if not self._database_watch and not self._launch.one_off:
            self._database_watch = DatabaseWatch(
                self._launch, self._loop, self._children, self._tree, self._say_once
            )

    def _reap(self, status: int) -> None:
        self._pid, self._status = None, status
        if self._stopping:
            self._advance()
        else:
            self._stop(then=self._decide)

    def _decide(self) -> None:
        """The command ended by itself, and its tree is empty."""
        launch, policy = self._launch, self._launch.instance.service.restart if self._restarts else "never"
        has_listened = bool(self._progress and self._progress.has_listened)
        if self._status > 0 and not has_listened and launch.reservation and not launch.reservation.sockets:
            self._move()
        elif policy == "always" or (policy == "on-failure" and self._status):
            self._failures = 1 if time.monotonic() - self._started > _HEALTHY_SECONDS else self._failures + 1
            pause = min(0.1 * 2 ** min(self._failures - 1, 16), _LONGEST_BACK_OFF)
            self._say(f"{launch.name} {signals.describe_end(self._status)}; restarting in {pause:g} s")
            launch.registration.update({"state": "starting", "pid": None})
            self._timer = self._loop.call_later(pause, self._start_again)
        else:
            self._finish()

    def _lose_port(self) -> None:
        if (
            self._progress and self._progress.has_listened
        ):  # It is not stopped over what another program does.
            name, port = self._launch.name, self._launch.port
            self._say_once(f"another program listens on {name}'s port; see: wtrun who {port}")
        else:
            self._stop(then=self._move)

    def _move(self) -> None:
        """Someone took the port between its release and the child's bind."""
        launch, self._second_tries = self._launch, self._second_tries + 1
        try:
            if launch.instance.service.pin:
                raise reserving.pin_taken(launch.workspace, launch.name, launch.port or 0)
            if self._second_tries > _MAX_SECOND_TRIES:
                raise WtrunError(f"another program took each port that {launch.name} was given", status=125)
            launch.move(self._say)
        except WtrunError as error:
            self._fail(error)
        else:
            self._spawner.handover = None
            self._start_afresh()

    def _correct(self, port: int) -> None:
        if self._progress and not self._stopping and self._second_tries < _MAX_SECOND_TRIES:
            self._second_tries += 1
            self._progress.learn()
            self._say(f"{port} is not {self._launch.name}'s own port after all; starting it again")
            self._stop(then=self._start_afresh)

    def _restart_as_asked(self) -> None:
        """The environment is rebuilt first, so that a mistake in a file leaves the service running."""
        try:
            self._launch.prepare_afresh(self._say)
        except WtrunError as error:
            self._launch.registration.update({"error": str(error)})
        else:
            self._launch.record["error"] = None
            self._stop(then=self._start_again)

    def _lose_front(self) -> None:
        if not self._is_detached:
            self._stop_as_asked()

    def _stop_because(self, reason: str) -> None:
        if not self._is_leaving:
            self._say(f"stopping {self._launch.name}: {reason}")
            self._stop_as_asked()

    def _stop_as_asked(self) -> None:
        if not self._is_leaving:
            self._was_asked = self._is_leaving = True
            self._stop(then=self._finish)

    def _fail(self, error: WtrunError) -> None:
        self._failure, self._status, self._is_leaving = str(error), error.status, True
        self._stdio.log(signed(self._failure))
        self._stop(then=self._finish)

    def _stop(self, then: Callback) -> None:
        self._next = then
        for part in (self._progress, self._database_watch):
            if part:
                part.end()
        self._database_watch = None
        self._watch.stop()
        state: State = "stopping" if self._is_leaving or then == self._decide else "starting"
        self._launch.registration.update({"state": state, "listener": None, "verified": False, "url": None})
        if not self._stopping:
            self._stopping = tree.Stopping(self._tree, self._launch.options.grace)
            self._stdio.set_draining(True)
            self._advance_in(0)

    def _advance_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, partial(self._advance, min(seconds * 2 + 0.002, 0.05)))

    def _advance(self, pause: float = 0.002) -> None:
        if self._stopping and not self._stopping.advance():
            self._advance_in(pause)
        elif self._stopping:
            if self._timer:
                self._timer.cancel()
            self._stopping = None
            self._settle()
            self._next()

    def _settle(self) -> None:
        if self._pid:
            self._status = self._children.collect(self._pid, otherwise=-signal.SIGKILL.value)
            self._pid = None
        self._stdio.drain()
        self._stdio.set_draining(False)
        if self._spawner.handover:
            self._spawner.handover.after_stop()

    def _finish(self) -> None:
        self._is_done = self._is_leaving = True

    def _leave(self) -> None:
        launch, handover, progress = self._launch, self._spawner.handover, self._progress
        self._upkeep.end()
        self._router.flush()
        self._host.is_retired = True
        self._children.reap()
        lingers = bool(handover and handover.is_needed() and self._tree.members())
        for reservation in (*launch.reservations, *self._router.lent.values()):
            reservation.close()
        self._orders.close()
        self._lifeline.close()
        launch.registration.withdraw()
        never_listened = bool(progress and progress.expects_listener and not progress.has_listened)
        outcome = Outcome(
            self._status, launch.record, self._failure, self._was_asked, never_listened, lingers
        )
        self._reports.send(end=outcome)
        self._reports.close()
        self._stdio.close()
        if handover and lingers:  # The user's browser is still under the filter.
            os.chdir("/")
            self._loop.run(until=lambda: not handover.is_needed())
