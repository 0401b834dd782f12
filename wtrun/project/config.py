"""The project's settings and services, from wtrun.toml and a Procfile."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
lazy import tomllib

from wtrun import storage
from wtrun.errors import ConfigError, nearest
from wtrun.project import names
from wtrun.project.service import MAX_SERVICES, Service
from wtrun.project.worktree import PROJECT_FILES, ancestors
lazy from wtrun.project.procfile import read
lazy from wtrun.project.schema import check_file


class Config(NamedTuple):
    folder: str  # Paths in the config are relative to this.
    services: Mapping[str, Service] = frozendict()
    env: Mapping[str, str] = frozendict()
    handover: str | None = None
    port_range: Sequence[int] | None = None
    database: Mapping[str, Any] = frozendict()
    gates: Mapping[str, Mapping[str, Any]] = frozendict()
    integration: Mapping[str, str] = frozendict()
    procfile: str | None = None  # The one that the services came from, if any.

    def service(self, name: str) -> Service:
        """One that has a command, or an error."""
        runnable = [service.name for service in self.services.values() if service.command]
        if name not in runnable:
            hints = [f"the nearest is {nearest(name, runnable)}"] if runnable else []
            raise ConfigError(
                f"no command is configured for {name}", *hints, f"to give one: wtrun {name} -- COMMAND"
            )
        return self.services[name]


def find_folder(start: str, root: str) -> str:
    """The nearest folder with a wtrun.toml, else with a Procfile, else the worktree's root."""
    folders = ancestors(start, root)
    for files in (PROJECT_FILES[:1], PROJECT_FILES[1:]):
        for folder in folders:
            if any(os.path.isfile(f"{folder}/{name}") for name in files):
                return folder
    return root


def load(folder: str, *, procfile: str | bool = False) -> Config:
    """`procfile` is a path to read, or whether to look for one if wtrun.toml has no commands."""
    path = f"{folder}/wtrun.toml"
    text = storage.read_text(path)
    settings = {} if text is None else parse(text, path)
    declared = settings.pop("services", {})
    services: dict[str, Service] = {}
    source = procfile if isinstance(procfile, str) else None
    if procfile is True and not any("command" in table for table in declared.values()):
        source = next((p for name in PROJECT_FILES[1:] if os.path.isfile(p := f"{folder}/{name}")), None)
    if source:
        services = read(source)
        declared = {name: _without_command(table) for name, table in declared.items()}
    for name, table in declared.items():
        services[name] = _overlay(services.get(name), name, table)
    _check(services, source or path)
    return Config(folder, services, procfile=source, **settings)


def parse(text: str, path: str) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = check_file(tomllib.loads(text), f"{path}: ")
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    return settings


def _without_command(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key != "command"}


def _overlay(line: Service | None, name: str, table: dict[str, Any]) -> Service:
    """A table adds to the Procfile line of the same name."""
    if line and ("port" in table or "http" in table.get("ready", ())):
        line = line._replace(listens=True)
    return (line or Service(name))._replace(**table)


def _check(services: Mapping[str, Service], path: str) -> None:
    if len(services) > MAX_SERVICES:
        raise ConfigError(f"{path} has {len(services)} services; the limit is {MAX_SERVICES}")
    by_prefix: dict[str, str] = {}
    for name in services:
        prefix = names.variable_prefix(name)
        if by_prefix.setdefault(prefix, name) != name:
            raise ConfigError(
                f"{path}: {by_prefix[prefix]} and {name} would both set {prefix}_URL", "rename one"
            )
