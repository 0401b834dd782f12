"""PostgreSQL. A clone is built under a draft name and renamed when it is whole."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

lazy import psycopg
lazy from psycopg import Connection, sql
lazy from psycopg.errors import DuplicateDatabase, InsufficientPrivilege, ObjectInUse, UniqueViolation

from wtrun.data.address import Address
from wtrun.data.engine import MARK_PREFIX, DatabaseError, NameTakenError, Session, first_line
from wtrun.data.sql_server import SqlServer, as_text, login_name
from wtrun.data.urls import parse_port
from wtrun.data.wire import postgresql as wire
from wtrun.data.wire.channel import NoSuchDatabaseError, Rows
from wtrun.storage import checksum
lazy from wtrun.data.pg_dump import copy_by_dump

LIBPQ_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "passfile", "options")
SOCKET_FOLDERS = ("/var/run/postgresql", "/run/postgresql", "/tmp")

# FILE_COPY costs two checkpoints, but does not write the whole database a second time into the WAL.
FILE_COPY_FROM_BYTES = 32 << 20

MARK = "SELECT oid, shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = current_database()"
SESSIONS = """
    SELECT datname, coalesce(client_port, 0), application_name FROM pg_stat_activity
    WHERE datname IS NOT NULL AND usesysid IS NOT NULL AND pid <> pg_backend_pid()"""
SETTINGS = """
    SELECT rolname, unnest(setconfig) FROM pg_db_role_setting LEFT JOIN pg_roles ON pg_roles.oid = setrole
    WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = %s)"""
# Through JSON, because the columns for locales differ from one version to the next.
FACTS = """
    SELECT to_jsonb(d) || jsonb_build_object(
        'encoding', pg_encoding_to_char(encoding),
        'owner', CASE WHEN pg_has_role(datdba, 'USAGE') THEN pg_get_userbyid(datdba) END,
        'bytes', pg_database_size(oid),
        'busy', EXISTS (SELECT FROM pg_stat_activity
                        WHERE datid = d.oid AND usesysid IS NOT NULL AND pid <> pg_backend_pid()))
    FROM pg_database d WHERE datname = %s"""


class PostgreSQL(SqlServer):
    title = "PostgreSQL"
    default_port = 5432

    @classmethod
    def complete(cls, address: Address, env: Mapping[str, str]) -> Address:
        port = address.port or parse_port(env.get("PGPORT", "")) or cls.default_port
        user = address.user or env.get("PGUSER") or login_name()
        service = address.options.get("service") or env.get("PGSERVICE")
        assumed_host = f"the service {service}" if service else _socket_folder(port)
        return address._replace(
            database=address.database or env.get("PGDATABASE") or user,
            host=address.host or env.get("PGHOSTADDR") or env.get("PGHOST") or assumed_host,
            port=port,
            user=user,
            password=address.password or env.get("PGPASSWORD", ""),
        )

    def mark(self, name: str) -> str | None:
        try:
            [(oid, comment)] = self.ask(name, MARK)
        except NoSuchDatabaseError:
            return None
        return comment if comment.startswith(MARK_PREFIX) else f"oid {oid}"

    def sessions(self) -> list[Session]:
        rows = self.ask("postgres", SESSIONS)
        return [Session(database, int(port), label) for database, port, label in rows]

    def create(self, name: str, source: str | None, mark: str) -> list[str]:
        draft = _draft_name(mark)
        with self._administer(f"create {name}", turn=mark) as server:
            if source:
                self._copy(server, source, draft)
            else:
                _run(server, "CREATE DATABASE {}", draft)
            lacking = list(_copy_settings(server, source, draft)) if source else []
            _run(server, "COMMENT ON DATABASE {} IS {mark}", draft, mark=mark)
            try:
                _run(server, "ALTER DATABASE {} RENAME TO {}", draft, name)
            except DuplicateDatabase, UniqueViolation:
                raise NameTakenError from None
        return lacking

    def discard(self, name: str, mark: str) -> None:
        with self._administer(f"remove the unfinished copy for {name}", turn=mark) as server:
            _drop(server, _draft_name(mark))

    def drop(self, name: str) -> None:
        with self._administer(f"drop {name}") as server:
            _drop(server, name)

    def ask_directly(self, database: str, statement: str) -> Rows:
        return wire.query(self.address, database, statement)

    def ask_driver(self, database: str, statement: str) -> Rows:
        # A failed connection carries no error code, only text in the server's language.
        with self._administer(f"look for {database}") as server:
            if not server.execute("SELECT 1 FROM pg_database WHERE datname = %s", [database]).fetchone():
                raise NoSuchDatabaseError
            with self._connect(database) as connection:
                return [as_text(row) for row in connection.execute(statement)]

    def _copy(self, server: Connection[Any], source: str, draft: str) -> None:
        """A template is fastest, but the server refuses one that anybody is connected to."""
        row = server.execute(FACTS, [source]).fetchone()
        if row is None:
            raise DatabaseError(f"{source} was dropped while it was being cloned", "try again")
        facts = row[0]
        if not facts["busy"]:
            with suppress(ObjectInUse, InsufficientPrivilege):
                _create(server, draft, source, facts["owner"], _strategy(server, facts["bytes"]))
                return
        _create(server, draft, "template0", facts["owner"], _locale(facts))
        self._dump_into(server, source, draft)

    def _dump_into(self, server: Connection[Any], source: str, draft: str) -> None:
        superuser = server.info.parameter_status("is_superuser") == "on"
        version = server.info.server_version // 10000
        copy_by_dump(self._login(), source, draft, version=version, keep_owners=superuser)

    def _login(self) -> dict[str, str]:
        address = self.address
        options = {key: address.options[key] for key in LIBPQ_OPTIONS if key in address.options}
        login = {"host": address.host, "port": str(address.port), "user": address.user}
        given = {**options, **login, "password": address.password, "connect_timeout": "10"}
        return {key: value for key, value in given.items() if value}

    def _connect(self, *databases: str) -> Connection[Any]:
        """To the first of these databases that lets the user in."""
        failures = []
        for database in databases:
            try:
                login = psycopg.conninfo.make_conninfo(dbname=database, **self._login())
                return psycopg.connect(login, autocommit=True, client_encoding="UTF8")
            except psycopg.Error as error:
                failures.append(first_line(error).rpartition("failed: ")[2])
        raise self.unreachable(failures[0])

    @contextmanager
    def _administer(self, action: str, turn: str = "") -> Iterator[Connection[Any]]:
        """A connection that is not to the base if that can be helped, since it would block others' clones.

        The server finishes a CREATE DATABASE whose client was killed. Taking the same `turn` waits for that.
        """
        others = [name for name in ("postgres", "template1") if name != self.base()]
        try:
            with self._connect(*others, self.base()) as server:
                server.execute("SET statement_timeout = 0")
                if turn:
                    server.execute("SELECT pg_advisory_lock(%s)", [checksum(turn)])
                yield server
        except psycopg.Error as error:
            raise DatabaseError(f"cannot {action}: {first_line(error)}", self._remedy(error)) from None

    def _remedy(self, error: Exception) -> str:
        if isinstance(error, InsufficientPrivilege):
            return f'as a superuser, run: ALTER ROLE "{self.address.user}" CREATEDB'
        return "see the server's log, then try again"


def _socket_folder(port: int) -> str:
    """The driver's own libpq may look in another folder than the app's does."""
    found = (folder for folder in SOCKET_FOLDERS if os.path.exists(f"{folder}/.s.PGSQL.{port}"))
    return next(found, "localhost")


def _draft_name(mark: str) -> str:
    return f"wtrun_draft_{mark.removeprefix(MARK_PREFIX)}"


def _run(server: Connection[Any], statement: str, *names: str, **values: str) -> None:
    server.execute(sql.SQL(statement).format(*map(sql.Identifier, names), **values))


def _create(
    server: Connection[Any], name: str, template: str, owner: str | None, options: dict[str, str]
) -> None:
    options = {**options, "OWNER": owner} if owner else options
    clauses = "".join(f" {option} {{{option}}}" for option in options)
    _run(server, "CREATE DATABASE {} TEMPLATE {}" + clauses, name, template, **options)


def _drop(server: Connection[Any], name: str) -> None:
    force = " WITH (FORCE)" if server.info.server_version >= 130000 else ""
    _run(server, "DROP DATABASE IF EXISTS {}" + force, name)


def _strategy(server: Connection[Any], size: int) -> dict[str, str]:
    has_choice = server.info.server_version >= 150000
    return {"STRATEGY": "file_copy"} if has_choice and size >= FILE_COPY_FROM_BYTES else {}


def _locale(facts: dict[str, Any]) -> dict[str, str]:
    options = {
        "ENCODING": facts["encoding"],
        "LC_COLLATE": facts["datcollate"],
        "LC_CTYPE": facts["datctype"],
    }
    if provider := {"i": "icu", "b": "builtin"}.get(facts.get("datlocprovider", "")):
        locale = facts.get("datlocale") or facts["daticulocale"]
        return {**options, "LOCALE_PROVIDER": provider, f"{provider.upper()}_LOCALE": locale}
    return {**options, "LOCALE_PROVIDER": "libc"} if "datlocprovider" in facts else options


def _copy_settings(server: Connection[Any], source: str, draft: str) -> Iterator[str]:
    """Neither way of copying brings along ALTER DATABASE … SET search_path and its like. Yields failures."""
    for role, setting in server.execute(SETTINGS, [source]).fetchall():
        key, _, value = setting.partition("=")
        target = ("ROLE {} IN DATABASE {}", role, draft) if role else ("DATABASE {}", draft)
        # FROM CURRENT keeps a list a list, where a quoted value would become one item.
        try:
            with server.transaction():
                server.execute("SELECT set_config(%s, %s, true)", [key, value])
                _run(server, f"ALTER {target[0]} SET {{}} FROM CURRENT", *target[1:], key)
        except InsufficientPrivilege:
            yield f"the setting {key}, which this user may not make"


ENGINE = PostgreSQL
