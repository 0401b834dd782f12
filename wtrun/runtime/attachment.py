"""This terminal joined to a service: keys go by its supervisor's FIFO, and output comes from its log."""

import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from wtrun.process.logfile import LogReader
from wtrun.process.pipes import write_all
from wtrun.registry.registry import Entry
from wtrun.runtime import control

DETACH_KEY = b"\x1d"
_CONTEXT_LINES = 20
_POLL_SECONDS = 0.02
_QUIET_SECONDS = 0.5  # After piped input has ended, for the answer to it
_MAX_KEYS = 200  # So that an order fits the 512 bytes that every system writes to a FIFO in one piece.


def attach(entry: Entry, log: str) -> None:
    reader = LogReader(log, _CONTEXT_LINES, this_file_only=True)
    leave_at: float | None = None
    with _keys_unprocessed():
        while True:
            is_live = entry.is_live()
            for chunk in reader.chunks():
                write_all(1, chunk)
            if not is_live or (leave_at and time.monotonic() > leave_at):
                return
            if select.select([] if leave_at else [0], [], [], _POLL_SECONDS)[0]:
                keys, detach, _ = os.read(0, _MAX_KEYS).partition(DETACH_KEY)
                while keys and not control.order(entry, "keys", hex=keys.hex()) and entry.is_live():
                    time.sleep(_POLL_SECONDS)
                if detach:
                    return
                leave_at = None if keys else time.monotonic() + _QUIET_SECONDS


@contextmanager
def _keys_unprocessed() -> Iterator[None]:
    """The service's own terminal does the echo and the line editing. Output is still processed here."""
    if not os.isatty(0):
        yield
        return
    before, modes = termios.tcgetattr(0), termios.tcgetattr(0)
    modes[0] &= ~(termios.ICRNL | termios.IXON)
    modes[3] &= ~(termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN)
    modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, modes)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
        write_all(1, b"\n")
