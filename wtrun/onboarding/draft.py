"""What `init` has found out so far. It holds names, paths and ports, and never a value from an env file."""

import os
from itertools import count
from typing import Any, Literal, NamedTuple

from wtrun.project import names

Sharing = Literal["shareable", "conditional", "isolate"]


class Table(NamedTuple):
    """One table of wtrun.toml, with the file that it was taken from."""

    source: str
    values: dict[str, Any]

    @property
    def folder(self) -> str:
        folder: str = self.values.get("cwd", ".")
        return folder


class Resource(NamedTuple):
    name: str
    sharing: Sharing
    source: str
    reason: str


class Draft:
    def __init__(self) -> None:
        self.services: dict[str, Table] = {}
        self.gates: dict[str, Table] = {}
        self.database: Table | None = None
        self.database_variables: list[str] = []  # Those of .env that name it.
        self.resources: list[Resource] = []
        self.unknowns: list[str] = []
        self.procfile: str | None = None
        self.keeps_procfile = False  # Its commands stay there, so no other service can be declared.
        self.frontends: set[str] = set()

    def add_service(self, name: str, source: str, folder: str, **values: Any) -> str | None:
        """Returns the name that it got; None if the Procfile sees to it."""
        if self._is_in_procfile(folder):
            return None
        if self.keeps_procfile:
            self.unknowns.append(
                f"{source} has a service that {self.procfile} lacks; add a line for it there"
            )
            return None
        return _add(self.services, name, source, {**values, "cwd": folder})

    def add_gate(self, name: str, source: str, folder: str, **values: Any) -> str:
        return _add(self.gates, name, source, {**values, "cwd": folder})

    def note(self, name: str, sharing: Sharing, source: str, reason: str) -> None:
        self.resources.append(Resource(name, sharing, source, reason))

    def has_database_in(self, *variables_or_code: str) -> bool:
        """Whether wtrun clones a database that is named there, and that nothing migrates yet."""
        is_named = any(variable in text for variable in self.database_variables for text in variables_or_code)
        return is_named and self.database is not None and not self.database.values

    def procfile_lines(self) -> list[Table]:
        return [service for service in self.services.values() if service.source == self.procfile]

    def _is_in_procfile(self, folder: str) -> bool:
        """Procfile.dev is taken to be complete. One for deployment may well lack a frontend's dev server."""
        lines = [
            f"{name} {s.values['command']}" for name, s in self.services.items() if s.source == self.procfile
        ]
        is_mentioned = folder == "." or any(os.path.basename(folder) in line for line in lines)
        return bool(lines) and (is_mentioned or self.procfile == "Procfile.dev")


def name_for(folder: str, at_top: str) -> str:
    return at_top if folder == "." else os.path.basename(folder)


def _add(tables: dict[str, Table], wanted: str, source: str, values: dict[str, Any]) -> str:
    base = names.slug(wanted, 48) or "app"
    taken = {names.variable_prefix(name) for name in tables} | {"DATABASE"}  # DATABASE_URL is spoken for.
    candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
    name = next(candidate for candidate in candidates if names.variable_prefix(candidate) not in taken)
    tables[name] = Table(
        source, {key: value for key, value in values.items() if value not in (None, ".", [])}
    )
    return name
