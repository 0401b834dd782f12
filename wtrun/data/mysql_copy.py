"""Copy a MySQL or MariaDB database through the driver alone, from one snapshot, locking no row.

mysqldump is often not installed beside a server in a container. INSERT … SELECT would be faster, but it
either blocks the source's writers or sees each table at a different moment.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pymysql import Connection, MySQLError
from pymysql.cursors import SSCursor

BATCH_BYTES = 512 << 10
NO_SUCH_TABLE = 1146

TABLES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()"
ROUTINES = """
    SELECT routine_name, routine_type FROM information_schema.routines WHERE routine_schema = DATABASE()
    ORDER BY routine_type"""
TRIGGERS = """
    SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()
    ORDER BY action_order"""
EVENTS = """
    SELECT event_name FROM information_schema.events WHERE event_schema = DATABASE() AND status = 'ENABLED'"""
STORED_COLUMNS = """
    SELECT column_name, data_type FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name = %s AND IFNULL(generation_expression, '') = ''"""
LOADING = "SET foreign_key_checks = 0, time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO'"
READING = "SET time_zone = '+00:00', sql_mode = '', sql_quote_show_create = 1, lock_wait_timeout = 60"

BINARY_TYPES = r".*(binary|blob|point|linestring|polygon|collection)|geometry|vector"
NAME = r"`(?:[^`]|``)+`|[\w$]+"
STRING_OR_COMMENT = r"'(?:[^'\\]|\\.)*'|/\*(?!M?!).*?\*/|(?:--\s|#)[^\n]*"
DEFINER = rf"\A(CREATE (?:ALGORITHM=\w+ )?)DEFINER=(?:{NAME}|\"[^\"]*\")(?:@(?:{NAME}|\"[^\"]*\"))? "


class Copy:
    """`reader` is connected to the source, and `writer` to the empty target."""

    def __init__(self, reader: Connection[Any], writer: Connection[Any], source: str, target: str) -> None:
        self.reader, self.writer = reader, writer
        self.source, self.target = source, target
        self.tables: dict[str, str] = dict(run(reader, TABLES))
        self.routines = run(reader, ROUTINES)
        self.objects = {*self.tables, *(name for name, _ in self.routines)}

    def everything(self) -> list[str]:
        """Except scheduled events, which are workers. It lists those."""
        run(self.writer, LOADING)
        run(self.reader, READING)
        run(self.reader, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        run(self.reader, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        for sequence in self._named("SEQUENCE"):
            self._sequence(sequence)
        for table in self._named("BASE TABLE", "SYSTEM VERSIONED"):
            self._define(self._show("TABLE", table)[1])
            self._rows(table)
        for name, kind in self.routines:
            self._program(kind, name)
        self._views(self._named("VIEW"))
        for (trigger,) in run(self.reader, TRIGGERS):  # last, so that loading the rows fires none
            self._program("TRIGGER", trigger)
        return [f"the scheduled event {name}" for (name,) in run(self.reader, EVENTS)]

    def _named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.tables.items() if kind in kinds]

    def _show(self, kind: str, name: str) -> tuple[Any, ...]:
        return tuple(run(self.reader, f"SHOW CREATE {kind} {quoted(name)}")[0])

    def _define(self, definition: str) -> None:
        # Only an administrator may name another user as the definer.
        own = re.sub(DEFINER, r"\1", definition)
        run(self.writer, retarget(own, self.source, self.target, self.objects))

    def _sequence(self, name: str) -> None:
        self._define(self._show("SEQUENCE", name)[1])
        run(self.writer, f"INSERT INTO {quoted(name)} SELECT * FROM {quoted(self.source)}.{quoted(name)}")

    def _program(self, kind: str, name: str) -> None:
        _, mode, definition, *_ = self._show(kind, name)
        if definition is None:
            raise MySQLError(1227, f"this user may not read the {kind.lower()} {name}")
        run(self.writer, "SET sql_mode = %s", mode)
        self._define(definition)
        run(self.writer, LOADING)

    def _views(self, views: list[str]) -> None:
        """A view may rest on one that comes later, so those that fail get another round."""
        waiting = []
        for view in views:
            try:
                self._define(self._show("VIEW", view)[1])
            except MySQLError as error:
                waiting.append(view)
                if error.args[0] != NO_SUCH_TABLE or waiting == views:
                    raise
        if waiting:
            self._views(waiting)

    def _rows(self, table: str) -> None:
        columns = run(self.reader, STORED_COLUMNS, table)
        names = ", ".join(quoted(name) for name, _ in columns)
        insert = f"INSERT INTO {quoted(table)} ({names}) "
        # The server writes each row out as SQL, which is many times faster than converting it in Python.
        literals = ", ',', ".join(_literal(name, kind) for name, kind in columns)
        limit = run(self.writer, "SELECT @@max_allowed_packet")[0][0] - BATCH_BYTES - len(insert) - 1024
        try:
            with self.reader.cursor(SSCursor) as rows:
                rows.execute(f"SELECT CAST(CONCAT('(', {literals}, ')') AS BINARY) FROM {quoted(table)}")
                for batch in _batches(rows, limit):
                    run(self.writer, insert.encode() + b"VALUES " + batch)
        except OverflowError:
            run(self.writer, f"TRUNCATE {quoted(table)}")
            run(self.writer, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")  # reads without locking
            run(self.writer, f"{insert} SELECT {names} FROM {quoted(self.source)}.{quoted(table)}")


def _literal(column: str, kind: str) -> str:
    """An expression for the column's value as SQL text. It is NULL if that would not fit in a packet."""
    name = quoted(column)
    if re.fullmatch(BINARY_TYPES, kind):
        text = f"CONCAT('x''', HEX({name}), '''')"
    elif kind in ("bit", "float"):  # as text, a float is cut to six digits
        text = f"CONVERT({name} + {'0' if kind == 'bit' else '0e0'} USING utf8mb4)"
    else:
        text = f"QUOTE(CONVERT({name} USING utf8mb4))"
    return f"IF({name} IS NULL, 'NULL', {text})"


def _batches(rows: Iterable[tuple[Any, ...]], longest_row: int) -> Iterator[bytes]:
    batch = bytearray()
    for (row,) in rows:
        if row is None or len(row) > longest_row:
            raise OverflowError
        batch += row + b","
        if len(batch) >= BATCH_BYTES:
            yield bytes(batch[:-1])
            batch.clear()
    if batch:
        yield bytes(batch[:-1])


def retarget(definition: str, source: str, target: str, objects: set[str]) -> str:
    """Turn `source.table` into `target.table`, or a trigger in the copy would write to the original."""

    def replace(match: re.Match[str]) -> str:
        if match["schema"] and _unquoted(match["schema"]) == source and _unquoted(match["item"]) in objects:
            return f"{quoted(target)}.{match['item']}"
        return match[0]

    qualified = rf"(?P<schema>{NAME})\s*\.\s*(?P<item>{NAME})"
    return re.sub(rf"(?s){STRING_OR_COMMENT}|{qualified}|{NAME}", replace, definition)


def run(server: Connection[Any], statement: str | bytes, *values: str) -> list[Any]:
    with server.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall())


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name
