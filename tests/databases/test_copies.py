"""What each engine's copy holds, whatever is going on in the original."""

import sys
import threading
from contextlib import closing, contextmanager

import pytest

from tests.databases.servers import THREE_ITEMS, USER, items, new_shop
from wtrun.data.engine import DatabaseError, Site, open_engine
from wtrun.data.settings import find_stores


def engine_for(url, folder=""):
    (store,) = find_stores({"DATABASE_URL": url}, ())
    return open_engine(store.address, Site(str(folder), str(folder), str(folder)))


def copy(server, base, url=None):
    engine, name = engine_for(url or server.url(base)), f"{base}_copy"
    mark = engine.new_mark(base)
    engine.create(name, base, mark)
    assert engine.mark(name) == mark != engine.mark(base)
    return name


@contextmanager
def transfers_going_on(server, base):
    """Money moves between two tables, so that only a copy of one moment has the right total."""
    stop, moving = threading.Event(), threading.Event()

    def transfer():
        with closing(server.connect(base)) as connection:
            cursor = connection.cursor()
            while not stop.wait(0.001):
                for statement in ("BEGIN", "UPDATE a SET n = n - 1", "UPDATE z SET n = n + 1", "COMMIT"):
                    cursor.execute(statement)
                moving.set()

    writer = threading.Thread(target=transfer)
    writer.start()
    try:
        assert moving.wait(30)
        yield
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()


def test_a_copy_is_of_one_moment_while_the_source_is_written(sql):
    base = new_shop(sql)
    many = ", ".join(["items"] + [f"items i{n}" for n in range(9)])
    for table, rows in (
        ("a", "SELECT 0 AS n"),
        ("m", f"SELECT items.id FROM {many}"),
        ("z", "SELECT 0 AS n"),
    ):
        sql.sql(base, f"CREATE TABLE {table} AS {rows}")
    with transfers_going_on(sql, base):
        name = copy(sql, base)
    [(taken, given, padding)] = sql.sql(name, "SELECT a.n, z.n, (SELECT count(*) FROM m) FROM a, z")
    assert (taken + given, padding) == (0, 3**10)
    assert given > 0


def test_an_open_transaction_neither_blocks_the_copy_nor_shows_in_it(sql):
    base = new_shop(sql)
    with closing(sql.connect(base)) as connection:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("DELETE FROM items")
        name = copy(sql, base)
        connection.cursor().execute("COMMIT")
    assert (items(sql, name), items(sql, base)) == (THREE_ITEMS, [])


def test_sqlite_copies_what_is_still_in_the_write_ahead_log(sqlite):
    base = new_shop(sqlite)
    with closing(sqlite.connect(base)) as connection:
        connection.executescript("PRAGMA journal_mode = wal; DELETE FROM items WHERE id > 1")
        assert items(sqlite, copy(sqlite, base)) == [(1,)]


def test_sqlite_keeps_the_apps_own_application_id(sqlite):
    base = new_shop(sqlite)
    sqlite.sql(base, "PRAGMA application_id = -7")
    engine = engine_for(sqlite.url(base))
    engine.create(f"{base}2", base, engine.new_mark(base))
    assert sqlite.sql(f"{base}2", "PRAGMA application_id") == [(-7,)]


@pytest.mark.parametrize("busy", [False, True])
def test_postgres_copies_settings_sequences_and_grants(postgres, busy):
    base = postgres.new_name()
    postgres.sql("postgres", f"CREATE DATABASE {base} TEMPLATE template0 ENCODING 'LATIN1'")
    postgres.sql(
        base,
        "CREATE SCHEMA extra",
        "CREATE EXTENSION citext",
        "CREATE TABLE extra.t (id serial, word citext)",
        "INSERT INTO extra.t (word) VALUES ('é')",
        "GRANT SELECT ON extra.t TO pg_monitor",
        f"ALTER DATABASE {base} SET search_path = extra, public",
        f"ALTER ROLE {USER} IN DATABASE {base} SET application_name = 'it''s'",
    )
    with postgres.connect(base if busy else "postgres"):
        name = copy(postgres, base)
    facts = (
        "current_setting('server_encoding'), current_setting('application_name'), nextval('t_id_seq'), word"
    )
    granted = "has_table_privilege('pg_monitor', 't', 'SELECT')"
    assert postgres.sql(name, f"SELECT {facts}, {granted} FROM t") == [("LATIN1", "it's", 2, "é", True)]


