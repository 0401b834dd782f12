"""The per-user lock on a port number, which keeps every other wtrun off it."""

import os
from contextlib import suppress

from wtrun import storage


def take(port: int) -> int | None:
    return storage.try_lock(os.path.join(storage.runtime_folder("ports"), str(port)))


def sign(lock: int, holder: str) -> None:
    """Say who holds it, for `wtrun who` in another repository."""
    with suppress(OSError):
        # Overwritten, not truncated: ext4 flushes a file that is emptied and written again.
        os.pwrite(lock, os.fsencode(holder) + b"\0", 0)


def holder(port: int) -> str | None:
    """None if the port is not locked."""
    for folder in storage.runtime_folders():
        if storage.is_locked(path := os.path.join(folder, "ports", str(port))):
            with open(path, "rb") as file:
                return os.fsdecode(file.read().partition(b"\0")[0])
    return None
