"""Processes on macOS, and anywhere else without Linux's /proc, through psutil."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from wtrun.process import terminal
from wtrun.process.loop import Loop
from wtrun.process.status import Status

ADOPTS_ORPHANS = False


def adopt_orphans() -> None:
    """There is no subreaper here: a tree finds its orphans by the mark in their environment."""


def all_pids() -> list[int]:
    return psutil.pids()


def children(pid: int) -> list[int]:
    return _families()[pid]


def descendants(pids: Iterable[int]) -> set[int]:
    families = _families()
    found: set[int] = set()
    generation = set(pids)
    while generation := {child for pid in generation for child in families[pid]} - found:
        found |= generation
    return found


def status(pid: int) -> Status | None:
    with suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
        if (state := process.status()) != psutil.STATUS_ZOMBIE:
            started = round(process.create_time() * 100)
            return Status(process.name(), process.ppid(), started, state == psutil.STATUS_RUNNING)
    return None


def wall_time(started: int) -> int:
    return started * 10**7


def memory(pid: int) -> int:
    with suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def command_line(pid: int) -> list[str]:
    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).cmdline()
    return []


def environment(pid: int) -> dict[str, str]:
    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).environ()
    return {}


def folder(pid: int) -> str | None:
    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).cwd()
    return None


def namespace() -> str:
    """One for the whole machine. Start times are absolute here, so they tell boots apart."""
    return "host"


def can_see(other: str) -> bool:
    return True


@contextmanager
def watch_sent_signals(
    loop: Loop, numbers: Sequence[int], callback: Callable[[int, bool], object]
) -> Iterator[None]:
    """Python cannot name a signal's sender here, so in the foreground the terminal is assumed."""

    def deliver(number: int) -> None:
        callback(number, not terminal.in_foreground())

    for number in numbers:
        loop.on_signal(number, partial(deliver, number))
    yield


def _families() -> defaultdict[int, list[int]]:
    families = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            families[psutil.Process(pid).ppid()].append(pid)
    return families
