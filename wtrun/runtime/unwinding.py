"""Letting clean-up run when a signal would otherwise end the process on the spot."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from wtrun.process.signals import end_like


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """TERM and HUP unwind the block as Ctrl-C does, and only then end the process."""
    owner = os.getpid()

    def unwind(number: int, _: object) -> None:
        if os.getpid() != owner:
            end_like(-number)
        raise _Signalled(number)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    except _Signalled as signalled:
        end_like(-signalled.number)
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
