"""A command's environment. Lowest to highest: env files, the shell, wtrun's values, wtrun.toml."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from wtrun.errors import ConfigError
from wtrun.project import addresses, envfiles, inherited, placeholders
from wtrun.project.envfiles import Assignment
from wtrun.project.names import variable_prefix
from wtrun.runtime import borrowing, databases, enclosure
from wtrun.runtime.databases import Asked, Databases
from wtrun.runtime.instance import Instance
from wtrun.runtime.messages import Say, once
from wtrun.runtime.options import Options
from wtrun.runtime.places import places
from wtrun.runtime.workspace import Workspace
lazy from wtrun.project import git

_SCHEMES_BY_PORT = {6379: "redis", 5432: "postgresql", 3306: "mysql", 27017: "mongodb", 5672: "amqp"}
_PORTS_BY_NAME = {"redis": 6379, "postgres": 5432, "mysql": 3306, "mongo": 27017, "rabbitmq": 5672}


class Files(NamedTuple):
    """What one folder's env files say."""

    assignments: list[Assignment]
    exported: set[str]  # The other keys are left to the app's own loader, unless wtrun changes them.

    @property
    def port(self) -> int | None:
        value = {key: value for key, value, _ in self.assignments}.get("PORT", "").strip()
        return int(value) if value and re.fullmatch("[0-9]{1,5}", value) and 0 < int(value) < 65536 else None


class Prepared(NamedTuple):
    env: dict[str, str]
    lookup: placeholders.Lookup
    databases: Databases
    addresses: dict[str, str]  # The part of `env` that depends on where services listen
    awaits: int | None = None  # The port of a database server that must be up before migrations can run


