"""Reading the settings that name a database, and writing them back with another."""

import random
import string
from urllib.parse import quote

import pytest

from wtrun.data.names import clone_name
from wtrun.data.settings import find_stores


def stores(**env):
    return find_stores(env, declared=env)


def only(**env):
    (store,) = stores(**env)
    return store


@pytest.mark.parametrize(
    ("template", "engine", "server"),
    [
        ("postgres://u:p@localhost/{}", "postgresql", "localhost:5432"),
        ("postgresql+asyncpg://u:p%40x@127.0.0.1:6000/{}?ssl=disable", "postgresql", "localhost:6000"),
        ("postgresql://u@[::1]:6000/{}?schema=public&x=shop#shop", "postgresql", "localhost:6000"),
        ("postgresql:///{}?host=/run/pg&port=6000", "postgresql", "/run/pg:6000"),
        ("postgres://%2Frun%2FPg/{}", "postgresql", "/run/Pg:5432"),
        ("postgresql://?host=/run/pg&dbname={}&user=shop", "postgresql", "/run/pg:5432"),
        ("postgis://shop:shop@LOCALHOST/{}", "postgresql", "localhost:5432"),
        ("postgres://u:raw/p#a@ss@localhost/{}", "postgresql", "localhost:5432"),
        ("jdbc:postgresql://localhost/{}?user=a@b&password=c", "postgresql", "localhost:5432"),
        ("db+postgresql://localhost/{}", "postgresql", "localhost:5432"),
        ("mysql2://root@localhost/{}?encoding=utf8mb4", "mysql", "localhost:3306"),
        ("mysql+pymysql://root@/{}?unix_socket=/run/my.sock", "mysql", "/run/my.sock"),
        ("mariadb://u:p@db.example.com:3307/{}", "mysql", "db.example.com:3307"),
    ],
)
def test_only_the_database_changes(template, engine, server):
    store = only(DATABASE_URL=template.format("shop"))
    assert (store.address.engine, store.address.server, store.address.database) == (engine, server, "shop")
    assert store.naming("shop_x") == {"DATABASE_URL": template.format("shop_x")}


@pytest.mark.parametrize(
    ("url", "number", "changed"),
    [
        ("redis://localhost", "0", "redis://localhost/9"),
        ("redis://:p@localhost:7000/?a=b", "0", "redis://:p@localhost:7000/9?a=b"),
        ("rediss://localhost/2", "2", "rediss://localhost/9"),
        ("redis://localhost/1/cache", "1", "redis://localhost/9/cache"),
        ("redis://localhost?db=3", "3", "redis://localhost?db=9"),
        ("unix:///run/redis.sock", "0", "unix:///run/redis.sock?db=9"),
        ("redis+socket:///r.sock?virtual_host=4", "4", "redis+socket:///r.sock?virtual_host=9"),
    ],
)
def test_redis_urls(url, number, changed):
    store = only(REDIS_URL=url)
    assert (store.address.database, store.naming("9")) == (number, {"REDIS_URL": changed})


@pytest.mark.parametrize(
    ("url", "path", "changed"),
    [
        ("file:./dev.db?connection_limit=1", "dev.db", "file:/w/a b.db?connection_limit=1"),
        ("file:///data/dev.db", "/data/dev.db", "file:///w/a b.db"),
        ("sqlite:///db.sqlite3", "db.sqlite3", "sqlite:////w/a b.db"),
        ("sqlite+aiosqlite:////data/my%20dev.db", "/data/my dev.db", "sqlite+aiosqlite:////w/a b.db"),
        ("sqlite://dev.db", "dev.db", "sqlite:///w/a b.db"),
        ("sqlite3:db/dev.sqlite3", "db/dev.sqlite3", "sqlite3:/w/a b.db"),
        ("jdbc:sqlite:dev.db", "dev.db", "jdbc:sqlite:/w/a b.db"),
        ("sqlite:///%kernel.project_dir%/var/data.db", "var/data.db", "sqlite:////w/a b.db"),
    ],
)
def test_sqlite_urls(url, path, changed):
    store = only(DATABASE_URL=url)
    assert (store.address.database, store.naming("/w/a b.db")) == (path, {"DATABASE_URL": changed})


@pytest.mark.parametrize(
    "url", ["sqlite://", "sqlite:///:memory:", "sqlite::memory:", "file:x?mode=memory", ""]
)
def test_a_database_in_memory_is_no_store(url):
    assert stores(DATABASE_URL=url) == []


@pytest.mark.parametrize(
    ("url", "local"),
    [
        ("postgres://127.0.0.2/a", True),
        ("postgres://db.localhost/a", True),
        ("postgres://127.example.com/a", False),
        ("postgres://localhost.example.com/a", False),
        ("postgres://localhost/a?host=db.example.com", False),
        ("postgres://localhost/a?hostaddr=192.0.2.1", False),
        ("postgres://localhost:1,db.example.com:2/a", False),
        ("postgres:///a?service=production", False),
        ("postgres:///a?host=/cloudsql/project:region:name", False),
    ],
)
def test_which_servers_are_on_this_machine(url, local):
    assert only(DATABASE_URL=url).address.is_local is local


