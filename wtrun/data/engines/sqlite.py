"""SQLite. A database's name is its path: absolute, or relative to the worktree's root.

A relative URL already means a file of the worktree's own, so the clone goes exactly there, where the app
also finds it without wtrun. Any other clone goes in wtrun's folder.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import count
lazy import sqlite3

from wtrun.data.address import Address, Setting, Spelling
from wtrun.data.engine import DatabaseError, Engine, NameTakenError, Site
from wtrun.data.urls import unquote
from wtrun.data.variables import MONOREPO_FOLDERS
from wtrun.storage import checksum, list_folder, remove

SIDE_FILES = ("-wal", "-shm", "-journal")
APPLICATION_ID = slice(68, 72)  # of the file's header; it holds the mark
LOCK_PATIENCE = 30.0

# Prisma resolves a relative path from its schema's folder, and Flask from `instance`.
FRAMEWORK_FOLDERS = ("", "prisma", "instance")


class SQLite(Engine):
    title = "SQLite"

    @classmethod
    def parse(cls, url: str, engine: str) -> Setting | None:
        location, question, query = url.partition("?")
        before, path = _split(location.replace("%kernel.project_dir%", "."))  # Symfony's
        if path.strip("/") in ("", ":memory:") or "mode=memory" in query:
            return None
        return Setting(Address(engine, unquote(path)), Spelling(before, question + query, "%?#"))

    @classmethod
    def complete(cls, address: Address, env: Mapping[str, str]) -> Address:
        return Address(address.engine, os.path.normpath(address.database))

    def __init__(self, address: Address, site: Site) -> None:
        super().__init__(address, site)
        self.address = address._replace(database=self._place())

    def base(self) -> str:
        return os.path.normpath(os.path.join(self.site.main_root, self.address.database))

    def names(self, label: str, *, throwaway: bool) -> Iterator[str]:
        place = self.address.database
        inside = os.path.relpath(os.path.realpath(self.locate(place)), os.path.realpath(self.site.root))
        if not throwaway and not os.path.isabs(place) and not inside.startswith("../"):
            yield inside
        stem, extension = os.path.splitext(os.path.basename(place))
        for number in count():
            yield os.path.join(self.site.store, f"{stem}_{label}_{checksum(place, number):08x}{extension}")

    def locate(self, name: str) -> str:
        return os.path.join(self.site.root, name)

    def is_in_worktree(self, name: str) -> bool:
        return not os.path.isabs(name)

    def new_mark(self, source: str | None) -> str:
        """An application id that the app has set must stay, so it serves as the mark."""
        existing = self.mark(source) if source else None
        return existing if existing and existing.isdigit() else str(int.from_bytes(os.urandom(4)) >> 1 | 1)

    def mark(self, name: str) -> str | None:
        if self.is_in_worktree(name) and not self.site.root:
            return None  # it went with its worktree; a file there now is someone else's
        try:
            with open(self.locate(name), "rb") as file:
                number = int.from_bytes(file.read(100)[APPLICATION_ID])
                return str(number) if number else f"inode {os.fstat(file.fileno()).st_ino}"
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise _failure(f"read {self.locate(name)}", error.strerror) from None

    def create(self, name: str, source: str | None, mark: str) -> list[str]:
        path, draft = self.locate(name), self._draft(name)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _build(draft, source and self.locate(source), mark)
            if os.path.lexists(path):
                raise NameTakenError
            _remove_with_side_files(path)  # SQLite would replay an old journal into the new file
            os.rename(draft, path)
        except (OSError, sqlite3.Error) as error:
            action = f"copy {self.locate(source)} to {path}" if source else f"create {path}"
            raise _failure(action, getattr(error, "strerror", error)) from None
        return []

    def discard(self, name: str, mark: str) -> None:
        if self.site.root or not self.is_in_worktree(name):
            _remove_with_side_files(self._draft(name))

    def drop(self, name: str) -> None:
        _remove_with_side_files(self.locate(name))
        if os.path.exists(self.locate(name)):
            raise _failure(f"delete {self.locate(name)}", "its folder is read-only")

    def _draft(self, name: str) -> str:
        return f"{self.locate(name)}.wtrun-draft"

    def _place(self) -> str:
        """The URL's path, relative to a checkout's root where it can be."""
        path, site = self.address.database, self.site
        if os.path.isabs(path):  # from $PWD, it may lead into this worktree
            inside = site.root != site.main_root and path.startswith(site.root + "/")
            return os.path.relpath(path, site.root) if inside else path
        places = (os.path.normpath(os.path.join(folder, path)) for folder in self._folders())
        found = (p for p in places if self._is_in_a_checkout(p))
        beside_env = (os.path.join(f, path) for f in site.folders if self._is_in_a_checkout(f"{f}/.env"))
        return os.path.normpath(next(found, None) or next(beside_env, path))

    def _is_in_a_checkout(self, path: str) -> bool:
        return any(os.path.isfile(os.path.join(root, path)) for root in (self.site.main_root, self.site.root))

    def _folders(self) -> Iterator[str]:
        """What a relative path may be relative to; the URL does not say."""
        folders = [*self.site.folders, ""]
        for parent in MONOREPO_FOLDERS:
            if not folders[0].startswith(f"{parent}/"):  # A sibling's file of that name is another database.
                folders += sorted(
                    f"{parent}/{name}" for name in list_folder(f"{self.site.main_root}/{parent}")
                )
        return (os.path.join(folder, inner) for folder in folders for inner in FRAMEWORK_FOLDERS)


def _split(location: str) -> tuple[str, str]:
    """The path, and what must precede an absolute path that takes its place."""
    head, _, rest = location.partition(":")
    if head.lower() == "jdbc":
        before, path = _split(rest)
        return f"{head}:{before}", path
    if not rest.startswith("//"):
        return f"{head}:", rest
    path = rest[2:].removeprefix("localhost") if rest.startswith("//localhost/") else rest[2:]
    # After three slashes, SQLAlchemy and Django see a relative path; file: URLs, Rails and sqlx do not.
    absolute = head.lower() in ("file", "sqlite3") or os.path.isfile(unquote(path))
    if path.startswith("//") or (path.startswith("/") and not absolute):
        return f"{head}:///", path[1:]
    return f"{head}://", path


def _build(draft: str, source: str | None, mark: str) -> None:
    """The backup API copies one committed state, even while another process writes."""
    deadline = time.monotonic() + LOCK_PATIENCE

    def give_up_in_time(status: int, remaining: int, total: int) -> None:
        if status != sqlite3.SQLITE_DONE and time.monotonic() > deadline:
            raise sqlite3.OperationalError("another process keeps it locked")

    os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, os.stat(source).st_mode | 0o600 if source else 0o644))
    with closing(sqlite3.connect(draft)) as copy:
        if source:
            # Not read-only: such a connection leaves -wal and -shm files behind in the other checkout.
            uri = Spelling("file://", "?mode=rw", "%?#").naming(source)
            with closing(sqlite3.connect(uri, uri=True, timeout=1)) as original:
                original.backup(copy, progress=give_up_in_time, sleep=0.01)
        signed = int.from_bytes(int(mark).to_bytes(4), signed=True)
        copy.execute(f"PRAGMA application_id = {signed}")


def _remove_with_side_files(path: str) -> None:
    for suffix in (*SIDE_FILES, ""):
        remove(path + suffix)


def _failure(action: str, cause: object) -> DatabaseError:
    return DatabaseError(f"cannot {action}: {cause}", "check the file, its folder and the free space")


ENGINE = SQLite