def test_a_copy_says_what_it_lacks(postgres, mariadb):
    for server, statement, lacking in (
        (postgres, "ALTER DATABASE {} SET log_statement = 'all'", "the setting log_statement"),
        (mariadb, "CREATE EVENT {}.nightly ON SCHEDULE EVERY 1 DAY DO DO 0", "the scheduled event nightly"),
    ):
        base = new_shop(server)
        server.admin(statement.format(base))
        (said,) = engine_for(server.url(base)).create(f"{base}_copy", base, "wtrun:2")
        assert said.startswith(lacking)


def test_postgres_clones_the_database_called_postgres(postgres):
    name = copy(
        postgres, "postgres", f"postgres://postgres@/postgres?host={postgres.folder}&port={postgres.port}"
    )
    postgres.drop(name)


def test_postgres_does_not_pass_off_a_failed_restore_as_a_copy(postgres):
    base = new_shop(postgres)
    with postgres.connect_as_admin(base) as admin:
        admin.execute("CREATE EXTENSION pg_buffercache")
        engine = engine_for(postgres.url(base))
        with pytest.raises(DatabaseError, match=r"(?s)pg_buffercache.*stop what is connected"):
            engine.create(f"{base}_copy", base, "wtrun:1")
    engine.discard(f"{base}_copy", "wtrun:1")
    assert postgres.databases(base) == {base}


EVERY_TYPE = """
    CREATE TABLE `odd ``%s name` (
        id int AUTO_INCREMENT PRIMARY KEY, f float, d double, n decimal(30, 10), b bit(9), raw blob,
        latin varchar(9) CHARSET latin1, wide text CHARSET utf8mb4, j json, e enum('a', 'b'), s set('a', 'b'),
        at timestamp(6) NULL, day date, y year, g point, twice int AS (b * 2) STORED)"""
ODD_ROWS = r"""
    INSERT INTO `odd ``%s name` VALUES
        (0, 1.2345678, 0.1e0 + 0.2e0, 12345678901234567890.0123456789, 257, x'00ff275c', 'é', '😀\'\\\0%s',
         '{"a": "\\""}', 'b', 'a,b', '2024-03-31 01:30:00.123456', '0000-00-00', 2024, POINT(1, 2), DEFAULT),
        (5, NULL, NULL, NULL, NULL, '', 'NULL', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, DEFAULT)"""


def test_mysql_copies_every_type_exactly(mariadb):
    base = new_shop(mariadb)
    mariadb.sql(base, "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'", EVERY_TYPE, ODD_ROWS)
    mariadb.sql(base, "CREATE TABLE big AS SELECT id, CAST(REPEAT('x', id * 1e6) AS BINARY) AS v FROM items")
    name = copy(mariadb, base)
    for query in ("SELECT *, f + 0e0 FROM `odd ``%s name`", "SELECT id, length(v), crc32(v) FROM big"):
        assert mariadb.sql(name, query) == mariadb.sql(base, query) != []


def test_nothing_in_a_mysql_copy_leads_back_to_the_original(mariadb):
    base = new_shop(mariadb)
    mariadb.admin(
        f"USE {base}",
        "CREATE SEQUENCE numbers NOCACHE",
        "CREATE TABLE audit (n int DEFAULT nextval(numbers), item int REFERENCES items (id), note text)",
        "INSERT INTO audit (item) VALUES (1)",
        f"CREATE VIEW z AS SELECT id FROM {base}.items",
        "CREATE VIEW a AS SELECT count(*) AS n FROM z",
        f"""CREATE TRIGGER log AFTER INSERT ON items FOR EACH ROW -- it's qualified
            INSERT INTO {base}.audit (item, note) VALUES (NEW.id, '{base}.audit')""",
    )
    mariadb.sql(base, f"CREATE PROCEDURE add_item() INSERT INTO `{base}`.`items` VALUES (4)")
    name = copy(mariadb, base)
    mariadb.sql(name, "CALL add_item()")
    assert mariadb.sql(name, "SELECT * FROM audit") == [(1, 1, None), (2, 4, f"{base}.audit")]
    assert mariadb.sql(name, "SELECT n FROM a") == [(4,)]
    assert mariadb.sql(base, "SELECT n, nextval(numbers), (SELECT count(*) FROM audit) FROM a") == [(3, 2, 1)]


def test_the_driver_gives_the_same_answers_as_the_short_way(sql_server, monkeypatch):
    base = new_shop(sql_server)
    engine, names = engine_for(sql_server.url(base)), [base, copy(sql_server, base), f"{base}_none"]
    with monkeypatch.context() as patch:
        for driver in ("psycopg", "pymysql"):
            patch.setitem(sys.modules, driver, None)
        direct = [engine.mark(name) for name in names]
    monkeypatch.delattr(type(engine), "ask_directly")
    assert [engine.mark(name) for name in names] == direct
    assert direct[2] is None
