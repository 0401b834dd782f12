"""Pipes that never block the loop: buffered writing, and messages as lines of JSON."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
lazy import select

from wtrun.process.loop import Callback, Loop
from wtrun.storage import Document, list_folder


def encode(message: Document) -> bytes:
    return json.dumps(message).encode() + b"\n"


def write_all(descriptor: int, data: bytes | bytearray) -> None:
    """Blocking, even where another program left the descriptor non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def inheritable() -> set[int]:
    """The descriptors that the caller passed in. Python's own are all close-on-exec."""
    found = set()
    for descriptor in map(int, list_folder("/dev/fd")):
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                found.add(descriptor)
    return found


def close_all_but(kept: set[int]) -> None:
    low = 3
    for descriptor in sorted(d for d in kept if d >= low):
        os.closerange(low, descriptor)
        low = descriptor + 1
    os.closerange(low, os.sysconf("SC_OPEN_MAX"))


class Outlet:
    """Writes what the pipe takes now and the rest when it can. A reader that left is no error."""

    def __init__(self, loop: Loop, descriptor: int, on_drained: Callback = lambda: None) -> None:
        os.set_blocking(descriptor, False)
        self._loop = loop
        self._descriptor = descriptor
        self._on_drained = on_drained
        self._open = True
        self.backlog = bytearray()

    def send(self, **message: object) -> None:
        self.write(encode(message))

    def write(self, data: bytes) -> None:
        if self._open:
            self.backlog += data
            self._flush()

    def close(self, *, flush: bool = True) -> None:
        if self._open:
            self._open = False
            self._loop.remove_writer(self._descriptor)
            with suppress(OSError):
                write_all(self._descriptor, self.backlog if flush else b"")
            self.backlog.clear()
            os.close(self._descriptor)

    def _flush(self) -> None:
        try:
            del self.backlog[: os.write(self._descriptor, self.backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self.backlog.clear()
        if self.backlog:
            self._loop.add_writer(self._descriptor, self._flush)
        else:
            self._loop.remove_writer(self._descriptor)
            self._on_drained()


class Inbox:
    def __init__(
        self, loop: Loop, descriptor: int, on_message: Callable[[Document], object], on_end: Callback
    ) -> None:
        os.set_blocking(descriptor, False)
        self._loop = loop
        self._descriptor = descriptor
        self._on_message = on_message
        self._on_end = on_end
        self._unfinished = b""
        self._open = True
        loop.add_reader(descriptor, self._read)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)

    def _read(self) -> None:
        try:
            data = os.read(self._descriptor, 1 << 16)
        except BlockingIOError:
            return
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        for line in lines:
            try:
                message = json.loads(line)
            except ValueError:  # Anyone of this user's may write to a FIFO.
                continue
            self._on_message(message)
        if not data:
            self.close()
            self._on_end()
