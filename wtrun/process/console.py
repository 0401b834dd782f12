"""A stack's combined output, written from a thread so that a stalled reader never delays a stop."""

import fcntl
import os
import selectors
import stat
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from wtrun.process.loop import Callback, Loop
from wtrun.process.pipes import Outlet, write_all
from wtrun.process.prefixes import HOLD_SECONDS, Prefixer, wants_colour


class Console:
    def __init__(self, names: Sequence[str], *, timestamps: bool, stream: int = 1) -> None:
        colour = wants_colour(stream)
        self._stream = stream
        self._prefixer = Prefixer(names, partial(write_all, stream), colour=colour, timestamps=timestamps)
        self._chunks_written = 0
        self.window: tuple[int, int] | None = None
        if colour:
            columns, rows = os.get_terminal_size(stream)
            self.window = (rows or 24, max(40, (columns or 120) - self._prefixer.width))

    def start(self, loop: Loop, sources: Mapping[str, int], on_broken: Callback) -> None:
        """Only after the last fork. `on_broken` is called if stdout can no longer be written."""
        notes, notes_end = os.pipe()
        self._notes = Outlet(loop, notes_end)
        alarm, self._alarm = os.pipe()

        def broken(descriptor: int) -> None:
            loop.remove_reader(descriptor)
            on_broken()

        loop.add_reader(alarm, partial(broken, alarm))
        if _is_write_only_pipe(
            self._stream
        ):  # It reads as ready once its reader has gone, though nothing is written.
            loop.add_reader(self._stream, partial(broken, self._stream))
        self._thread = threading.Thread(target=self._copy, args=(sources, notes), daemon=True)
        self._thread.start()

    def say(self, line: str) -> None:
        self._notes.write(os.fsencode(line) + b"\n")

    def release(self) -> None:
        """Nothing more will be said."""
        self._notes.close(flush=False)

    def finish(self, *, patient: bool) -> None:
        """Wait for the rest to be written; unless `patient`, only while the reader keeps reading."""
        written = None
        while self._thread.is_alive() and (patient or written != self._chunks_written):
            written = self._chunks_written
            self._thread.join(1)

    def _copy(self, sources: Mapping[str, int], notes: int) -> None:
        with selectors.DefaultSelector() as selector:
            for name, descriptor in (*sources.items(), (None, notes)):
                selector.register(descriptor, selectors.EVENT_READ, name)
            while selector.get_map():
                try:
                    self._copy_available(selector)
                except OSError:
                    self._raise_alarm()
        with suppress(OSError):
            self._prefixer.show_held(0)
            self._prefixer.end_line()

    def _raise_alarm(self) -> None:
        if self._alarm >= 0:
            os.close(self._alarm)
            self._alarm = -1

    def _copy_available(self, selector: selectors.BaseSelector) -> None:
        ready = selector.select(HOLD_SECONDS if self._prefixer.is_holding else None)
        for key, _ in sorted(ready, key=lambda event: event[0].data is None):  # Output before news of it.
            data = os.read(key.fd, 1 << 16)
            if not data:
                selector.unregister(key.fd)
            elif key.data:
                self._prefixer.feed(key.data, data)
            else:
                self._note(data)
            self._chunks_written += 1
        self._prefixer.show_held()

    def _note(self, data: bytes) -> None:
        with suppress(OSError):
            if os.path.sameopenfile(self._stream, 2):
                self._prefixer.end_line()
            write_all(2, data)


def _is_write_only_pipe(descriptor: int) -> bool:
    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    return stat.S_ISFIFO(os.fstat(descriptor).st_mode) and access == os.O_WRONLY
