"""Files: the user's text, wtrun's versioned documents, locks and private folders."""

import fcntl
import json
import os
import stat
from binascii import crc32
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from wtrun.errors import ConfigError, LaunchError, WtrunError

FORMAT_VERSION = 1
MAX_TEXT_BYTES = 1 << 20

Document = dict[str, Any]


class DamagedFileError(WtrunError):
    """A stored document that is cut short or is not wtrun's."""


def checksum(*parts: object) -> int:
    """A stable number for names and ports. Not hashlib: loading OpenSSL would slow every launch."""
    return crc32(os.fsencode("\0".join(map(str, parts))))


def read_text(path: str) -> str | None:
    """A file that the user wrote, with plain newlines and no BOM; None if there is none."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_BYTES + 1)
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_TEXT_BYTES:
        raise ConfigError(f"{path} is over the limit of 1 MiB", "check that it is the right file")
    if "\0" in text:
        raise ConfigError(f"{path} holds NUL bytes, as UTF-16 does", "save it as UTF-8")
    return text


def read_document(path: str) -> Document | None:
    try:
        with open(path, "rb") as file:
            document: Document = json.loads(file.read())
        newer = document["version"] > FORMAT_VERSION
    except FileNotFoundError, NotADirectoryError:
        return None
    except ValueError, KeyError, TypeError:
        raise DamagedFileError(f"{path} is damaged", "restore it, or delete it to start afresh") from None
    if newer:
        raise WtrunError(f"{path} was written by a newer wtrun", "upgrade wtrun")
    return document


def write_document(path: str, document: Mapping[str, Any]) -> None:
    write_atomically(path, _encode(document))


def overwrite_document(path: str, document: Mapping[str, Any]) -> None:
    """In the space that the file has already, so it works on a full disk. Not atomic."""
    with open(path, "r+b", buffering=0) as file:
        file.write(_encode(document).ljust(os.fstat(file.fileno()).st_size))


def _encode(document: Mapping[str, Any]) -> bytes:
    return json.dumps({**document, "version": FORMAT_VERSION}).encode()


def write_atomically(path: str, content: bytes) -> None:
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.write(content)
        os.replace(draft, path)
    except OSError as error:
        remove(draft)
        raise OSError(error.errno, error.strerror, path) from None


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def remove(path: str) -> None:
    """Delete a file, unless it is gone already or its folder is read-only."""
    with suppress(OSError):
        os.unlink(path)


def list_folder(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return []


def try_lock(path: str) -> int | None:
    """A descriptor that holds the lock until its last copy closes, across fork too; None if taken."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the lock and hold it for the block."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: str) -> bool:
    """Whether someone holds the lock. Needs no write access."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def runtime_folders() -> list[str]:
    """Where this user's wtrun keeps what no one repository owns, best first.

    /tmp leads because every shell, editor and agent agrees on it, which is not true of TMPDIR or
    XDG_RUNTIME_DIR. TMPDIR serves in sandboxes that make /tmp read-only.
    """
    if chosen := os.environ.get("WTRUN_RUNTIME_DIR"):
        return [os.path.abspath(chosen)]
    parents = dict.fromkeys(os.path.normpath(p) for p in ("/tmp", os.environ.get("TMPDIR") or "/tmp"))
    folders = [os.path.join(parent, f"wtrun-{os.geteuid()}") for parent in parents]
    return [folder for folder in folders if not _planted(folder)]


def runtime_folder(*parts: str) -> str:
    """A writable folder under the first runtime folder that allows one."""
    for base in runtime_folders():
        path = os.path.join(base, *parts)
        if make_private(base) and not _planted(base) and make_private(path):
            return path
    raise LaunchError(
        "there is no temporary folder that wtrun may write to",
        "set WTRUN_RUNTIME_DIR to a writable folder of your own",
    )


def make_private(folder: str) -> bool:
    """Create the folder for this user alone, and say whether it can be written to."""
    with suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
    return os.access(folder, os.W_OK)


def _planted(folder: str) -> bool:
    """Records name processes to signal, so a folder that another user made in /tmp is never read."""
    try:
        found = os.lstat(folder)
    except OSError:
        return False
    return found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode)
