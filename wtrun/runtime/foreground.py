"""One command in front, behaving as if wtrun were not there."""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial

from wtrun.process import signals, system, terminal
from wtrun.process.loop import Loop
from wtrun.process.pipes import inheritable
from wtrun.process.stdio import Stdio
from wtrun.registry.record import Record
from wtrun.runtime.front import Front, Supervised
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import say
from wtrun.runtime.outcome import Outcome
lazy from wtrun.runtime import explain
lazy from wtrun.runtime.outdated import restart_outdated

_SLOW_SECONDS = 10.0


class Foreground:
    def __init__(self, launch: Launch) -> None:
        self.on_up: Callable[[Record], object] = lambda _: None
        self.has_timed_out = False
        self.signalled: int | None = None  # The last signal that asked this process to end
        self._launch = launch
        self._had_terminal = terminal.foreground_group() is not None
        self._is_checked = False

    def run(self, *, streams: Mapping[int, int] | None = None, timeout: float | None = None) -> Outcome:
        """`streams` gives descriptors to stand in for the child's 0, 1 or 2."""
        launch, streams, restore_terminal = self._launch, streams or {}, terminal.remember()
        self._front = front = Front()
        with closing(front):
            with signals.held_back():
                keep = {*inheritable(), *streams.values()}
                self._one = one = front.fork(
                    launch, partial(_stdio, streams), keep, at_once=True, restarts=False
                )
                self._catch_signals()
            keys = [number for number in signals.KEYBOARD if number not in signals.IGNORED_AT_START]
            with system.watch_sent_signals(front.loop, keys, self._interrupt):
                if timeout:
                    front.loop.call_later(timeout, self._time_out)
                if not launch.one_off:
                    front.on_up = self._announce
                    front.loop.call_later(min(launch.options.ready_timeout, _SLOW_SECONDS), self._report_slow)
                    front.send_code()
                front.loop.run(until=lambda: one.outcome)
        assert one.outcome
        if one.outcome.status < 0 or one.outcome.was_asked or one.outcome.failure:
            restore_terminal()
        return one.outcome

    def _catch_signals(self) -> None:
        loop = self._front.loop
        actions = {number: partial(self._forward, number) for number in signals.FORWARDED}
        # Until the sender can be told: one that comes this early cannot have reached the child.
        actions |= {number: partial(self._interrupt, number, True) for number in signals.KEYBOARD}
        actions |= {
            signal.SIGTERM: partial(self._stop, signal.SIGTERM),
            signal.SIGHUP: partial(self._hang_up),
        }
        for number, action in actions.items():
            if number not in signals.IGNORED_AT_START:
                loop.on_signal(number, action)

    def _forward(self, number: int) -> None:
        self._one.order("signal", number=number)

    def _interrupt(self, number: int, was_sent: bool) -> None:
        """From the keyboard, the child has had it already."""
        self.signalled = number
        if was_sent or not self._had_terminal:
            self._forward(number)

    def _hang_up(self) -> None:
        """Only a closed terminal means stop. To a server, a SIGHUP sent on purpose often means reload."""
        if self._had_terminal and terminal.foreground_group() is None:
            self._stop(signal.SIGHUP)
        else:
            self._forward(signal.SIGHUP)

    def _stop(self, number: int) -> None:
        self.signalled = number
        self._one.order("stop")

    def _time_out(self) -> None:
        self.has_timed_out = True
        self._one.order("stop")

    def _announce(self, one: Supervised) -> None:
        was_checked, self._is_checked = self._is_checked, True
        if was_checked or not restart_outdated([one], say):
            say(explain.up(one.record))
            self.on_up(one.record)

    def _report_slow(self) -> None:
        launch = self._launch
        if not self._one.is_up and (record := launch.registration.entry.current()):
            seconds = min(launch.options.ready_timeout, _SLOW_SECONDS)
            say("\n  ".join(explain.not_ready(record, launch.instance.service, seconds)))


def _stdio(streams: Mapping[int, int], _: Loop) -> Stdio:
    for target, source in streams.items():
        os.dup2(source, target)
    return Stdio()
