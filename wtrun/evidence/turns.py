"""One at a time, for integrations and checks. The turn is a held lock, so a crash frees it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wtrun import storage
from wtrun.errors import WtrunError
from wtrun.runtime.messages import say

_POLL_SECONDS = 0.05


@contextmanager
def take(folder: str, work: str, root: str, *, wait: bool = True) -> Iterator[None]:
    """Those who wait are told the `work` that holds the lock, and the worktree that it runs in."""
    note = f"{folder}/holder.json"
    told = ""
    while (lock := storage.try_lock(f"{folder}/lock")) is None:
        holder = _describe(note)
        if not wait:
            raise WtrunError(f"{holder or 'another run'} holds the lock", "try again when it is done")
        if holder not in ("", told):
            say(f"waiting for the lock, held by {holder}")
            told = holder
        time.sleep(_POLL_SECONDS)
    try:
        storage.write_document(
            note, {"work": work, "worktree": root, "pid": os.getpid(), "since": time.strftime("%H:%M:%S")}
        )
        yield
    finally:
        storage.remove(note)
        os.close(lock)


def _describe(note: str) -> str:
    with suppress(storage.DamagedFileError):
        if holder := storage.read_document(note):
            return f"{holder['work']} (pid {holder['pid']}, in {holder['worktree']}, since {holder['since']})"
    return ""
