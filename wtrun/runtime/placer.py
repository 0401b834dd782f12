"""Which database a worktree gets for each one that the project's settings name."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from wtrun.data import clones
from wtrun.data.clones import Clone, Request
from wtrun.data.engine import DatabaseError, Engine, UnreachableError, engine_class, open_engine
from wtrun.data.ledger import Owner, entry_key
from wtrun.data.names import clone_name
from wtrun.data.settings import Store, find_stores, with_engine
from wtrun.data.variables import MAIN_VARIABLE, NO_SERVER, UNSAID
from wtrun.errors import ConfigError
from wtrun.project import envfiles, names
from wtrun.project.worktree import Worktree
from wtrun.runtime.placement import LABEL_VARIABLE, Placement, open_ledger, service_on, site_of
lazy from wtrun.data import making
lazy from wtrun.runtime.databases import Asked

WAYS_OUT = (
    "to share it on purpose: --use database=main",
    "if this launch starts that server: give its port with --port",
)


class Placer:
    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self.worktree: Worktree = asked.workspace.worktree
        self.settings: Mapping[str, Any] = asked.workspace.config.database
        self.ledger = open_ledger(asked.workspace.registry)
        self.configured = self._configured_url()
        self.stores = find_stores({**asked.env, **self.configured}, asked.declared)

    def place(self, store: Store, *, create: bool) -> Placement:
        owner = self._owner()
        if left := self._left_alone(store, owner):
            return left
        if owner is None:
            return self._base(store)
        if store.address.engine == NO_SERVER:
            return self._renamed(store, owner, "there is no host beside it")
        try:
            store = with_engine(store)
        except UnreachableError:
            if create:
                raise
            return self._renamed(store, owner, "its server does not say what it is")
        if left := self._left_alone(store, owner):
            return left
        request = self._request(store, owner)
        if owner.name != self.worktree.name:
            return self._borrowed(store, request)
        if create:
            return self._cloned(store, request, self._obtain(request))
        clone = clones.find(self.ledger, request)
        return self._cloned(store, request, clone) if clone else self._foreseen(store, request)

    @contextmanager
    def throwaway(self, store: Store) -> Iterator[Placement]:
        """The main database must get one. Another that cannot is placed as usual."""
        is_first = store.variable == self.stores[0].variable
        reason = self._why_shared(store) or self._why_shared(store := with_engine(store))
        reason = reason or ("there is no host beside it" if store.address.engine == NO_SERVER else "")
        if reason and is_first:
            raise DatabaseError(f"cannot make a throwaway clone for {store.variable}: {reason}")
        if reason or (self._is_on_service(store) and not is_first):
            yield self.place(store, create=True)
            return
        request = self._request(store, self.worktree)
        if request.source and self.asked.borrowed:
            request = request._replace(source=self.place(store, create=True).name)
        with making.throwaway(self.ledger, request) as clone:
            yield self._cloned(store, request, clone)

    def _request(self, store: Store, owner: Worktree) -> Request:
        engine = self._engine(store, owner)
        source = engine.base() if engine.holds_schema and self.settings.get("clone", True) else None
        server = engine.address.server
        reserved = {other.address.database for other in self.stores if other.address.server == server}
        return Request(engine, Owner(owner.name, owner.root), source, self.asked.say, reserved)

    def _owner(self) -> Worktree | None:
        """The linked worktree whose clones are wanted; None for the bases themselves."""
        wanted = self.asked.borrowed or self.worktree
        shares = self.settings.get("isolation") == "shared" and not self.asked.borrowed
        return None if wanted.is_main or shares else wanted

    def _configured_url(self) -> dict[str, str]:
        """wtrun.toml is committed, so its URL may lack the login that DATABASE_URL has for that database."""
        if "url" not in self.settings:
            return {}
        line = envfiles.Assignment("[database] url", self.settings["url"], literal=False)
        url = self.asked.make_local(envfiles.expand([line], self.asked.env)[line.key])
        given = self.asked.env.get(MAIN_VARIABLE, "")
        found = [store.address for text in (url, given) for store in find_stores({MAIN_VARIABLE: text}, ())]
        same = len(found) == 2 and found[0].is_at(found[1]) and not found[0].password
        return {MAIN_VARIABLE: given if same else url}

    def _left_alone(self, store: Store, owner: Worktree | None) -> Placement | None:
        address, env = store.address, self._as_configured(store)
        if store.problem and owner is None:
            return self._base(store)
        if self._is_on_service(store):
            return self._on_service(store)
        if not (reason := self._why_shared(store)):
            return None
        is_mains = self.worktree.is_main and address.is_local
        note = "" if owner is None else f"{store.variable} is shared with every worktree: {reason}"
        return Placement(
            store, address.database, names.MAIN if is_mains else None, not is_mains, env, note=note
        )

    def _is_on_service(self, store: Store) -> bool:
        return store.address.is_local and store.address.port in self.asked.service_ports

    def _on_service(self, store: Store) -> Placement:
        """A server that is one of the stack's services holds only its own worktree's data."""
        server = service_on(self.asked.workspace.registry, store.address.port)
        owner, borrowed = server["worktreeName"] if server else self.worktree.name, self.asked.borrowed
        if borrowed and borrowed.name != owner:
            raise ConfigError(
                f"{store.variable} leads to a server that runs as a service of {owner}",
                f"borrow that service instead: --use SERVICE={borrowed.name}",
            )
        is_own = owner == self.worktree.name
        return Placement(
            store, store.address.database, owner, not is_own, self._as_configured(store), on_service=is_own
        )

    def _why_shared(self, store: Store) -> str:
        address = store.address
        if store.problem:
            raise ConfigError(f"cannot read {store.variable}: {store.problem}", "correct it in .env")
        if address.engine not in (UNSAID, NO_SERVER) and not engine_class(address.engine):
            return f"wtrun cannot clone a database of its kind ({address.engine})"
        if not address.is_local and not self._is_named(store):
            return f"{address.server} is not this machine, and [database] url in wtrun.toml does not name it"
        return store.fixed if address.database else "its URL names no database"

    def _is_named(self, store: Store) -> bool:
        named = (other.address.server for other in self.stores if self._as_configured(other))
        return store.address.server in named

    def _as_configured(self, store: Store) -> dict[str, str]:
        return {key: value for key, value in self.configured.items() if key in store.spellings}

    def _base(self, store: Store) -> Placement:
        known = engine_class(store.address.engine) and not store.problem
        engine = self._engine(store, self.worktree) if known else None
        name = engine.base() if engine else store.address.database
        # From a linked worktree, a relative path would lead to a file of its own.
        moved = not self.worktree.is_main and engine and engine.address.engine == "sqlite"
        env = store.naming(name) if moved else self._as_configured(store)
        return Placement(store, name, names.MAIN, not self.worktree.is_main, env, engine)

    def _renamed(self, store: Store, owner: Worktree, cause: str) -> Placement:
        name = clone_name(store.address.database, owner.name)
        note = f"{store.variable} is {name} here, but wtrun cannot create that database: {cause}"
        return Placement(store, name, owner.name, owner != self.worktree, store.naming(name), note=note)

    def _borrowed(self, store: Store, request: Request) -> Placement:
        clone = clones.find(self.ledger, request)
        if clone is None and store.holds_jobs:
            clone = self._obtain(request)
        if clone is None:
            raise DatabaseError(
                f"{request.owner.name} has no database for {store.variable} yet",
                f"run `wtrun db create` in {request.owner.path}",
            )
        return self._cloned(store, request, clone)._replace(shared=True)

    def _obtain(self, request: Request) -> Clone:
        self.worktree.keep_name()
        try:
            return clones.obtain(self.ledger, request)
        except UnreachableError as error:
            raise UnreachableError(str(error), *WAYS_OUT) from None

    def _cloned(self, store: Store, request: Request, clone: Clone) -> Placement:
        name = request.engine.locate(clone.entry.name)
        env = store.naming(name)
        needs_label = store.address.on_socket and store.address.engine == "postgresql"
        if needs_label and LABEL_VARIABLE not in self.asked.env:
            # Over a socket, only this tells the server whose a connection is.
            env[LABEL_VARIABLE] = f"wtrun-{os.getpid()}"
        return Placement(store, name, request.owner.name, False, env, request.engine, clone)

    def _foreseen(self, store: Store, request: Request) -> Placement:
        name = request.engine.locate(clones.foresee(request))
        note = f"{name} is not made yet; the first launch or `wtrun db create` makes it"
        return Placement(
            store, name, request.owner.name, False, store.naming(name), request.engine, note=note
        )

    def _engine(self, store: Store, owner: Worktree) -> Engine:
        folders = dict.fromkeys(filter(None, (self.asked.folder, self.asked.workspace.config.folder)))
        inside = [os.path.relpath(folder, self.worktree.root) for folder in folders]
        site = site_of(owner, self.ledger, inside)
        engine = open_engine(store.address, site)
        if owner.is_main or self.ledger.read(entry_key(owner.name, engine.address)):
            return engine
        # A setting that was copied from `wtrun env` names a clone, and stands for that clone's base.
        for entry in self.ledger.entries():
            if engine.holds_schema and entry.is_at(engine.address, engine.base()):
                return open_engine(store.address._replace(database=entry.address.database), site)
        return engine
