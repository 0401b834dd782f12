"""One thread that waits on descriptors, timers and signals. asyncio alone would double a launch."""

import os
import selectors
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Callback = Callable[[], object]
# A trapped call hands its CPU straight to a process that waits in poll, but not to one in epoll.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector


class Timer:
    def __init__(self, due: float, callback: Callback) -> None:
        self.due = due
        self.callback: Callback | None = callback

    def cancel(self) -> None:
        self.callback = None


class Loop:
    def __init__(self) -> None:
        self._selector = _Selector()
        self._readers: dict[int, Callback] = {}
        self._writers: dict[int, Callback] = {}
        self._timers: list[Timer] = []
        self._on_signal: dict[int, Callback] = {}
        self._displaced: dict[int, Any] = {}
        self._wakeup = os.pipe()
        for end in self._wakeup:
            os.set_blocking(end, False)
        self._displaced_wakeup = signal.set_wakeup_fd(self._wakeup[1], warn_on_full_buffer=False)
        self.add_reader(self._wakeup[0], self._dispatch_signals)

    def close(self) -> None:
        for number, handler in self._displaced.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._displaced_wakeup)
        self._selector.close()
        for end in self._wakeup:
            os.close(end)

    def add_reader(self, descriptor: int, callback: Callback) -> None:
        self._readers[descriptor] = callback
        self._register(descriptor)

    def add_writer(self, descriptor: int, callback: Callback) -> None:
        self._writers[descriptor] = callback
        self._register(descriptor)

    def remove_reader(self, descriptor: int) -> None:
        if self._readers.pop(descriptor, None):
            self._register(descriptor)

    def remove_writer(self, descriptor: int) -> None:
        if self._writers.pop(descriptor, None):
            self._register(descriptor)

    def call_later(self, seconds: float, callback: Callback) -> Timer:
        timer = Timer(time.monotonic() + seconds, callback)
        self._timers.append(timer)
        return timer

    def on_signal(self, number: int, callback: Callback) -> None:
        """The handler does nothing: the wakeup pipe carries the signal to the loop, which acts."""
        self._on_signal[number] = callback
        self._displaced.setdefault(number, signal.signal(number, lambda *_: None))

    def run(self, *, until: Callable[[], object]) -> None:
        while not until():
            for key, events in self._selector.select(self._time_to_next_timer()):
                # Looked up afresh: an earlier callback may have closed this descriptor.
                if events & selectors.EVENT_READ and (reader := self._readers.get(key.fd)):
                    reader()
                if events & selectors.EVENT_WRITE and (writer := self._writers.get(key.fd)):
                    writer()
            self._fire_timers()

    def _register(self, descriptor: int) -> None:
        with suppress(KeyError):
            self._selector.unregister(descriptor)
        events = selectors.EVENT_READ * (descriptor in self._readers)
        events |= selectors.EVENT_WRITE * (descriptor in self._writers)
        if events:
            self._selector.register(descriptor, events)

    def _time_to_next_timer(self) -> float | None:
        if not self._timers:
            return None
        return min(3600, min([timer.due for timer in self._timers]) - time.monotonic())

    def _fire_timers(self) -> None:
        now = time.monotonic()
        for timer in [timer for timer in self._timers if timer.due <= now or not timer.callback]:
            self._timers.remove(timer)
            if timer.callback:
                timer.callback()

    def _dispatch_signals(self) -> None:
        for number in os.read(self._wakeup[0], 256):
            if callback := self._on_signal.get(number):
                callback()
