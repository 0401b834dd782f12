"""The record of every database that wtrun made for a repository. Nothing else is ever dropped."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from wtrun.data.address import Address
from wtrun.storage import (
    DamagedFileError,
    Document,
    checksum,
    is_locked,
    list_folder,
    locked,
    make_private,
    read_document,
    remove,
    runtime_folder,
    write_atomically,
    write_document,
)

SUFFIX = ".json"


class Owner(NamedTuple):
    name: str  # outlives a move or a rename, and is new for a new worktree at an old path
    path: str


class Entry(NamedTuple):
    key: str
    owner: Owner
    address: Address  # of the base, with no password
    name: str
    mark: str  # empty for a file that the worktree already had
    cloned_from: str | None
    created_at: str
    throwaway: bool = False
    whole: bool = False

    @property
    def is_in_worktree(self) -> bool:
        return self.address.engine == "sqlite" and not os.path.isabs(self.name)

    def is_at(self, address: Address, name: str) -> bool:
        return self.address._replace(database=self.name).is_at(address._replace(database=name))


def entry_key(owner: str, address: Address) -> str:
    return f"{owner}-{checksum(address.engine, address.server, address.database):08x}"


class Ledger:
    """Written to the first of its folders, and read from all: the git directory may be read-only."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.folders = folders

    def read(self, key: str) -> Entry | None:
        for folder in self.folders:
            if entry := _read_entry(os.path.join(folder, key + SUFFIX)):
                return entry
        return None

    def entries(self) -> list[Entry]:
        """Those that can be read. A damaged one can only make wtrun drop less."""
        files = {name for folder in self.folders for name in list_folder(folder) if name.endswith(SUFFIX)}
        found = []
        for name in sorted(files):
            with suppress(DamagedFileError):
                found.append(self.read(name.removesuffix(SUFFIX)))
        return [entry for entry in found if entry]

    def write(self, entry: Entry) -> None:
        document = {
            **entry._asdict(),
            "owner": entry.owner._asdict(),
            "address": entry.address.without_secrets(),
        }
        write_document(self.path(entry.key + SUFFIX), document)

    def forget(self, entry: Entry) -> None:
        for folder in self.folders:
            remove(os.path.join(folder, entry.key + SUFFIX))
            if entry.throwaway:  # its key is never used again, so nobody can be waiting for the lock
                remove(os.path.join(folder, f"{entry.key}.lock"))

    def clear_locks(self, owners: Collection[str]) -> None:
        """Remove those of worktrees other than these. Their names never come back."""
        prefixes = tuple(f"{owner}-" for owner in owners)
        for name in list_folder(self.folders[0]):
            if name.endswith(".lock") and not name.startswith(prefixes) and not self.is_in_use(name[:-5]):
                remove(os.path.join(self.folders[0], name))

    def path(self, *parts: str) -> str:
        path = os.path.join(self.folders[0], *parts)
        make_private(os.path.dirname(path))
        return path

    @contextmanager
    def turn(self, key: str, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
        if on_wait and self.is_in_use(key):
            on_wait()
        with locked(self.path(f"{key}.lock")):
            yield

    def is_in_use(self, key: str) -> bool:
        return any(is_locked(os.path.join(folder, f"{key}.lock")) for folder in self.folders)

    @contextmanager
    def choosing_a_name(self) -> Iterator[list[Entry]]:
        """Every entry of this user's repositories, which may share a server; none is added meanwhile."""
        index = runtime_folder("ledgers")
        with locked(f"{index}.lock"):
            write_atomically(
                os.path.join(index, f"{checksum(self.folders[0]):08x}"), os.fsencode(self.folders[0])
            )
            others = [_read_path(os.path.join(index, name)) for name in list_folder(index)]
            yield Ledger([*self.folders, *others]).entries()


def _read_path(file: str) -> str:
    with open(file, "rb") as stream:
        return os.fsdecode(stream.read())


def _read_entry(path: str) -> Entry | None:
    document = read_document(path)
    if document is None:
        return None
    try:
        fields: Document = {name: document[name] for name in Entry._fields}
        fields.update(owner=Owner(**fields["owner"]), address=Address(**fields["address"]))
        return Entry(**fields)
    except KeyError, TypeError:
        raise DamagedFileError(f"{path} is damaged", "restore it, or delete it to get a new clone") from None
