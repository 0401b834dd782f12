"""A child with streams of its own: a terminal to read from, and output kept in a log."""

import fcntl
import os
import termios
from contextlib import suppress
from functools import partial

from wtrun.process import terminal
from wtrun.process.logfile import LogWriter
from wtrun.process.loop import Loop
from wtrun.process.pipes import Outlet
from wtrun.process.stdio import Stdio, detach_standard_streams

_READ_SIZE = 1 << 16
_SMALL_READ = 2048
_GATHER_SECONDS = 0.001
_MAX_BACKLOG = 1 << 18
_MAX_BACKLOG_WHILE_DRAINING = 1 << 23


class Capture(Stdio):
    """Output goes to the log and, if given, to the `copy` pipe. With a `window` it is a terminal too."""

    def __init__(self, loop: Loop, log: str, copy: int | None, window: tuple[int, int] | None) -> None:
        self._loop = loop
        self._log = LogWriter(log)
        self.log_path = log
        self._copy = None if copy is None else Outlet(loop, copy, self._resume)
        self._draining = False
        self._paused: set[int] = set()
        self.on_output = None
        os.setsid()
        detach_standard_streams()
        self._keyboard, self._stdin = _open_keyboard(window or (24, 120))
        self._sources = [self._keyboard] if os.isatty(self._stdin) else []
        self._stdout = self._stdin
        if not (window and self._sources):
            output, self._stdout = os.pipe()
            self._sources.append(output)
        self._typing = Outlet(loop, self._keyboard)
        for source in self._sources:
            os.set_blocking(source, False)
            self._watch(source)

    def in_child(self) -> dict[str, str]:
        os.setpgid(0, 0)
        for target, source in enumerate((self._stdin, self._stdout, self._stdout)):
            os.dup2(source, target)
        with suppress(OSError):
            terminal.take(0)
        return {} if os.isatty(1) else {"PYTHONUNBUFFERED": "1"}

    def type(self, keys: bytes) -> None:
        self._typing.write(keys)

    def log(self, line: str) -> None:
        self._log.write(os.fsencode(line) + b"\n")

    def set_draining(self, draining: bool) -> None:
        self._draining = draining
        self._resume()

    def drain(self) -> None:
        for source in self._sources:
            for _ in range(64):  # Bounded, since a spared browser may still be writing.
                if not self._take(source):
                    break

    def close(self) -> None:
        if self._copy:
            self._copy.close()

    def _watch(self, source: int) -> None:
        self._loop.add_reader(source, partial(self._read, source))

    def _read(self, source: int) -> None:
        size = self._take(source)
        if self._copy and len(self._copy.backlog) > _MAX_BACKLOG and not self._draining:
            self._loop.remove_reader(source)
            self._paused.add(source)
        elif size < _SMALL_READ:
            # Waking for each line of a chatty child would cost more than the child itself.
            self._loop.remove_reader(source)
            self._loop.call_later(_GATHER_SECONDS, partial(self._watch, source))

    def _take(self, source: int) -> int:
        try:
            data = os.read(source, _READ_SIZE)
        except OSError:
            return 0
        self._log.write(data)
        if self._copy and len(self._copy.backlog) < _MAX_BACKLOG_WHILE_DRAINING:
            self._copy.write(data)
        if self.on_output:
            self.on_output(data)
        return len(data)

    def _resume(self) -> None:
        while self._paused:
            self._watch(self._paused.pop())


def _open_keyboard(window: tuple[int, int]) -> tuple[int, int]:
    """(wtrun's end, the child's end) of an input that stays open and silent until someone attaches."""
    try:
        ours, theirs = os.openpty()
    except OSError:  # Some sandboxes have no terminals to give.
        theirs, ours = os.pipe()
        return ours, theirs
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST  # Or each \n would be stored as \r\n.
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, window)
    # The supervisor leads the session. If the child did, its exit would hang up on its own children.
    with suppress(OSError):
        fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)
    return ours, theirs
