"""Find a worktree's database, and have it made if it is missing."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from wtrun.data.engine import MARK_PREFIX, Engine, UnreachableError
from wtrun.data.ledger import Entry, Ledger, Owner, entry_key
lazy from wtrun.data.making import make

Say = Callable[[str], None]


class Clone(NamedTuple):
    entry: Entry
    found_mark: str | None  # None if the server could not be asked


class Request(NamedTuple):
    engine: Engine
    owner: Owner
    source: str | None  # what to copy, if it exists
    say: Say
    reserved: Collection[str] = ()  # names that the project's settings use on this server

    @property
    def key(self) -> str:
        return entry_key(self.owner.name, self.engine.address)


def obtain(ledger: Ledger, request: Request) -> Clone:
    if clone := find(ledger, request):
        return clone
    with ledger.turn(
        request.key, lambda: request.say("waiting for another launch to finish with the database")
    ):
        return find(ledger, request) or make(ledger, request, request.key)


def foresee(request: Request) -> str:
    """The name that the clone is likely to get. It is never that of someone else's database."""
    engine = request.engine
    for name in engine.names(request.owner.name, throwaway=False):
        try:
            if engine.is_in_worktree(name) or engine.mark(name) is None:
                return name
        except UnreachableError:
            return name
    raise engine.no_name_left()


def find(ledger: Ledger, request: Request) -> Clone | None:
    entry, engine = ledger.read(request.key), request.engine
    if entry is None or not entry.whole:
        return None
    try:
        found = engine.renew(entry.name, entry.mark)
    except UnreachableError:
        return Clone(entry, None)  # the URL still leads nowhere else, and the command may need no database
    is_anothers = found is not None and found != entry.mark and found.startswith(MARK_PREFIX)
    return None if found is None or is_anothers else Clone(entry, found)
