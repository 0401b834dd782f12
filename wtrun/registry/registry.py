"""A repository's records. One is live exactly while its lock is held, whatever its pids say."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import cast

from wtrun import storage
from wtrun.registry.record import Record

ORDERS = "orders"
_REPAIR_SECONDS = 3.0  # A supervisor looks at its record every second.


class Entry:
    """One launch's files: its record, its lock and the FIFO that its supervisor reads orders from."""

    def __init__(self, stem: str, record: Record) -> None:
        self.stem = stem
        self.record = record

    @property
    def fifo(self) -> str:
        """In a folder apart, which `exec --sandbox` hides: a read-only mount leaves a FIFO writable."""
        live, launch = os.path.split(self.stem)
        return os.path.join(os.path.dirname(live), ORDERS, f"{launch}.fifo")

    @classmethod
    def read(cls, stem: str) -> Entry | None:
        """A damaged record reads as an empty one: its launch's mark is still in its file name."""
        try:
            document = storage.read_document(f"{stem}.json")
        except storage.DamagedFileError:
            return cls(stem, {"launch": os.path.basename(stem)})
        if document is None:
            return None
        del document["version"]
        return cls(stem, cast(Record, document))

    def current(self) -> Record | None:
        """The record as it is now; None once the launch has ended."""
        entry = Entry.read(self.stem) if self.is_live() else None
        if entry and "service" in entry.record:
            self.record = entry.record
        return self.record if entry else None

    def is_called(self, name: str) -> bool:
        """`web` names every instance, and `web.1` the only one too."""
        record = self.record
        return name in (record["service"], record["group"], f"{record['slot']}.1")

    def is_live(self) -> bool:
        return storage.is_locked(f"{self.stem}.lock")

    def order(self, message: bytes) -> bool:
        """Unlike a signal, this needs no pid, so it is safe across PID namespaces."""
        try:
            descriptor = os.open(self.fifo, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in (errno.ENXIO, errno.ENOENT):
                return False
            raise
        try:
            os.write(descriptor, message)
        except BlockingIOError, BrokenPipeError:
            return False
        finally:
            os.close(descriptor)
        return True

    def remove(self) -> None:
        """Safe for this lock file: its name is never used again."""
        for path in (f"{self.stem}.json", self.fifo, f"{self.stem}.lock"):
            storage.remove(path)


class Registry:
    def __init__(self, git_folder: str | None, key: str) -> None:
        """`key` names the repository in the runtime folder, which serves if the git folder cannot."""
        self._in_git = [os.path.join(git_folder, "wtrun")] if git_folder else []
        self._key = key
        self.folders: Sequence[str] = self._in_git + [
            os.path.join(base, "repositories", key) for base in storage.runtime_folders()
        ]

    @cached_property
    def writable(self) -> str:
        for folder in self._in_git:
            if storage.make_private(folder) and _holds_fifos(folder):
                return folder
        return storage.runtime_folder("repositories", self._key)

    def subfolder(self, *parts: str) -> str:
        path = os.path.join(self.writable, *parts)
        os.makedirs(path, 0o700, exist_ok=True)
        return path

    def entries(self, worktree: str | None = None, *, live: bool = True) -> Iterator[Entry]:
        """Of one worktree or of all. Only the records asked for are read."""
        start = f"{worktree}@" if worktree else ""
        for folder in self.folders:
            for name in storage.list_folder(f"{folder}/live"):
                if name.startswith(start) and name.endswith(".json"):
                    stem = f"{folder}/live/{name[:-5]}"
                    if storage.is_locked(f"{stem}.lock") == live and (entry := Entry.read(stem)):
                        yield entry

    def services(self, worktree: str | None = None) -> list[Entry]:
        """The live services, in order of worktree and name."""
        entries, deadline = list(self.entries(worktree)), time.monotonic() + _REPAIR_SECONDS
        for entry in entries:  # To pass over a damaged record would be to say that its service had stopped.
            while "service" not in entry.record and time.monotonic() < deadline and entry.current():
                time.sleep(0.01)
        found = [entry for entry in entries if entry.record.get("oneOff") is False]
        return sorted(found, key=lambda entry: (entry.record["worktree"], entry.record["service"]))

    def logs(self, worktree: str) -> dict[str, str]:
        """Each service's newest log file."""
        paths = [
            f"{folder}/logs/{worktree}/{name}"
            for folder in self.folders
            for name in storage.list_folder(f"{folder}/logs/{worktree}")
            if name.endswith(".log")
        ]
        return {os.path.basename(path)[:-4]: path for path in sorted(paths, key=_modified)}


def _modified(path: str) -> float:
    with suppress(OSError):
        return os.stat(path).st_mtime
    return 0


def _holds_fifos(folder: str) -> bool:
    """Windows drives under WSL and virtual machines' shared folders do not."""
    try:
        os.mkfifo(f"{folder}/trial.fifo", 0o600)
    except OSError as error:
        return error.errno in (errno.EEXIST, errno.ENOSPC)
    return True
