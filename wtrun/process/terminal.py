"""The caller's terminal."""

import os
import signal
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def _controlling() -> Iterator[int]:
    descriptor = os.open("/dev/tty", os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def foreground_group() -> int | None:
    """None if there is no terminal, or it has been closed."""
    with suppress(OSError), _controlling() as terminal:
        return os.tcgetpgrp(terminal)
    return None


def in_foreground() -> bool:
    return foreground_group() == os.getpgrp()


def remember() -> Callable[[], None]:
    """Returns what undoes a killed child's raw mode, and takes the terminal back from a killed shell."""
    modes = None
    if in_foreground():
        with _controlling() as terminal:
            modes = termios.tcgetattr(terminal)

    def restore() -> None:
        with suppress(OSError, termios.error), _controlling() as terminal:
            if modes and (in_foreground() or _is_gone(os.tcgetpgrp(terminal))):
                take(terminal)
                termios.tcsetattr(terminal, termios.TCSANOW, modes)

    return restore


def take(terminal: int) -> None:
    """Put this process's group in the foreground. Asking from the background would raise SIGTTOU."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        os.tcsetpgrp(terminal, os.getpgrp())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _is_gone(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return True
    return False
