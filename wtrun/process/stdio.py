"""Where a child's input, output and process group come from when it shares the caller's."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from wtrun.process import terminal


class Stdio:
    """The caller's own streams, untouched."""

    log_path: str | None = None

    def __init__(self) -> None:
        # 0 if the group's leader is outside this PID namespace; then it could not be joined again.
        callers_group = os.getpgrp()
        # On a terminal the child must be in the caller's group, for Ctrl-C, Ctrl-Z and reading.
        # Elsewhere a group of its own keeps a signal to the caller's group from arriving twice.
        self._group = 0 if terminal.foreground_group() is None else callers_group
        self._stays = not callers_group and terminal.foreground_group() is not None
        self.on_output: Callable[[bytes], object] | None = None
        if not self._stays:
            os.setpgid(0, 0)  # Out of reach of a kill -9 aimed at the caller's group.

    def in_child(self) -> dict[str, str]:
        if not self._stays:
            os.setpgid(0, self._group)
        return {}

    def signal_child(self, pid: int, number: int) -> None:
        """A keyboard signal goes to the child's whole group if it has its own, as a key press would."""
        with suppress(ProcessLookupError, PermissionError):
            to_group = number in (signal.SIGINT, signal.SIGQUIT) and os.getpgid(pid) == pid
            os.kill(-pid if to_group else pid, number)

    def type(self, keys: bytes) -> None:
        """Input from `wtrun attach`. This child reads the caller's terminal instead."""

    def log(self, line: str) -> None:
        """One of wtrun's own lines, for the log. There is none here."""

    def set_draining(self, draining: bool) -> None:
        """While a tree stops, a stalled reader must not keep it from finishing its output."""

    def drain(self) -> None:
        """Take in what an ended child left unread."""

    def close(self) -> None:
        """Let go of the caller's pipes."""
        detach_standard_streams()


def detach_standard_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
