"""Several services started together, each once its needs are up, and stopped dependants first."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from wtrun.errors import LaunchError, WtrunError
from wtrun.process import signals
from wtrun.process.capture import Capture
from wtrun.registry.record import Record
from wtrun.runtime import enclosure
from wtrun.runtime.claims import Claims, claim
from wtrun.runtime.front import Front, Supervised
from wtrun.runtime.instance import Instance
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import say, signed
from wtrun.runtime.options import Options
from wtrun.runtime.outdated import restart_outdated
from wtrun.runtime.workspace import Workspace
lazy from wtrun.process.console import Console
lazy from wtrun.runtime import control, explain, report

_POLL_SECONDS = 0.02
_SLOW_SECONDS = 10.0


class Stack:
    def __init__(self, claims: Claims, options: Options) -> None:
        self.on_all_up: Callable[[list[Record]], object] = lambda _: None
        self.front = front = Front()
        self._claims, self._options = claims, options
        self._kept_starting = list(claims.kept)
        self._waiting: list[Supervised] = []
        self._told_to_stop: list[Supervised] = []
        self._console: Console | None = None
        self._status: int | None = None  # Set once the stack is stopping
        self._error: WtrunError | None = None
        self._is_all_up = self._is_checked = self._was_signalled = False
        front.on_up, front.on_end = self._note_up, self._note_end

    def start(self) -> list[Record]:
        """Returns once all are up. If one fails, those started here are stopped and the cause is raised."""
        try:
            self._fork_all()
            self.front.loop.call_later(self._options.ready_timeout, self._time_out)
            self.front.loop.run(until=lambda: self._has_stopped or (self._is_all_up and self._status is None))
        finally:
            self.front.close()
        if self._was_signalled:
            raise KeyboardInterrupt
        if self._error:
            raise self._error
        return self._records()

    def detach(self) -> None:
        for one in self.front.running:
            one.order("detach")
            one.lifeline.close()

    def run(self, console: Console) -> int:
        """In the foreground, until all have ended. Returns the status to exit with."""
        self._console = console
        self.front.say = lambda line: console.say(signed(line))
        self._fork_all()
        self.front.loop.call_later(min(self._options.ready_timeout, _SLOW_SECONDS), self._report_slow)
        self.front.loop.run(until=lambda: not self.front.running)
        console.release()
        self.front.close()
        console.finish(patient=not self._was_signalled)
        ended = (one.outcome for one in self.front.supervised if one.outcome and not one.outcome.was_asked)
        return next((o.status for o in ended if o.status), 0) if self._status is None else self._status

    @property
    def _has_stopped(self) -> bool:
        return self._status is not None and not self.front.running

    def _records(self) -> list[Record]:
        return [*(entry.record for entry in self._claims.kept), *(one.record for one in self.front.running)]

    def _fork_all(self) -> None:
        front, sources = self.front, {}
        with signals.held_back():
            for launch in self._claims.launches:
                sources[launch.name], copy = os.pipe() if self._console else (-1, None)
                self._fork(launch, copy)
            for number in {*signals.KEYBOARD, signal.SIGHUP, signal.SIGTERM} - signals.IGNORED_AT_START:
                front.loop.on_signal(number, partial(self._interrupt, number))
            if self._console:
                self._console.start(front.loop, sources, partial(self._interrupt, signal.SIGPIPE))
        if front.supervised:
            front.send_code()
        self._poll_kept()

    def _fork(self, launch: Launch, copy: int | None) -> None:
        log = os.path.join(
            launch.workspace.registry.subfolder("logs", launch.record["worktreeName"]), launch.name
        )
        window = self._console.window if self._console else None
        at_once = not self._awaited(launch, among_all=True)
        make_stdio = partial(Capture, log=f"{log}.log", copy=copy, window=window)
        one = self.front.fork(launch, make_stdio, {copy or 0}, at_once=at_once, restarts=True)
        self._waiting += [] if at_once else [one]
        if copy:
            os.close(copy)

    def _awaited(self, launch: Launch, *, among_all: bool = False) -> list[Record]:
        """The services that it needs which are not up yet."""
        pending = [entry.record for entry in self._kept_starting]
        if among_all:
            pending += [other.record for other in self._claims.launches]
        else:
            pending += [one.record for one in self.front.running if not one.is_up]
        return [record for record in pending if _needs(launch, record)]

    def _poll_kept(self) -> None:
        for entry in list(self._kept_starting):
            if not (record := entry.current()):
                self._fail(LaunchError(f"{entry.record['service']} stopped before it was ready"))
            if not record or report.is_up(record):
                self._kept_starting.remove(entry)
        if self._kept_starting:
            self.front.loop.call_later(_POLL_SECONDS, self._poll_kept)
        self._advance()

    def _note_up(self, one: Supervised) -> None:
        if self._status is None:
            self.front.say(explain.up(one.record))
        self._advance()

    def _note_end(self, one: Supervised) -> None:
        assert one.outcome
        outcome, service = one.outcome, one.launch.instance.service
        if self._status is None:
            is_awaited = not one.is_up and any(_needs(other.launch, one.record) for other in self._waiting)
            may_end = service.can_exit and not outcome.failure and not (is_awaited and outcome.status)
            if may_end or (outcome.was_asked and not is_awaited and (self._console or one.is_up)):
                self.front.say("\n  ".join(explain.ended(outcome, service, with_log=False)))
            elif self._console:
                self.front.say("\n  ".join(explain.ended(outcome, service, with_log=False)))
                self._status = outcome.status if outcome.status >= 0 else 128 - outcome.status
            else:
                self._fail(explain.failed(outcome, service))
        self._advance()

    def _advance(self) -> None:
        if self._status is not None:
            self._stop_unneeded()
            return
        for one in [one for one in self._waiting if not self._awaited(one.launch)]:
            self._waiting.remove(one)
            one.order("start")
        running = self.front.running
        if not (self._is_all_up or self._kept_starting) and all(one.is_up for one in running):
            was_checked, self._is_checked = self._is_checked, True
            if was_checked or not restart_outdated(running, self.front.say):
                self._is_all_up = True
                self.on_all_up(self._records())

    def _stop_unneeded(self) -> None:
        running = self.front.running
        dependants = [
            one for one in running if one.launch.instance.service.needs or one.launch.prepared.awaits
        ]
        for one in running:
            if one not in self._told_to_stop and not any(
                _needs(other.launch, one.record) for other in dependants
            ):
                self._told_to_stop.append(one)
                one.order("stop")

    def _fail(self, error: WtrunError) -> None:
        if self._status is None:
            self._status, self._error = error.status, error
            if self._console:
                self.front.say(str(error))

    def _interrupt(self, number: int) -> None:
        if self._was_signalled and number in signals.KEYBOARD:
            for one in self.front.running:
                one.order("stop", now=True)
        self._was_signalled = True
        self._status = -number if self._status is None else self._status
        self._advance()

    def _late(self) -> list[tuple[Record, Instance | None]]:
        """Those that are not up, though nothing that they need is holding them back."""
        started = [one.launch for one in self.front.running if not one.is_up and one not in self._waiting]
        late = [(launch.registration.entry.current() or launch.record, launch.instance) for launch in started]
        return [*late, *((entry.record, None) for entry in self._kept_starting)]

    def _time_out(self) -> None:
        for record, instance in self._late()[:1]:
            self._fail(explain.timed_out(record, instance and instance.service, self._options.ready_timeout))
        self._advance()

    def _report_slow(self) -> None:
        seconds = min(self._options.ready_timeout, _SLOW_SECONDS)
        for record, instance in self._late() if self._status is None else ():
            self.front.say("\n  ".join(explain.not_ready(record, instance and instance.service, seconds)))


def _needs(launch: Launch, other: Record) -> bool:
    serves_database = (
        other["port"] == launch.prepared.awaits and launch.instance.service.name not in other["needs"]
    )
    return other["group"] in launch.instance.service.needs or serves_database


def start_detached(claims: Claims, options: Options) -> list[Record]:
    stack = Stack(claims, options)
    records = stack.start()
    stack.detach()
    if warning := enclosure.short_life() if claims.launches else enclosure.out_of_reach(records):
        say(warning)
    return records


@contextmanager
def running(workspace: Workspace, options: Options, instances: Sequence[Instance]) -> Iterator[list[Record]]:
    """The services, up for the block. Those started for it stop even if this process is killed."""
    stack = Stack(claim(workspace, options, instances), options)
    records = stack.start()
    try:
        yield records
    finally:
        started = stack.front.running
        control.stop(workspace, [one.launch.registration.entry for one in started])
        for one in started:
            one.lifeline.close(flush=False)
            with suppress(ChildProcessError):
                os.waitpid(one.pid, os.WNOHANG)
