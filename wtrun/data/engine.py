"""What wtrun needs from a database engine, and how an engine is found."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from itertools import count
from typing import NamedTuple

from wtrun.data.address import Address, Setting
from wtrun.data.names import clone_name
from wtrun.data.urls import parse_server_url
from wtrun.errors import LaunchError
from wtrun.storage import list_folder

MARK_PREFIX = "wtrun:"

ALIASES = {
    **dict.fromkeys(("postgres", "postgis", "pgsql", "psql", "pg", "timescale"), "postgresql"),
    **dict.fromkeys(("mysql2", "mysqlgis", "mysql-connector", "mariadb", "trilogy"), "mysql"),
    **dict.fromkeys(("sqlite3", "spatialite", "file"), "sqlite"),
    **dict.fromkeys(("rediss", "valkey", "valkeys", "unix"), "redis"),
}


class DatabaseError(LaunchError):
    """A database could not be read, made or dropped."""


class UnreachableError(DatabaseError):
    """The server is down, or does not let this user in."""


class NameTakenError(Exception):
    """Someone else has the name that a new database was to get."""


class Site(NamedTuple):
    """The folders that matter to an engine whose databases are files."""

    root: str  # of the worktree; empty once it is removed
    main_root: str  # of the checkout that has the base
    store: str  # for databases that have no place inside the worktree
    folders: tuple[str, ...] = ()  # within a checkout, where its commands run


class Session(NamedTuple):
    """A client's connection, as the server sees it."""

    database: str
    client_port: int
    label: str = ""


class Engine:
    """The databases of one server. `address.database` is the base: the one that the project names.

    Each database that wtrun makes carries a random mark, which the ledger also holds. A name proves
    nothing, since anyone can drop a database and create another in its place.
    """

    title: str
    default_port = 0
    holds_schema = True  # False for a store of keys, which starts empty and has no migrations

    def __init__(self, address: Address, site: Site) -> None:
        self.address = address
        self.site = site

    @classmethod
    def parse(cls, url: str, engine: str) -> Setting | None:
        """None if the URL names nothing that two processes could share."""
        return parse_server_url(url, engine)

    @classmethod
    def complete(cls, address: Address, env: Mapping[str, str]) -> Address:
        """Fill in what the engine's clients assume when the settings leave it out."""
        return address._replace(port=0 if address.on_socket else address.port or cls.default_port)

    def base(self) -> str:
        return self.address.database

    def names(self, label: str, *, throwaway: bool) -> Iterator[str]:
        """Names for a worktree's database, best first."""
        yield clone_name(self.base(), label)
        yield from (clone_name(self.base(), f"{label}_{number}") for number in count(2))

    def no_name_left(self) -> DatabaseError:
        return DatabaseError(f"{self.title} has no room for another database")

    def locate(self, name: str) -> str:
        """What goes in a setting to reach the database."""
        return name

    def is_in_worktree(self, name: str) -> bool:
        """Whether the database is private by where it lies, whoever made it."""
        return False

    def new_mark(self, source: str | None) -> str:
        return MARK_PREFIX + os.urandom(8).hex()

    def mark(self, name: str) -> str | None:
        """The database's mark, or other text if it has none; None if there is no such database.

        Every launch asks, so this should not import a driver.
        """
        raise NotImplementedError

    def renew(self, name: str, mark: str) -> str | None:
        """As `mark`, for a database that is about to be used under that mark."""
        return self.mark(name)

    def create(self, name: str, source: str | None, mark: str) -> list[str]:
        """Make a marked copy, or an empty database, and list what the copy lacks. Never overwrites."""
        raise NotImplementedError

    def discard(self, name: str, mark: str) -> None:
        """Remove whatever an interrupted `create` left half made."""

    def drop(self, name: str) -> None:
        raise NotImplementedError

    def sessions(self) -> list[Session]:
        """The connections that the server shows to this user."""
        return []

    def unreachable(self, cause: object) -> UnreachableError:
        return UnreachableError(
            f"cannot connect to {self.title} at {self.address.server}: {first_line(cause)}",
            "start the server, or correct its address, user and password in .env",
        )


def first_line(cause: object) -> str:
    return str(cause).strip().partition("\n")[0]


def engine_name(word: str) -> str:
    return ALIASES.get(word, word)


@cache
def engine_class(name: str) -> type[Engine] | None:
    """None for an engine that wtrun does not know."""
    files = list_folder(os.path.join(os.path.dirname(__file__), "engines"))
    if not name.isalnum() or f"{name}.py" not in files:
        return None
    found: type[Engine] = import_module(f"wtrun.data.engines.{name}").ENGINE
    return found


def open_engine(address: Address, site: Site) -> Engine:
    found = engine_class(address.engine)
    if found is None:
        raise DatabaseError(f"this wtrun does not know the engine {address.engine}", "upgrade wtrun")
    return found(address, site)
