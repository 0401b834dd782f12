"""Work that must be done even if this process, or its whole group, is killed."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wtrun.errors import WtrunError


def finish(work: Callable[[], object]) -> None:
    """Do the work now. Once begun, it runs to its end."""
    with afterwards(work):
        pass


@contextmanager
def afterwards(work: Callable[[], object]) -> Iterator[None]:
    """Do the work when the block is left or this process dies, in a session that no terminal signals.

    It shares the locks that are held now, so they stay held until it is done.
    """
    cue, lifeline = os.pipe()
    complaint, complaint_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(lifeline)
        _work_on_cue(work, cue, complaint_end)
    os.close(complaint_end)
    with open(complaint, "rb", buffering=0) as complaints:
        complaints.read(1)  # It has left the group.
        try:
            yield
        finally:
            os.write(lifeline, b".")  # Closing is not enough while a fork of this process has a copy.
            os.close(lifeline)
            os.close(cue)
            problem = os.fsdecode(complaints.read())
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
    if problem:
        raise WtrunError(problem)


def _work_on_cue(work: Callable[[], object], cue: int, complaint: int) -> None:
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        os.write(complaint, b".")
        os.read(cue, 1)
        work()
    except BaseException as error:
        os.write(complaint, os.fsencode(str(error) or repr(error)))
    finally:
        os._exit(0)
