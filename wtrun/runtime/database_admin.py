"""Listing and dropping the databases that wtrun made, on request."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from wtrun.data import making
from wtrun.data.address import Address
from wtrun.data.engine import DatabaseError, Engine, Site, open_engine
from wtrun.data.ledger import Entry
from wtrun.data.settings import Store
from wtrun.data.variables import UNSAID
from wtrun.errors import WtrunError
from wtrun.runtime import databases, garbage, nested_settings
from wtrun.runtime.database_use import identities, identity
from wtrun.runtime.databases import Asked
from wtrun.runtime.environment import Environment
from wtrun.runtime.messages import say
from wtrun.runtime.migrations import forget_applied
from wtrun.runtime.options import Options
from wtrun.runtime.placement import Placement, open_ledger, site_of
from wtrun.runtime.placer import Placer
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document


class Admin:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.ledger = open_ledger(workspace.registry)
        self._worktrees = {found.name: found for found in workspace.worktree.repository.worktrees()}
        self._worktrees[workspace.worktree.name] = workspace.worktree

    def create(self) -> None:
        """As a launch of each service would, migrations included."""
        environment = Environment(self.workspace, Options(), say)
        for folder in _folders(self.workspace):
            environment.build(folder)

    def own_rows(self) -> list[Document]:
        """What this worktree's commands get. Nothing is made."""
        return [self._placement_row(placement) for placement in self._placements()]

    def rows(self) -> list[Document]:
        """This worktree's databases, then the others that wtrun made for the repository."""
        rows = self.own_rows()
        shown = set(map(identity, rows))
        abandoned = garbage.abandoned_databases(self.workspace)
        for entry in self.ledger.entries():
            row = self.row(entry) | ({"state": "abandoned"} if entry in abandoned else {})
            went_with_its_worktree = entry.is_in_worktree and entry.owner.name not in self._worktrees
            if identity(row) not in shown and not went_with_its_worktree:
                rows.append(row)
        return rows

    def row(self, entry: Entry) -> Document:
        owner = self._worktrees.get(entry.owner.name)
        root = owner.root if owner else entry.owner.path
        state = "ready" if entry.whole else "unfinished"
        return {
            "identifier": os.path.join(root, entry.name) if entry.is_in_worktree else entry.name,
            "engine": entry.address.engine,
            "server": entry.address.server or None,
            "variables": [],
            "owner": entry.owner.name,
            "shared": False,
            "clonedFrom": entry.cloned_from,
            "throwaway": entry.throwaway,
            "worktree": root,
            "createdAt": entry.created_at,
            "current": False,
            "state": state if os.path.isdir(root) else "worktree missing",
        }

    def own_entries(self, wanted: Sequence[str]) -> list[Entry]:
        """This worktree's clones; if any are `wanted`, only those with that variable or name."""
        owner = self.workspace.worktree.name
        clones = [(p.clone.entry, p.store.spellings) for p in self._placements() if p.clone]
        entries = [e for e in self.ledger.entries() if e.owner.name == owner and not e.throwaway]
        chosen = [] if wanted else entries
        for word in wanted:
            named = [entry for entry, variables in clones if word in variables]
            named += [entry for entry in entries if word in (entry.name, self.row(entry)["identifier"])]
            if not named:
                raise WtrunError(f"wtrun made no database for {word} in this worktree", "see: wtrun db list")
            chosen += named
        return list({entry.key: entry for entry in chosen}.values())

    def check_unused(self, entry: Entry) -> None:
        row = self.row(entry)
        for record in (live.record for live in self.workspace.registry.entries()):
            if identity(row) in identities(record):
                raise WtrunError(
                    f"{row['identifier']} is in use by {record['service']} of {record['worktreeName']}",
                    f"stop that first: `wtrun down` in {record['worktree']}",
                )
        for store in self._mains_stores:
            if _is_on_server(store.address, entry.address) and store.address.database == row["identifier"]:
                raise WtrunError(
                    f"{row['identifier']} is now the main checkout's database, by its {store.variable}",
                    "wtrun never drops that",
                )

    def drop(self, entry: Entry) -> bool:
        """False if what has its name now is not what wtrun made. That is left as it is."""
        try:
            with self.ledger.turn(entry.key, lambda: say("waiting for a launch to finish with the database")):
                self.check_unused(entry)
                current = self.ledger.read(entry.key)
                is_gone = current is None or making.drop(self.ledger, self._engine(current), current)
        except DatabaseError as error:
            raise WtrunError(str(error)) from None  # Its own status is that of a failed launch.
        if is_gone:
            forget_applied(self.ledger, identity(self.row(entry)))
        return is_gone

    def _placements(self) -> list[Placement]:
        found = [p for asked in _settings(self.workspace) for p in databases.survey(asked).placements]
        return list({identity(placement.facts()): placement for placement in found}.values())

    def _placement_row(self, placement: Placement) -> Document:
        facts = {key: value for key, value in placement.facts().items() if key not in ("base", "label")}
        owner = self._worktrees.get(placement.owner or "")
        created = placement.clone.entry.created_at if placement.clone else None
        more = {"worktree": owner and owner.root, "createdAt": created, "current": True}
        return facts | more | {"state": _state(placement)}

    def _engine(self, entry: Entry) -> Engine:
        owner = self._worktrees.get(entry.owner.name)
        return open_engine(
            self._login(entry.address), site_of(owner, self.ledger) if owner else Site("", "", "")
        )

    def _login(self, address: Address) -> Address:
        """The ledger holds no password, so that comes from the settings of any worktree that has it."""
        known = [store.address for store in self._every_store() if _is_on_server(store.address, address)]
        found = min(known, key=lambda other: other.user != address.user, default=address)
        return address._replace(
            user=found.user or address.user, password=found.password, options=found.options
        )

    def _every_store(self) -> Iterator[Store]:
        for name in dict.fromkeys([self.workspace.worktree.name, *self._worktrees]):
            with suppress(WtrunError):
                yield from _stores(self._same_folder_in(self._worktrees[name].root))

    @cached_property
    def _mains_stores(self) -> list[Store]:
        root = self.workspace.worktree.repository.main_root
        if root is None:
            return []
        main = self._same_folder_in(root)
        main.shell = {}  # This shell's variables are not main's.
        return _stores(main)

    def _same_folder_in(self, root: str) -> Workspace:
        folder = os.path.join(root, os.path.relpath(self.workspace.cwd, self.workspace.worktree.root))
        return Workspace(folder if os.path.isdir(folder) else root)


def _is_on_server(given: Address, address: Address) -> bool:
    """Split settings may leave both the engine and its port unsaid."""
    is_unsaid = given.engine == UNSAID and not given.port
    return (given._replace(port=address.port) if is_unsaid else given).server == address.server


def _folders(workspace: Workspace) -> list[str]:
    config = workspace.config
    others = (os.path.normpath(os.path.join(config.folder, s.cwd)) for s in config.services.values() if s.cwd)
    return list(dict.fromkeys([workspace.cwd, *filter(os.path.isdir, others)]))


def _settings(workspace: Workspace) -> list[Asked]:
    environment = Environment(workspace, Options(), lambda _: None, launching=False)
    return [environment.asked(folder) for folder in _folders(workspace)]


def _stores(workspace: Workspace) -> list[Store]:
    placers = (Placer(nested_settings.include(asked)) for asked in _settings(workspace))
    return [store for placer in placers for store in placer.stores]


def _state(placement: Placement) -> str:
    if placement.shared:
        return "shared"
    if placement.clone:
        return "unreachable" if placement.clone.found_mark is None else "ready"
    if placement.on_service:
        return "service"
    return "not made" if placement.note else "base"