class Environment:
    """Shared by the services of one launch, so that each file is read once."""

    def __init__(self, workspace: Workspace, options: Options, say: Say, *, launching: bool = True) -> None:
        self.workspace = workspace
        self.borrowed = borrowing.borrow(workspace, options.uses)
        self.places = places(workspace, self.borrowed.services)
        self.files = cache(self._read_files)
        self.asked = cache(self._ask)
        self.starting: set[int | None] = set()  # The ports of the services launched together
        self._resolved = cache(self._resolve)
        self._options = options
        self._say = once(say)
        self._launching = launching
        in_use = [*workspace.services(), *self.borrowed.services.values()]
        if warning := enclosure.out_of_reach(entry.record for entry in in_use):
            self._say(warning)
        self._migrated: dict[tuple[str, str], Databases] = {}
        self._prefixes = {slot: variable_prefix(slot) for slot in self.places}
        self._owners: dict[int, list[str]] = {}
        for slot, place in self.places.items():
            if place.own:
                self._owners.setdefault(place.own, []).append(slot)

    def build(self, folder: str, instance: Instance | None = None, port: int | None = None) -> Prepared:
        """For a launch, this also makes and migrates the databases."""
        stores = self._options.databases or self._resolved(folder)
        prepared = self.build_with(stores, folder, instance, port)
        server = stores.service_port
        if not (self._launching and self._options.migrates) or (port and port == server):
            return prepared
        if server in self.starting and self.workspace.config.database.keys() & {"migrate", "migration_state"}:
            return prepared._replace(awaits=server)
        key = (folder, repr(instance.service.env if instance else {}))
        if key not in self._migrated:
            self._migrated[key] = databases.prepare(self.asked(folder), stores, prepared.env, prepared.lookup)
        return prepared._replace(databases=self._migrated[key])

    def _resolve(self, folder: str) -> Databases:
        return databases.resolve(self.asked(folder), create=self._launching)

    def _ask(self, folder: str) -> Asked:
        """What the project's settings say of its databases."""
        files = self.files(folder)
        env = self._as_written(files, {})
        env |= self._made_local(env, files, None)
        declared = {assignment.key for assignment in files.assignments}
        ports = [place.port for place in self.places.values()]

        def make_local(value: str) -> str:
            return addresses.make_local(value, self._moves("", value, files.port, None))

        return Asked(
            self.workspace, env, declared, ports, self.borrowed.database, self._say, folder, make_local
        )

    def addresses(self, folder: str, instance: Instance | None, port: int | None) -> dict[str, str]:
        """The values that depend on where services listen."""
        files, own = self.files(folder), {"PORT": str(port)} if port else {}
        return self._made_local(self._as_written(files, own), files, instance) | own

    def build_with(
        self, stores: Databases, folder: str, instance: Instance | None = None, port: int | None = None
    ) -> Prepared:
        """Makes nothing."""
        workspace, files = self.workspace, self.files(folder)
        local = self.addresses(folder, instance, port)
        ours = {**local, **stores.env, "WTRUN_WORKTREE": workspace.worktree.name}
        if instance:
            ours["WTRUN_SERVICE"] = instance.name
        if instance and self._options.exports_all:
            ours["PS"] = f"{instance.service.name}.{instance.number}"
        # Expanded again, so that ${API_URL} and ${DB_NAME} in a file follow wtrun's values.
        expanded = envfiles.expand(files.assignments, workspace.shell | ours)
        env = (
            {key: value for key, value in expanded.items() if key in files.exported} | workspace.shell | ours
        )
        lookup = self._lookup(port, stores)
        for table in (workspace.config.env, instance.service.env if instance else {}, self._options.env):
            env |= {key: placeholders.fill(value, lookup) for key, value in table.items()}
        return Prepared(env | inherited.note(workspace.shell, env), lookup, stores, local)

    def _read_files(self, folder: str) -> Files:
        folders = dict.fromkeys((self.workspace.config.folder, folder))
        if self._options.env_files is not None:
            named = [found for path in self._options.env_files for found in _read_named(path)]
            return Files(named, {assignment.key for assignment in named})
        main = [found for place in folders for found in envfiles.read_default(self.workspace.worktree, place)]
        local = [found for place in folders for found in envfiles.read_local(place)]
        keys = {assignment.key for assignment in main}
        if self._options.exports_all:
            return Files(main + [assignment for assignment in local if assignment.key not in keys], keys)
        return Files(main + local, keys - envfiles.keys_in_siblings(folder) if keys else keys)

    def _as_written(self, files: Files, own: Mapping[str, str]) -> dict[str, str]:
        shell = self.workspace.shell
        ports = {f"{self._prefixes[slot]}_PORT": str(place.port) for slot, place in self.places.items()}
        written = {assignment.key for assignment in files.assignments}
        ports = {key: port for key, port in ports.items() if key not in written}
        return envfiles.expand(files.assignments, {**shell, **ports, **own}) | shell

    def _made_local(self, env: Mapping[str, str], files: Files, instance: Instance | None) -> dict[str, str]:
        """Only the values that wtrun sets or changes."""
        ours: dict[str, str] = {}
        in_file = files.port
        for key, value in env.items() if in_file or self._owners else ():
            if ":" in value:
                local = addresses.make_local(value, self._moves(key, value, in_file, instance))
                ours |= {key: local} if local != value else {}
        for slot, place in self.places.items():
            prefix = self._prefixes[slot]
            host, written = env.get(f"{prefix}_HOST"), env.get(f"{prefix}_URL")
            if url := addresses.with_port(written, place.port) if written else self._url(slot):
                ours[f"{prefix}_URL"] = url
            # A port that goes with a remote host stays.
            if f"{prefix}_PORT" not in env or (url and (not host or addresses.is_loopback_host(host))):
                ours[f"{prefix}_PORT"] = str(place.port)
        return ours

    def _moves(self, key: str, value: str, in_file: int | None, instance: Instance | None) -> dict[int, int]:
        """For each own port in the value, this worktree's port, where it is clear whose it is."""
        moves = {}
        for own in {int(port) for port in re.findall(r":([0-9]{2,5})\b", value)}:
            owners = self._owners.get(own, [])
            if not owners and own == in_file:  # It will be the own port of whichever service binds $PORT.
                owners = [slot for slot, place in self.places.items() if place.is_unseen]
            if len(owners) > 1:
                named = [slot for slot in owners if f"_{self._prefixes[slot]}_" in f"_{key}_"]
                owners = named or [slot for slot in owners if instance and slot == instance.service.name]
            if len(owners) == 1:
                moves[own] = self.places[owners[0]].port
        return moves

    def _url(self, slot: str) -> str:
        place = self.places[slot]
        scheme = _SCHEMES_BY_PORT.get(place.own or _PORTS_BY_NAME.get(slot, 0), "http")
        return f"{scheme}://127.0.0.1:{place.port}"

    def _lookup(self, port: int | None, stores: Databases) -> placeholders.Lookup:
        values = {"worktree": self.workspace.worktree.name, "database.name": stores.name}
        values |= {"port": str(port), "fd": "3"} if port else {}

        def lookup(name: str) -> str | None:
            subject, _, part = name.rpartition(".")
            slot = subject.replace(".", ":")
            if name == "branch":
                return git.branch(self.workspace.worktree) or ""
            if name == "database.url" and (stores.url or slot not in self.places):
                if not stores.url:
                    raise ConfigError(
                        "{database.url} has no value", "set DATABASE_URL, or url under [database]"
                    )
                return stores.url
            if slot in self.places and part in ("url", "port"):
                return self._url(slot) if part == "url" else str(self.places[slot].port)
            return values.get(name)

        return lookup


def _read_named(path: str) -> list[Assignment]:
    found = envfiles.read(path)
    if found is None and path != os.devnull:
        raise ConfigError(f"there is no env file {path}")
    return found or []
