"""A launch's hold on its name and its record."""

import os
from contextlib import suppress

from wtrun import storage
from wtrun.registry.record import Record
from wtrun.registry.registry import ORDERS, Entry, Registry


class Registration:
    """The locks pass to the supervisor by fork, so the record is live from before there is a child."""

    def __init__(self, registry: Registry, record: Record, name_lock: int | None) -> None:
        self.record = record
        self.entry = Entry(os.path.join(registry.subfolder("live"), record["launch"]), record)
        self.descriptors = [] if name_lock is None else [name_lock]
        self._as_stored = repr(record)
        self._stored: tuple[int, ...] | None = ()
        try:
            lock = storage.try_lock(f"{self.entry.stem}.lock")
            assert lock is not None, "nobody else knows this name yet"
            self.descriptors.append(lock)
            registry.subfolder(ORDERS)
            os.mkfifo(self.entry.fifo, 0o600)
            # Open for writing too, or the FIFO would read as ended each time a writer left.
            self.orders = os.open(self.entry.fifo, os.O_RDWR)
            self.descriptors.append(self.orders)
            storage.write_document(f"{self.entry.stem}.json", record)
        except OSError:
            self.withdraw()
            raise

    def update(self, changes: Record) -> None:
        """Also stores what was put in `record` directly."""
        self.record.update(changes)
        if repr(self.record) != self._as_stored:
            self._store()

    def repair(self) -> None:
        """Write the record again if a full disk kept it out of date, or something damaged it."""
        if self._stored != self._stamp():
            self._store()

    def let_go(self) -> None:
        """Close this process's copies of the locks."""
        while self.descriptors:
            os.close(self.descriptors.pop(0))

    def withdraw(self) -> None:
        # The name is freed first: whoever sees the record go may launch again at once.
        self.let_go()
        self.entry.remove()

    def _store(self) -> None:
        self._as_stored = repr(self.record)
        try:
            storage.write_document(f"{self.entry.stem}.json", self.record)
            self._stored = self._stamp()
        except OSError:
            self._stored = ()
            with suppress(OSError):
                storage.overwrite_document(f"{self.entry.stem}.json", self.record)

    def _stamp(self) -> tuple[int, int] | None:
        try:
            found = os.stat(f"{self.entry.stem}.json")
        except OSError:
            return None
        return found.st_size, found.st_mtime_ns


def new_launch_id(worktree: str) -> str:
    """It starts with the worktree's name, so that one worktree's records are found without reading."""
    return f"{worktree}@{os.urandom(6).hex()}"


def lock_name(registry: Registry, worktree: str, slot: str) -> int | None:
    return storage.try_lock(os.path.join(registry.subfolder("names"), f"{worktree}@{slot}"))
