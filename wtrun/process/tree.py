"""Every process that one launch started, and stopping them all."""

import os
import signal
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from wtrun.process import system
from wtrun.process.browsers import is_users_browser  # Not lazy: wtrun may be deleted before a stop.

MARK = "WTRUN_LAUNCH"
DEFAULT_GRACE = 5.0
_KILL_PATIENCE = 10.0


def identify(pids: Iterable[int]) -> list[tuple[int, int]]:
    """(pid, start time) of those that are alive."""
    return [(pid, status.started) for pid in sorted(pids) if (status := system.status(pid))]


def is_same_process(pid: int, started: int) -> bool:
    return identify([pid]) == [(pid, started)]


def send(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False


class Tree:
    """Found by descent from this process, from those seen before, and by a mark in the environment."""

    def __init__(self, mark: str, *, seen: Iterable[Sequence[int]] = (), supervised: bool = False) -> None:
        self._mark = mark
        self._supervised = supervised
        self.seen = [(pid, started) for pid, started in seen]
        self.root = self.seen[0][0] if self.seen else 0

    def members(self, *, thorough: bool = False) -> set[int]:
        """`thorough` also searches the machine for orphans, where they do not fall to this process."""
        seeds = {pid for pid, started in self.seen if is_same_process(pid, started)}
        if thorough and not (self._supervised and system.ADOPTS_ORPHANS):
            seeds |= {pid for pid in system.all_pids() if system.environment(pid).get(MARK) == self._mark}
        found = seeds | system.descendants((seeds | {os.getpid()}) if self._supervised else seeds)
        self.seen = identify(found - {os.getpid()})
        return {pid for pid, _ in self.seen}

    def without_browsers(self) -> set[int]:
        members = self.members(thorough=True)
        browsers = {pid for pid in members - {self.root} if is_users_browser(pid)}
        return members - browsers - (system.descendants(browsers) if browsers else set())


class Stopping:
    """TERM once, a grace period, then KILL until the tree is empty. Call `advance` until it says so."""

    def __init__(self, tree: Tree, grace: float) -> None:
        self._tree = tree
        self._warned = False
        self._kill_at = time.monotonic() + grace

    def hurry(self) -> None:
        self._kill_at = min(self._kill_at, time.monotonic())

    def advance(self) -> bool:
        remaining = self._tree.without_browsers()
        if not remaining:
            # A listing can miss a process that changes parent while it is being read.
            return not self._tree.without_browsers()
        overdue = time.monotonic() - self._kill_at
        # Oldest first. A parent that saw its child go would exit without its clean-up, or start another.
        started = dict(self._tree.seen)
        for pid in sorted(remaining, key=lambda pid: (started[pid], pid)):
            if overdue >= 0 and self._warned:
                send(pid, signal.SIGKILL)
            elif not self._warned:
                send(pid, signal.SIGTERM)
                send(pid, signal.SIGCONT)  # A stopped process would not act on TERM.
        self._warned = True
        return overdue > _KILL_PATIENCE  # Root's processes, or ones stuck in the kernel, may never go.


def stop_all(trees: Iterable[Tree], grace: float = DEFAULT_GRACE) -> None:
    pending = [Stopping(tree, grace) for tree in trees]
    while pending := [stopping for stopping in pending if not stopping.advance()]:
        time.sleep(0.01)