def test_libpq_variables_fill_in_a_url():
    address = only(DATABASE_URL="postgres:///a", PGHOST="db.example.com", PGPORT="7", PGUSER="me").address
    assert (address.server, address.user, address.is_local) == ("db.example.com:7", "me", False)


@pytest.mark.parametrize(
    ("env", "engine", "server"),
    [
        ({"DB_DATABASE": "shop", "DB_CONNECTION": "mariadb", "DB_HOST": "::1"}, "mysql", "localhost:3306"),
        (
            {"DB_NAME": "shop", "DB_ENGINE": "django.db.backends.postgresql", "DB_HOST": "h"},
            "postgresql",
            "h:5432",
        ),
        ({"DB_NAME": "shop", "DB_HOST": "localhost:3306"}, "mysql", "localhost:3306"),
        ({"DB_NAME": "shop", "DB_HOST": "localhost", "DB_PORT": "7"}, "", "localhost:7"),
        ({"DB_NAME": "shop", "PGHOST": "/run/pg"}, "postgresql", "/run/pg:5432"),
        ({"PGDATABASE": "shop", "PGHOST": "localhost", "PGPORT": "7"}, "postgresql", "localhost:7"),
        ({"DB_DATABASE": "dev.db"}, "sqlite", ""),
        ({"DB_NAME": "shop", "DB_CONNECTION": "sqlsrv"}, "unknown", ""),
        ({"DB_NAME": "shop"}, "none", ""),
        ({"POSTGRES_DB": "shop", "POSTGRES_USER": "u"}, "none", ""),
    ],
)
def test_split_settings(env, engine, server):
    store = only(**env)
    assert (store.address.engine, store.address.server) == (engine, server)
    assert store.naming("x") == {next(iter(env)): "x"}


def test_every_name_for_one_database_changes_together():
    env = {
        "DATABASE_URL": "postgres://localhost/a",
        "DIRECT": "postgresql://127.0.0.1:5432/a",
        "DB_NAME": "a",
    }
    (store,) = find_stores(env, declared=())
    assert store.naming("b") == {
        "DATABASE_URL": "postgres://localhost/b",
        "DIRECT": "postgresql://127.0.0.1:5432/b",
        "DB_NAME": "b",
    }


def test_unrelated_variables_are_left_alone():
    env = {"OTHER": "postgres://localhost/x", "DOCKER_HOST": "unix:///d.sock", "LOGO": "file:///a.png"}
    assert find_stores(env, declared=["DOCKER_HOST", "LOGO"]) == []


def test_the_main_database_comes_first():
    found = stores(
        A_URL="redis://localhost", B_URL="mysql://localhost/b", DATABASE_URL="mongodb://localhost/c"
    )
    assert [store.variable for store in found] == ["DATABASE_URL", "B_URL", "A_URL"]


@pytest.mark.parametrize(
    "url",
    [
        "postgres://u:hunter2?x@localhost/a",
        "postgres://u:hunter2/a",
        "host=localhost password=hunter2",
        "u:hunter2@tcp(localhost)/a",
        "jdbc:sqlserver://localhost:1;password=a@hunter2",
        "mongodb://u:hunter2@localhost/a?authToken=hunter2",
        "mysql://localhost/a?password=hunter2&sslpassword=hunter2",
    ],
)
def test_what_is_stored_or_said_holds_no_password(url):
    store = only(DATABASE_URL=url)
    assert "hunter2" not in f"{store.address.without_secrets()} {store.address} {store.problem}"


def text(rng, alphabet, longest):
    return "".join(rng.choices(alphabet, k=rng.randint(1, longest)))


def test_any_login_and_name_survive_a_round_trip():
    rng = random.Random(4)
    for _ in range(1000):
        user, password, name, other = (text(rng, string.punctuation + "aZ9 é修", 12) for _ in range(4))
        user_, password_, name_ = (quote(part, safe="") for part in (user, password, name))
        store = only(DATABASE_URL=f"mysql://{user_}:{password_}@localhost:7/{name_}?a=b")
        assert (store.address.user, store.address.password, store.address.database) == (user, password, name)
        assert only(**store.naming(other)).address == store.address._replace(database=other)


def test_no_text_crashes_the_reader():
    rng = random.Random(5)
    starts = ["postgres://", "mysql:", "redis://", "unix://", "sqlite:", "file:", "jdbc:sqlite:", "x://", ""]
    for _ in range(3000):
        value = rng.choice(starts) + text(rng, ":/@?#&=%[],;+a1²\n", 14)
        found = stores(DATABASE_URL=value, REDIS_URL=value, DB_NAME="a", DB_HOST=value)
        assert any("DB_NAME" in store.spellings for store in found)


def test_clone_names_are_distinct_and_fit():
    rng = random.Random(6)
    bases = ["shop", "s" * 63, "修" * 21]
    pairs = {(rng.choice(bases), "x" * rng.choice([0, 80]) + text(rng, "ab1", 9)) for _ in range(2000)}
    names = {clone_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert max(len(f"test_{name}".encode()) for name in names) <= 63
