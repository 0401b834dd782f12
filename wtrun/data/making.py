"""Make and drop databases so that a crash at any moment leaves nothing unrecorded or half made in use.

The entry is written before the database is created, and called whole only afterwards.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from wtrun.data.clones import Clone, Request, Say
from wtrun.data.engine import DatabaseError, Engine, NameTakenError
from wtrun.data.ledger import Entry, Ledger

PROGRESS_INTERVAL = 2.0


def make(ledger: Ledger, request: Request, key: str, *, throwaway: bool = False) -> Clone:
    """The caller holds the turn for `key`."""
    engine = request.engine
    earlier = ledger.read(key)
    if earlier and not earlier.whole:
        engine.discard(earlier.name, earlier.mark)
        if engine.mark(earlier.name) == earlier.mark:  # killed with only the entry left to write
            return _record(ledger, earlier)
    label = f"fresh_{key[-8:]}" if throwaway else request.owner.name
    for name in chain([earlier.name] if earlier else [], engine.names(label, throwaway=throwaway)):
        draft = _new_entry(request, key, name, throwaway)
        with suppress(NameTakenError):
            found = engine.mark(name)
            return _create(ledger, request, draft) if found is None else _adopt(ledger, engine, draft, found)
    raise engine.no_name_left()


@contextmanager
def throwaway(ledger: Ledger, request: Request) -> Iterator[Clone]:
    """Its lock is held while it is needed, so one that a killed command left is known by its free lock."""
    _drop_abandoned(ledger, request)
    key = f"{request.owner.name}-fresh-{os.urandom(8).hex()}"
    with ledger.turn(key):
        clone = make(ledger, request, key, throwaway=True)
        maker = os.getpid()
        try:
            yield clone
        finally:
            if os.getpid() == maker:  # not in a supervisor that was forked meanwhile
                _drop_or_say(ledger, request, clone.entry, just_used=True)


def drop(ledger: Ledger, engine: Engine, entry: Entry) -> bool:
    """Drop the database if it bears the entry's mark, and say whether it is gone."""
    if not entry.whole:
        engine.discard(entry.name, entry.mark)
    found = engine.mark(entry.name)
    is_ours = found == entry.mark and (entry.throwaway or found != "")
    if is_ours:
        engine.drop(entry.name)
    is_gone = is_ours or found is None
    if is_gone or entry.throwaway or not entry.whole:
        ledger.forget(entry)
    return is_gone


def _drop_abandoned(ledger: Ledger, request: Request) -> None:
    for entry in ledger.entries():
        if (
            entry.throwaway
            and entry.address.is_at(request.engine.address)
            and not ledger.is_in_use(entry.key)
        ):
            _drop_or_say(ledger, request, entry)


def _drop_or_say(ledger: Ledger, request: Request, entry: Entry, *, just_used: bool = False) -> None:
    """The command's own status matters more than this failure."""
    try:
        if just_used:  # Test suites flush or recreate their database, and the mark goes with that.
            entry = entry._replace(mark=request.engine.renew(entry.name, entry.mark) or "")
        drop(ledger, request.engine, entry)
    except DatabaseError as error:
        request.say(f"{error}\n  `wtrun gc --databases` drops {entry.name} later")


def _new_entry(request: Request, key: str, name: str, throwaway: bool) -> Entry:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return Entry(key, request.owner, request.engine.address, name, "", None, now, throwaway)


def _adopt(ledger: Ledger, engine: Engine, draft: Entry, found: str) -> Clone:
    """A database that has the name already serves only if it is provably this worktree's."""
    if engine.is_in_worktree(draft.name):
        return Clone(_record(ledger, draft).entry, found)
    for entry in ledger.entries():  # one server may be spelled in two ways, such as a port and a socket
        same_base = entry.address.database == draft.address.database
        if same_base and (entry.owner.name, entry.mark, entry.throwaway) == (draft.owner.name, found, False):
            return Clone(entry, found)
    raise NameTakenError


def _create(ledger: Ledger, request: Request, draft: Entry) -> Clone:
    engine = request.engine
    source = request.source if request.source and engine.mark(request.source) is not None else None
    entry = draft._replace(mark=engine.new_mark(source), cloned_from=source and engine.locate(source))
    _claim(ledger, request, entry)
    try:
        with progress(request.say, f"making {engine.locate(entry.name)}"):
            lacking = engine.create(entry.name, source, entry.mark)
    except BaseException:
        with suppress(DatabaseError):  # the entry then stays, and the next launch tidies up
            engine.discard(entry.name, entry.mark)
            ledger.forget(entry)
        raise
    if not entry.throwaway:
        request.say(_announcement(request, entry))
    for item in lacking:
        request.say(f"the clone lacks {item}")
    return _record(ledger, entry)


def _claim(ledger: Ledger, request: Request, entry: Entry) -> None:
    """A name stays its owner's while the database is missing, as it is in the middle of a reset."""
    with ledger.choosing_a_name() as entries:
        taken = any(other.key != entry.key and other.is_at(entry.address, entry.name) for other in entries)
        if (taken or entry.name in request.reserved) and not entry.is_in_worktree:
            raise NameTakenError
        ledger.write(entry)


def _record(ledger: Ledger, entry: Entry) -> Clone:
    whole = entry._replace(whole=True)
    ledger.write(whole)
    return Clone(whole, whole.mark)


def _announcement(request: Request, entry: Entry) -> str:
    engine = request.engine
    made = f"{engine.title} database {engine.locate(entry.name)}"
    if entry.cloned_from:
        return f"cloned {entry.cloned_from} to {made}"
    missing = f", as there is no {engine.locate(request.source)} to clone" if request.source else ""
    return f"this worktree gets the empty {made}{missing}"


@contextmanager
def progress(say: Say, work: str) -> Iterator[None]:
    """The thread ends with the block, because a fork follows."""
    finished, began = threading.Event(), time.monotonic()

    def report() -> None:
        while not finished.wait(max(PROGRESS_INTERVAL, (time.monotonic() - began) / 4)):
            say(f"still {work} ({time.monotonic() - began:.0f} s)")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
