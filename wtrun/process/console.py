"""A stack's combined output, written from a thread so that a stalled reader never delays a stop."""

import os
import selectors
import signal
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from wtrun.process.loop import Loop
from wtrun.process.pipes import Outlet, write_all
from wtrun.process.prefixes import HOLD_SECONDS, Prefixer, wants_colour


class Console:
    def __init__(self, names: Sequence[str], *, timestamps: bool) -> None:
        colour = wants_colour(1)
        self._prefixer = Prefixer(names, partial(write_all, 1), colour=colour, timestamps=timestamps)
        self._chunks_written = 0
        self.window: tuple[int, int] | None = None
        if colour:
            columns, rows = os.get_terminal_size(1)
            self.window = (rows or 24, max(40, (columns or 120) - self._prefixer.width))

    def start(self, loop: Loop, sources: Mapping[str, int]) -> None:
        """Only after the last fork. If stdout's reader leaves, the main thread gets SIGPIPE."""
        notes, notes_end = os.pipe()
        self._notes = Outlet(loop, notes_end)
        self._thread = threading.Thread(target=self._copy, args=(sources, notes), daemon=True)
        self._thread.start()

    def say(self, line: str) -> None:
        self._notes.write(os.fsencode(line) + b"\n")

    def finish(self, *, patient: bool) -> None:
        """Wait for the rest to be written; unless `patient`, only while the reader keeps reading."""
        self._notes.close(flush=False)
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
                    os.kill(os.getpid(), signal.SIGPIPE)
        with suppress(OSError):
            self._prefixer.show_held(0)
            self._prefixer.end_line()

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
            if os.path.sameopenfile(1, 2):
                self._prefixer.end_line()
            write_all(2, data)
