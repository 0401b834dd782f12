"""Keeping wtrun's own signal handling from showing, in its children or in how it exits."""

import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

FORWARDED = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_HANDLED = (*FORWARDED, *KEYBOARD, signal.SIGHUP, signal.SIGTERM, signal.SIGTTOU, signal.SIGCHLD)

IGNORED_AT_START = {number for number in _HANDLED if signal.getsignal(number) == signal.SIG_IGN}
_MASK_AT_START = signal.pthread_sigmask(signal.SIG_BLOCK, ())


@contextmanager
def held_back() -> Iterator[None]:
    """Around a fork, so that no signal reaches the new process before it has its own handlers."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def let_through() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)


def restore_inherited() -> None:
    """Before exec. Python itself ignores SIGPIPE and SIGXFSZ, and exec would pass that on."""
    for number in (*_HANDLED, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN if number in IGNORED_AT_START else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, _MASK_AT_START)


def describe_end(status: int) -> str:
    """A status is an exit code, or minus the signal that killed."""
    if status >= 0:
        return f"exited with status {status}"
    names = {-number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(status, f'signal {-status}')}"


def end_like(status: int) -> NoReturn:
    """Exit as the child did. Exit code 130 would let a calling shell loop go on; SIGINT stops it."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The child's core is the one worth keeping.
        with suppress(OSError):  # SIGKILL takes no handler.
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)
