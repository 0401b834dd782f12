"""Processes on Linux, straight from /proc: loading psutil would add a third to every command."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
lazy import ctypes
lazy import signal
lazy import struct

from wtrun.process.status import Status
from wtrun.storage import list_folder
lazy from wtrun.process.loop import Loop

ADOPTS_ORPHANS = True
_PR_SET_CHILD_SUBREAPER = 36
_PF_FORKNOEXEC = 0x40
_FIRST_PID_NAMESPACE = "pid:[4026531836]"


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def children(pid: int) -> list[int]:
    with suppress(ProcessLookupError):
        threads = list_folder(f"/proc/{pid}/task")
        return [int(child) for thread in threads for child in _read(pid, f"task/{thread}/children").split()]
    return []


def descendants(pids: Iterable[int]) -> set[int]:
    found: set[int] = set()
    unvisited = list(pids)
    while unvisited:
        new = set(children(unvisited.pop())) - found
        found |= new
        unvisited += new
    return found


def status(pid: int) -> Status | None:
    head, _, tail = _read(pid, "stat").rpartition(b") ")
    fields = tail.split()
    # A zombie with threads left has only lost its main thread.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    name, busy = os.fsdecode(head.partition(b"(")[2]), fields[0] in b"RD"
    return Status(name, int(fields[1]), int(fields[19]), busy, not int(fields[6]) & _PF_FORKNOEXEC)


def wall_time(started: int) -> int:
    """A start time, in nanoseconds since 1970."""
    boot = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return boot + started * 10**9 // os.sysconf("SC_CLK_TCK")


def memory(pid: int) -> int:
    """Resident bytes."""
    pages = _read(pid, "statm").split()
    return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def command_line(pid: int) -> list[str]:
    return os.fsdecode(_read(pid, "cmdline")).split("\0")


def environment(pid: int) -> dict[str, str]:
    """As it was at exec."""
    return dict(entry.partition("=")[::2] for entry in os.fsdecode(_read(pid, "environ")).split("\0"))


def folder(pid: int) -> str | None:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/cwd")
    return None


def namespace() -> str:
    """Pids mean something only within one boot and one PID namespace."""
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read(8)}/{os.readlink('/proc/self/ns/pid')}"


def can_see(other: str) -> bool:
    """Whether any process left in that namespace would be visible from this one."""
    own = namespace()
    return other == own or other[:8] != own[:8] or own.endswith(_FIRST_PID_NAMESPACE)


@contextmanager
def watch_sent_signals(
    loop: Loop, numbers: Sequence[int], callback: Callable[[int, bool], object]
) -> Iterator[None]:
    """Call back with each signal, and whether a process sent it rather than the terminal."""

    def deliver() -> None:
        number, _, code = struct.unpack_from("Iii", os.read(descriptor, 128))
        callback(number, code <= 0)

    mask = struct.pack("Q120x", sum(1 << number - 1 for number in numbers))
    descriptor = ctypes.CDLL(None).signalfd(-1, mask, os.O_CLOEXEC)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    loop.add_reader(descriptor, deliver)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
        while signal.sigtimedwait(numbers, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _read(pid: int, name: str) -> bytes:
    """Empty if the process is gone or is another user's."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
