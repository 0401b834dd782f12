"""Running the project's migrations when their files have changed, and asking for their state."""

import os
from binascii import crc32
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any
lazy from glob import glob

from wtrun import storage
from wtrun.data.engine import DatabaseError, UnreachableError
from wtrun.data.ledger import Ledger
from wtrun.process.signals import describe_end
from wtrun.project import placeholders
from wtrun.runtime import nested_settings
from wtrun.runtime.database_use import identity
from wtrun.runtime.placement import open_ledger, service_on
lazy from wtrun.data.making import progress
lazy from wtrun.project.config import Config
lazy from wtrun.registry.registry import Registry
lazy from wtrun.runtime.chores import run
lazy from wtrun.runtime.databases import Asked, Databases

UNKNOWN = "unknown"
STATE_PATIENCE = 60.0
MAX_STATE = 2000
TAIL_LINES = 15
INSIDE = "WTRUN_MIGRATING"  # So that a command which itself calls wtrun does not wait for its own end.

Files = dict[str, str]


def migration_files(config: Config) -> Files | None:
    """A checksum by path; None if `migrations` is not set or matches nothing."""
    pattern = config.database.get("migrations")
    if not pattern:
        return None
    matches = glob(pattern, root_dir=config.folder, recursive=True)
    paths = [os.path.normpath(os.path.join(config.folder, match)) for match in matches]
    files = [file for path in paths for file in _files_under(path)]
    return {os.path.relpath(file, config.folder): _checksum(file) for file in files} if paths else None


def lacking(registry: Registry, config: Config, database: Mapping[str, Any]) -> list[str] | None:
    """This worktree's migration files that a record's database has not had; None if that is not known."""
    files, last = migration_files(config), applied(open_ledger(registry), identity(database))
    if files is None or last is None or last["files"] is None:
        return None
    return sorted(path for path, checksum in files.items() if last["files"].get(path) != checksum)


def applied(ledger: Ledger, identity: str) -> storage.Document | None:
    """The `files` that were last applied to a database, and the `mark` that it had then."""
    for folder in ledger.folders:
        with suppress(storage.DamagedFileError):
            if document := storage.read_document(f"{folder}/applied/{_key(identity)}.json"):
                return document
    return None


def forget_applied(ledger: Ledger, identity: str) -> None:
    for folder in ledger.folders:
        storage.remove(f"{folder}/applied/{_key(identity)}.json")


class Migrations:
    def __init__(
        self,
        asked: Asked,
        databases: Databases,
        env: Mapping[str, str],
        lookup: placeholders.Lookup,
    ) -> None:
        self.asked, self.databases, self.env = asked, databases, env
        self.lookup = lookup
        self.config: Config = asked.workspace.config
        self.ledger = open_ledger(asked.workspace.registry)
        self.target = next((p for p in databases.placements if not p.store.holds_jobs), None)
        self.identity = (self.target and self.target.identity) or f"{asked.workspace.worktree.name}:"

    def belong_to_a_sibling(self) -> bool:
        """This service has no database, but one in another folder has."""
        return self.target is None and bool(nested_settings.below(self.asked, self.config.folder))

    def apply_if_due(self) -> None:
        if "migrate" not in self.config.database or INSIDE in self.env:
            return
        files = migration_files(self.config)
        if not self._is_due(files):
            return
        if refusal := self._refusal():
            self.asked.say(f"migrate was not run: {refusal}")
            return
        with self._turn():
            if self._is_due(files):
                self._apply(files)

    def state(self) -> str:
        if "migration_state" not in self.config.database or INSIDE in self.env:
            return UNKNOWN
        status, output = self._run("migration_state", STATE_PATIENCE)
        if status != 0:
            self.asked.say(f"migration_state {describe_end(status)}, so the migration state is unknown")
        return (status == 0 and output.strip()[-MAX_STATE:]) or UNKNOWN

    def _turn(self) -> AbstractContextManager[None]:
        if self.target and self.target.is_throwaway:
            return nullcontext()
        key = f"{self.asked.workspace.worktree.name}-migrate-{_key(self.identity)}"
        return self.ledger.turn(key, lambda: self.asked.say("waiting for another launch to finish migrating"))

    def _refusal(self) -> str:
        target = self.target
        if target is None and not self.asked.workspace.worktree.is_main:
            return "no setting says which database it would change; set DATABASE_URL, or url under [database]"
        if target and target.shared:
            whose = f"belongs to {target.owner}" if target.owner else "is shared"
            return f"{target.name or target.store.variable} {whose}"
        if target and target.on_service and self._mark() is None:
            return "the service that is the database server is not running"
        return ""

    def _is_due(self, files: Files | None) -> bool:
        last = applied(self.ledger, self.identity)
        if files is None or last is None or last["files"] != files:
            return True
        mark = self._mark()
        return mark != UNKNOWN and mark != last["mark"]

    def _mark(self) -> str | None:
        """It changes when the database is dropped and made again."""
        if self.target and self.target.on_service:  # It may start empty each time, as a container does.
            server = service_on(self.asked.workspace.registry, self.target.store.address.port)
            return f"{server['launch']}/{server['restarts']}" if server else None
        if not (self.target and self.target.engine):
            return UNKNOWN
        try:
            return self.target.engine.mark(self.target.name)
        except UnreachableError:
            return UNKNOWN

    def _apply(self, files: Files | None) -> None:
        work = f"migrating {self.target.name if self.target else 'the database'}"
        self.asked.say(work)
        forget_applied(self.ledger, self.identity)  # A run that fails may have changed some of it.
        with progress(self.asked.say, work):
            status, output = self._run("migrate")
        if status != 0:
            raise DatabaseError(
                f"migrate {describe_end(status)}",
                *(f"| {line}" for line in output.strip().splitlines()[-TAIL_LINES:]),
                "correct the migration and try again; `wtrun db reset` starts from a new clone",
            )
        path = self.ledger.path("applied", f"{_key(self.identity)}.json")
        storage.write_document(path, {"files": files, "mark": self._mark()})

    def _run(self, key: str, patience: float | None = None) -> tuple[int, str]:
        argv, values = placeholders.command(self.config.database[key], self.lookup)
        env = {**self.env, **values, INSIDE: "1"}
        status, output = run(argv, env, self.config.folder, patience=patience, with_errors=key == "migrate")
        for placement in self.databases.placements:
            output = placement.store.address.hide_password(output)
        return status, output


def _key(identity: str) -> str:
    return f"{storage.checksum(identity):08x}{storage.checksum(identity[::-1]):08x}"


def _files_under(path: str) -> list[str]:
    """Not what editors and interpreters leave behind."""
    if not os.path.isdir(path):
        return [path] if os.path.isfile(path) else []
    wanted = [
        n for n in storage.list_folder(path) if not n.startswith(".") and not n.endswith(("~", "__pycache__"))
    ]
    return [file for name in wanted for file in _files_under(f"{path}/{name}")]


def _checksum(path: str) -> str:
    total = size = 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            total, size = crc32(chunk, total), size + len(chunk)
    return f"{size}:{total:08x}"
