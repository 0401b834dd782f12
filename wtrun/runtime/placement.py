"""The database that a worktree got for one of the project's settings, and whose it is."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from wtrun.data.clones import Clone
from wtrun.data.engine import DatabaseError, Engine, Site
from wtrun.data.ledger import Ledger
from wtrun.data.settings import Store, find_stores
from wtrun.data.variables import NO_SERVER, UNSAID
from wtrun.project.worktree import Worktree
from wtrun.registry.record import Record
from wtrun.runtime.database_use import identity
lazy from wtrun.registry.registry import Registry
lazy from wtrun.runtime.databases import Asked

LABEL_VARIABLE = "PGAPPNAME"


class Placement(NamedTuple):
    store: Store
    name: str  # As it goes in a setting.
    owner: str | None  # The worktree that it belongs to, if any does.
    shared: bool = False
    env: Mapping[str, str] = {}
    engine: Engine | None = None  # None if wtrun leaves the server alone.
    clone: Clone | None = None
    on_service: bool = False
    note: str = ""  # What the user should be told at launch.

    @property
    def identity(self) -> str:
        """The same in every worktree that uses this database; empty if it cannot be told."""
        address = self.store.address
        if address.engine == NO_SERVER or not (address.server or self.name):
            return ""
        return identity(self.facts())

    @property
    def is_throwaway(self) -> bool:
        return bool(self.clone and self.clone.entry.throwaway)

    def trouble(self) -> str:
        """Why its server cannot be used right now, if that is so."""
        try:
            if self.engine:
                self.engine.mark(self.name)
        except DatabaseError as error:
            return str(error)
        return ""

    def facts(self) -> dict[str, Any]:
        address = self.store.address
        return {
            "identifier": self.name or address.server or address.engine,
            "engine": None if address.engine in (UNSAID, NO_SERVER) else address.engine,
            "server": address.server or None,
            "variables": list(self.store.spellings),
            "owner": self.owner,
            "shared": self.shared,
            "base": self.engine.base() if self.engine and self.clone else None,
            "label": self.env.get(LABEL_VARIABLE),
            "clonedFrom": self.clone and self.clone.entry.cloned_from,
            "throwaway": self.is_throwaway,
        }


def open_ledger(registry: Registry) -> Ledger:
    return Ledger([f"{folder}/databases" for folder in dict.fromkeys([registry.writable, *registry.folders])])


def site_of(worktree: Worktree, ledger: Ledger, folders: Sequence[str] = ()) -> Site:
    main_root = worktree.repository.main_root or worktree.root
    return Site(worktree.root, main_root, f"{ledger.folders[0]}/files", tuple(folders))


def service_on(registry: Registry, port: int) -> Record | None:
    records = (entry.record for entry in registry.services())
    return next((record for record in records if port in (record["port"], *record["ports"].values())), None)


def after_overrides(
    asked: Asked, placements: Sequence[Placement], env: Mapping[str, str], changed: Collection[str]
) -> list[Placement]:
    """`env` in wtrun.toml has the last word, so what is recorded and migrated must follow it."""
    worktree = asked.workspace.worktree
    found = []
    for store in find_stores(env, {*asked.declared, *changed}):
        before = next((p for p in placements if p.store.spellings.keys() & store.spellings.keys()), None)
        same = next((p for p in placements if _is_same(p, store)), None)
        if store.variable not in changed or same:
            found.append(same or before)
        elif worktree.is_main or store.address.port in asked.service_ports:
            found.append(Placement(store, store.address.database, worktree.name))
        else:
            asked.say(
                f"{store.variable} is set by env in wtrun.toml, so wtrun cannot keep it to this worktree"
            )
            found.append(Placement(store, store.address.database, None, shared=True))
    return list({id(placement): placement for placement in found if placement}.values())


def _is_same(placement: Placement, store: Store) -> bool:
    same_server = store.address.engine == NO_SERVER or placement.store.address.server == store.address.server
    return same_server and placement.name == store.address.database
