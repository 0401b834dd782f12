"""A service's `ready` probes, which come on top of the listener check."""

import os
import re
import time
from collections.abc import Callable
from functools import partial
lazy from http.client import HTTPConnection, HTTPException
lazy from urllib.parse import quote, urlsplit

from wtrun.process import signals
from wtrun.process.loop import Loop
from wtrun.process.pipes import close_all_but
from wtrun.process.spawn import Children, Command
from wtrun.project import placeholders
from wtrun.runtime.launch import Launch

_ESCAPES = r"\x1b\[[0-9;?]*[A-Za-z]"
_MAX_LINE = 8192
_HTTP_TIMEOUT = 10

Spawn = Callable[[Command, Callable[[int], object]], object]


class Probes:
    """For one run of the command."""

    def __init__(
        self, launch: Launch, loop: Loop, children: Children, spawn: Spawn, on_pass: Callable[[], object]
    ):
        self.pending = dict(launch.instance.service.ready)
        self._launch, self._loop, self._children, self._spawn = launch, loop, children, spawn
        self._on_pass = on_pass
        self._begun = 0.0
        self._unfinished = b""

    def cancel(self) -> None:
        self.pending = dict.fromkeys(self.pending, "")

    def begin(self, url: str | None) -> None:
        """Once the listener, if one is expected, is confirmed."""
        if self._begun:
            return
        self._begun = time.monotonic()
        if path := self.pending.get("http"):
            path = placeholders.fill(path, self._launch.prepared.lookup)
            address = path if "://" in path else f"{url}/{path.lstrip('/')}"
            self._children.fork(partial(_ask_until_well, address), partial(self._ended, "http"))
        self._try_command()

    def read(self, data: bytes) -> None:
        if pattern := self.pending.get("log"):
            data = self._unfinished + data
            self._unfinished = data[data.rfind(b"\n") + 1 :][-_MAX_LINE:]
            if re.search(pattern, re.sub(_ESCAPES, "", data.decode(errors="replace")), re.MULTILINE):
                self._ended("log", 0)

    def _try_command(self) -> None:
        if text := self.pending.get("command"):
            argv, variables = placeholders.command(text, self._launch.prepared.lookup)
            command = self._launch.command
            self._spawn(
                Command(argv, {**command.env, **variables}, command.cwd), partial(self._ended, "command")
            )

    def _ended(self, kind: str, status: int) -> None:
        if status == 0 and self.pending.get(kind):
            del self.pending[kind]
            self._on_pass()
        elif kind == "command":
            self._loop.call_later(_pause(self._begun), self._try_command)


def _pause(begun: float) -> float:
    return min(0.02 + (time.monotonic() - begun) / 5, 1)


def _ask_until_well(address: str) -> int:
    """In a forked helper, so that a slow answer holds up nothing."""
    close_all_but(set())
    signals.restore_inherited()
    parts, begun, supervisor = urlsplit(address), time.monotonic(), os.getppid()
    target = quote(parts.path + (f"?{parts.query}" if parts.query else ""), safe="%/?&=:;,+@")
    while os.getppid() == supervisor:
        connection = HTTPConnection(parts.netloc, timeout=_HTTP_TIMEOUT)
        try:
            connection.request("GET", target or "/")
            if connection.getresponse().status < 400:
                return 0
        except OSError, HTTPException:
            pass
        finally:
            connection.close()
        time.sleep(_pause(begun))
    return 1
