"""MySQL and MariaDB. They cannot rename a database, so only the ledger says whether a clone is whole."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

lazy import pymysql
lazy from pymysql import Connection

from wtrun.data.address import Address
from wtrun.data.engine import DatabaseError, NameTakenError, Session
from wtrun.data.sql_server import SqlServer, as_text, login_name
from wtrun.data.wire import mysql as wire
from wtrun.data.wire.channel import NoSuchDatabaseError, Rows
lazy from wtrun.data.mysql_copy import Copy, quoted, run

SOCKETS = ("/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock")
DATABASE_EXISTS, UNKNOWN_DATABASE = 1007, 1049
DENIED = (1044, 1142, 1227, 1370)
UNTRUSTED_WITH_BINARY_LOG = (1418, 1419)

# MariaDB keeps the mark in the database's comment. MySQL has none, so there it is the comment of an
# event that never runs: unlike a table, that stays out of schema dumps and migration tools' sight.
MARK = """
    SELECT CONCAT(''
        /*M!100500 , (SELECT schema_comment FROM information_schema.schemata
                      WHERE schema_name = DATABASE()) */
        /*!80000 , IFNULL((SELECT event_comment FROM information_schema.events
                           WHERE event_schema = DATABASE() AND event_name = 'wtrun_mark'), '') */)"""
MARK_EVENT = """
    CREATE EVENT wtrun_mark ON SCHEDULE EVERY 1 YEAR ON COMPLETION PRESERVE DISABLE COMMENT %s DO DO 0"""
COLLATION = "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = %s"
SESSIONS = "SELECT db, host FROM information_schema.processlist WHERE id <> CONNECTION_ID()"


class MySQL(SqlServer):
    title = "MySQL"
    default_port = 3306

    @classmethod
    def complete(cls, address: Address, env: Mapping[str, str]) -> Address:
        login = address._replace(
            user=address.user or login_name(), password=address.password or env.get("MYSQL_PWD", "")
        )
        return super().complete(login, env)

    def mark(self, name: str) -> str | None:
        try:
            return self.ask(name, MARK)[0][0]
        except NoSuchDatabaseError:
            return None

    def sessions(self) -> list[Session]:
        ports = [(database, host.rpartition(":")[2]) for database, host in self.ask("", SESSIONS)]
        return [Session(database, int(port)) for database, port in ports if port.isdigit()]

    def create(self, name: str, source: str | None, mark: str) -> list[str]:
        with self._administer(f"create {name}") as writer:
            _create_marked(writer, name, source or self.base(), mark)
            if not source:
                return []
            with self._connect(source) as reader:
                return Copy(reader, writer, source, name).everything()

    def discard(self, name: str, mark: str) -> None:
        if self.mark(name) == mark:
            self.drop(name)

    def drop(self, name: str) -> None:
        with self._administer(f"drop {name}") as server:
            run(server, "SET lock_wait_timeout = 60")
            run(server, f"DROP DATABASE IF EXISTS {quoted(name)}")

    def ask_directly(self, database: str, statement: str) -> Rows:
        return wire.query(self._route(), database, statement)

    def ask_driver(self, database: str, statement: str) -> Rows:
        with self._administer(f"use {database or 'the server'}", database) as server:
            return [as_text(row) for row in run(server, statement)]

    def _route(self) -> Address:
        """Given no host, MySQL's own clients go through its socket, where some users need no password."""
        if self.address.host or self.address.port != self.default_port:
            return self.address
        return self.address._replace(host=next(filter(os.path.exists, SOCKETS), ""))

    def _connect(self, database: str) -> Connection[Any]:
        address = self._route()
        try:
            return pymysql.connect(
                host=address.host or "localhost",
                port=address.port,
                unix_socket=address.host if address.on_socket else None,
                user=address.user,
                password=address.password.encode(),
                database=database or None,
                autocommit=True,
            )
        except (pymysql.MySQLError, RuntimeError) as error:  # the latter, for a missing login plugin
            if error.args[0] == UNKNOWN_DATABASE:
                raise NoSuchDatabaseError from None
            if error.args[0] in DENIED:
                raise
            raise self.unreachable(error.args[-1]) from None

    @contextmanager
    def _administer(self, action: str, database: str = "") -> Iterator[Connection[Any]]:
        try:
            with self._connect(database) as server:
                yield server
        except pymysql.MySQLError as error:
            if error.args[0] == DATABASE_EXISTS:
                raise NameTakenError from None
            raise DatabaseError(f"cannot {action}: {error.args[-1]}", self._remedy(error.args[0])) from None

    def _remedy(self, code: int) -> str:
        if code in DENIED:
            return f"as root, run: GRANT ALL ON `{self.base()}\\_%`.* TO '{self.address.user}'@'<its host>'"
        if code in UNTRUSTED_WITH_BINARY_LOG:
            return "as root, run: SET GLOBAL log_bin_trust_function_creators = 1"
        return "see the server's log, then try again"


def _create_marked(server: Connection[Any], name: str, model: str, mark: str) -> None:
    """An empty database with the model's character set. The connection is left using it."""
    defaults = "".join(f" COLLATE {quoted(collation)}" for (collation,) in run(server, COLLATION, model)[:1])
    run(server, f"CREATE DATABASE {quoted(name)}{defaults} /*M!100500 COMMENT {server.escape(mark)} */")
    try:
        server.select_db(name)
        if "MariaDB" not in run(server, "SELECT VERSION()")[0][0]:
            run(server, MARK_EVENT, mark)
    except BaseException:
        run(server, f"DROP DATABASE {quoted(name)}")  # unmarked, it could never be dropped later
        raise


ENGINE = MySQL
