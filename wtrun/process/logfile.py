"""A service's output on disk: the current file, and the one before it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from wtrun.storage import open_private, remove

MAX_BYTES = 16 << 20
_BLOCK = 1 << 16


def previous(path: str) -> str:
    return path + ".old"


class LogWriter:
    """Starts the log afresh, keeping the last run's as the previous file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor = self._start_file()

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # A full disk costs the log, not the service.
            if self._size + len(data) > MAX_BYTES:
                full, self._descriptor = self._descriptor, self._start_file()
                os.close(full)
            self._size += os.write(self._descriptor, data)

    def _start_file(self) -> int:
        with suppress(FileNotFoundError):
            os.replace(self._path, previous(self._path))
        self._size = 0
        return open_private(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def discard(path: str) -> None:
    remove(path)
    remove(previous(path))


class LogReader:
    """Reads from the last `lines` lines on (all, if None), and follows the file across rotation."""

    def __init__(self, path: str, lines: int | None, *, this_file_only: bool = False) -> None:
        self._path = path
        self._files: list[BinaryIO] = []
        for name in (path,) if this_file_only else (path, previous(path)):
            if lines != -1 and (file := _open(name)):
                self._files.insert(0, file)
                lines = None if lines is None else _seek_back(file, lines, ends_log=name == path)

    def chunks(self) -> Iterator[bytes]:
        """What is there now."""
        while True:
            self._notice_rotation()
            while self._files and (chunk := self._files[0].read(_BLOCK)):
                yield chunk
            if len(self._files) <= 1:
                return
            self._files.pop(0).close()

    def _notice_rotation(self) -> None:
        with suppress(FileNotFoundError):
            known = self._files and os.path.samestat(os.stat(self._path), os.fstat(self._files[-1].fileno()))
            if not known and (file := _open(self._path)):
                self._files.append(file)


def _open(path: str) -> BinaryIO | None:
    with suppress(FileNotFoundError):
        return open(path, "rb", buffering=0)
    return None


def _seek_back(file: BinaryIO, lines: int, *, ends_log: bool) -> int:
    """Go to the start of the last lines. Returns -1, or how many newlines earlier files must give."""
    end = file.seek(0, os.SEEK_END)
    if ends_log and lines and end and os.pread(file.fileno(), 1, end - 1) != b"\n":
        lines -= 1
    elif ends_log and not lines:
        return -1
    while end > 0:
        start = max(0, end - _BLOCK)
        block = os.pread(file.fileno(), end - start, start)
        if (count := block.count(b"\n")) > lines:
            file.seek(start + len(block.rsplit(b"\n", lines + 1)[0]) + 1)
            return -1
        lines, end = lines - count, start
    file.seek(0)
    return lines
