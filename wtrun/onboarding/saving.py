"""Writing the user's files, whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from wtrun import storage


def create(path: str, text: str) -> None:
    """Raises FileExistsError rather than overwrite."""
    with _draft(path, 0o666) as draft:
        _write(draft, text)
        _publish(draft, path)


def copy(source: str, path: str) -> None:
    """As `create`. A secret is never less private on the way than it was."""
    with _draft(path, 0o600) as draft:
        shutil.copy2(source, draft)
        _publish(draft, path)


def replace(path: str, text: str) -> None:
    """Through a symbolic link, since AGENTS.md is often one, and with the file's own permissions."""
    path = os.path.realpath(path)
    with _draft(path, 0o666) as draft:
        if os.path.exists(path):
            shutil.copymode(path, draft)
        _write(draft, text)
        os.replace(draft, path)


@contextmanager
def _draft(path: str, mode: int) -> Iterator[str]:
    draft = os.path.join(os.path.dirname(path), f".wtrun-{os.urandom(4).hex()}.tmp")
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, mode))
        yield draft
    except OSError as error:
        raise OSError(error.errno, error.strerror or "it is not a plain file", path) from None
    finally:
        storage.remove(draft)


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode(errors="backslashreplace"))


def _publish(draft: str, path: str) -> None:
    try:
        os.link(draft, path)  # Unlike a rename, this fails if the file has appeared meanwhile.
    except OSError:
        if os.path.lexists(path):
            raise
        os.rename(draft, path)  # A file system without hard links.
