"""A linked worktree gets a database of its own, or does not start."""

import os
import signal
from contextlib import closing

import pytest

from tests.databases.projects import (
    APP,
    SECRETS,
    as_remote,
    created,
    database_table,
    exists,
    listed,
    project,
    query,
    shop_on,
)
from tests.databases.servers import PASSWORD, THREE_ITEMS, USER, items, new_shop, program
from tests.support.ports import fixed_port
from tests.support.waiting import until


def test_a_change_in_one_worktree_shows_in_no_other(machine, sql):
    main, cart, base = shop_on(machine, sql)
    third = main.worktree("third")
    query(cart, "ALTER TABLE items ADD COLUMN colour text", "DELETE FROM items WHERE id > 1")
    everything = "SELECT * FROM items ORDER BY id"
    assert query(cart, everything) == ["1 None"]
    assert query(third, everything) == query(main, everything) == ["1", "2", "3"]
    assert items(sql, base) == THREE_ITEMS


def test_the_record_says_whose_database_it_is(machine, postgres):
    main, cart, base = shop_on(machine, postgres)
    record = cart.launch("api")
    name = f"{base}_{record['worktreeName'].replace('-', '_')}"
    facts = ("identifier", "owner", "clonedFrom", "shared", "migrationState")
    assert [record["database"][key] for key in facts] == [
        name,
        record["worktreeName"],
        base,
        False,
        "unknown",
    ]
    assert [main.launch("api")["database"][key] for key in facts] == [base, "main", None, False, "unknown"]
    assert (cart.exported()["DB_NAME"], main.exported()["DB_NAME"]) == (name, base)


def test_the_base_may_be_in_use(machine, sql_server):
    _, cart, base = shop_on(machine, sql_server)
    with closing(sql_server.connect(base)) as mains:
        assert items(sql_server, created(cart)) == THREE_ITEMS
        mains.cursor().execute("SELECT 1")


def test_simultaneous_launches_make_one_clone(machine, sql):
    _, cart, _ = shop_on(machine, sql)
    launches = [cart.start("wtrun", "exec", "--", "printenv", "DATABASE_URL") for _ in range(4)]
    assert [launch.finish() for launch in launches] == [0] * 4
    assert len({launch.out.text for launch in launches}) == 1
    assert sum(launch.err.text.count("cloned") for launch in launches) == 1


BLOCKING = {"postgres": ["BEGIN", "LOCK items"], "mysql2": ["LOCK TABLES items WRITE"]}


def test_a_clone_that_was_killed_half_way_is_never_used(machine, sql):
    _, cart, base = shop_on(machine, sql)
    with closing(sql.connect(base)) as holder:
        for statement in BLOCKING.get(getattr(sql, "scheme", ""), ["BEGIN EXCLUSIVE"]):
            holder.cursor().execute(statement)
        launch = cart.start("wtrun", "exec", "--", "true")
        launch.err.expect("still making")
        os.kill(launch.pid, signal.SIGKILL)
        launch.finish()
    assert query(cart, "SELECT count(*) FROM items") == ["3"]
    (row,) = listed(cart)
    assert not row["identifier"].endswith("_2")
    if row["server"]:
        assert sql.databases(base) == {base, row["identifier"]}
    machine.until_empty()


@pytest.mark.parametrize("has_base", [True, False])
def test_an_empty_database_without_cloning_or_without_a_base(machine, sql, has_base):
    base = new_shop(sql) if has_base else sql.new_name()
    main = project(machine, {"DATABASE_URL": sql.url(base)}, database_table(clone=not has_base))
    assert query(main.worktree("cart"), "CREATE TABLE items (id int)", "SELECT count(*) FROM items") == ["0"]
    assert exists(sql, base, base) == has_base


def test_a_clone_that_someone_dropped_is_made_again(machine, sql):
    _, cart, _ = shop_on(machine, sql)
    sql.drop(name := created(cart))
    assert query(cart, "SELECT count(*) FROM items") == ["3"]
    assert created(cart) == name


def test_a_move_or_rename_keeps_the_data_and_a_new_worktree_does_not_inherit_it(machine, postgres):
    main, cart, _ = shop_on(machine, postgres)
    query(cart, "DELETE FROM items")
    cart.git("branch", "-m", "basket")
    main.git("worktree", "move", cart.path, "../basket")
    basket = machine.checkout("basket")
    assert query(basket, "SELECT count(*) FROM items") == ["0"]
    main.git("worktree", "remove", basket.path)
    assert query(main.worktree("again", cart.path), "SELECT count(*) FROM items") == ["3"]


@pytest.mark.parametrize("fault", ["down", "password", "privilege"])
def test_a_failed_clone_stops_the_launch(machine, sql_server, fault):
    base = new_shop(sql_server)
    url, remedy = sql_server.url(base), "start the server, or correct"
    if fault == "down":
        url = url.replace(f":{sql_server.port}/", f":{fixed_port()}/")
    elif fault == "password":
        url = url.replace("s3cr3t", "wr0ng")
    else:
        url, remedy = url.replace(f"{USER}:", f"{sql_server.limited_user(base)}:"), "CREATEDB|GRANT ALL"
    cart = project(machine, {"DATABASE_URL": url}).worktree("cart")
    said = cart.wtrun("exec", "--", "touch", "ran", status=125).stderr
    assert any(words in said for words in remedy.split("|")), said
    assert "s3cr3t" not in said and "wr0ng" not in said
    assert not (cart.path / "ran").exists()
    assert sql_server.databases(base) == {base}


def test_an_unreadable_url_stops_a_worktree_but_not_main(machine):
    main = project(machine, {"DATABASE_URL": "postgres://u:hunter2/shop"})
    said = main.worktree("cart").wtrun("exec", "--", "true", status=2).stderr
    assert "cannot read DATABASE_URL" in said and "hunter2" not in said
    assert main.exported()["DATABASE_URL"] == "postgres://u:hunter2/shop"


def test_a_remote_server_is_left_alone_unless_named(machine, sql_server):
    base = new_shop(sql_server)
    url = as_remote(sql_server.url(base))
    cart = project(machine, {"DATABASE_URL": url}).worktree("cart")
    result = cart.wtrun("exec", "--", "printenv", "DATABASE_URL")
    assert result.stdout == f"{url}\n" and "is shared" in result.stderr
    assert cart.launch("api")["database"]["shared"] is True
    assert "throwaway" in cart.wtrun("exec", "--fresh-db", "--", "true", status=125).stderr
    assert sql_server.databases(base) == {base}

    cart.commit(database_table(url="${DATABASE_URL}"))
    assert sql_server.databases(base) == {base} and items(sql_server, created(cart)) == THREE_ITEMS
    assert len(sql_server.databases(base)) == 2


def test_naming_one_server_does_not_open_another(machine, postgres):
    base = new_shop(postgres)
    files = database_table(url="sqlite:///:memory:")
    cart = project(machine, {"REPORTS_URL": as_remote(postgres.url(base))}, files).worktree("cart")
    assert "is shared" in cart.wtrun("exec", "--", "true").stderr
    assert postgres.databases(base) == {base}


def test_a_configured_url_takes_its_login_from_the_env_file(machine, postgres):
    base = new_shop(postgres)
    files = database_table(url=f"postgresql://localhost:{postgres.port}/{base}")
    cart = project(machine, {"DATABASE_URL": postgres.url(base)}, files).worktree("cart")
    assert cart.exported()["DATABASE_URL"] == postgres.url(created(cart)) != postgres.url(base)


def test_an_unknown_engine_is_reported_as_shared(machine):
    url = f"mongodb://u:hunter2@127.0.0.1:{fixed_port()}/shop"
    cart = project(machine, {"DATABASE_URL": url}).worktree("cart")
    said = cart.wtrun("exec", "--", "true").stderr
    assert "shared" in said and "mongodb" in said and "hunter2" not in said


@pytest.mark.parametrize("variable", ["DB_NAME", "DB_DATABASE"])
def test_split_settings_that_do_not_name_their_engine(machine, sql_server, variable):
    base = new_shop(sql_server)
    login = {"DB_HOST": "127.0.0.1", "DB_PORT": sql_server.port, "DB_USER": USER, "DB_PASS": f"'{PASSWORD}'"}
    main = project(machine, {variable: base, **login})
    cart = main.worktree("cart")
    name = cart.exported()[variable]
    assert name != base == main.exported()[variable] and items(sql_server, name) == THREE_ITEMS
    for checkout, database in ((cart, name), (main, base)):
        assert checkout.wtrun("db", "url").stdout.endswith(sql_server.url(database).partition(":")[2] + "\n")
    main.git("worktree", "remove", cart.path)
    main.wtrun("gc", "--databases", "--yes")
    assert sql_server.databases(base) == {base}


def test_libpq_variables_and_a_socket(machine, postgres):
    base = new_shop(postgres)
    env = {"PGDATABASE": base, "PGHOST": postgres.folder, "PGPORT": postgres.port, "PGUSER": USER}
    cart = project(machine, env).worktree("cart")
    assert cart.wtrun("exec", "--", program("psql"), "-Xc", "DELETE FROM items").stdout == "DELETE 3\n"
    assert items(postgres, base) == THREE_ITEMS


@pytest.mark.parametrize(("url", "path"), [("file:./dev.db", "prisma/dev.db"), ("sqlite:///a.db", "a.db")])
def test_a_relative_sqlite_file_is_cloned_to_the_same_place(machine, sqlite, url, path):
    main = project(machine, {"DATABASE_URL": url}, {"prisma/schema.prisma": ""})
    os.rename(new_shop(sqlite), main.path / path)
    cart = main.worktree("cart")
    assert cart.exported()["DATABASE_URL"].endswith(str(cart.path / path))
    assert items(sqlite, cart.path / path) == THREE_ITEMS
    assert cart.exported("--use", "database=main")["DATABASE_URL"].endswith(str(main.path / path))
    assert main.exported()["DATABASE_URL"] == url


def test_two_apps_with_the_same_relative_path_keep_two_files(machine, sqlite):
    main = project(machine, {}, {"apps/a/x": "", "apps/b/x": ""})
    for app in "ab":
        main.write(f"apps/{app}/.env", "DATABASE_URL=file:./dev.db\n")
    os.rename(new_shop(sqlite), main.path / "apps/a/dev.db")
    cart = main.worktree("cart")
    for app in "ab":
        assert (cart / f"apps/{app}").exported()["DATABASE_URL"] == f"file:{cart.path}/apps/{app}/dev.db"


def test_an_sqlite_file_that_the_worktree_has_is_never_overwritten_or_dropped(machine, sqlite):
    main = project(machine, {"DATABASE_URL": "sqlite:///a.db"})
    cart = main.worktree("cart")
    for checkout in (main, cart):
        os.rename(new_shop(sqlite), checkout.path / "a.db")
    sqlite.sql(cart.path / "a.db", "DELETE FROM items WHERE id > 1")
    assert query(cart, "SELECT * FROM items") == ["1"]
    assert "was not dropped" in cart.wtrun("db", "reset", "--yes", status=1).stderr
    assert items(sqlite, cart.path / "a.db") == [(1,)]


def test_a_command_at_a_monorepos_top_gets_the_clone_of_a_subfolders_database(machine, postgres):
    base = new_shop(postgres)
    main = project(machine, {}, {"apps/api/index.js": "", "apps/web/index.js": ""})
    main.write("apps/api/.env", f"DATABASE_URL={postgres.url(base)}\nSECRET=api\n")
    cart = main.worktree("cart")
    top = cart.exported()
    assert top["DATABASE_URL"] == (cart / "apps/api").exported()["DATABASE_URL"] != postgres.url(base)
    assert "SECRET" not in top

    main.write("apps/web/.env", f"DATABASE_URL={postgres.url(new_shop(postgres))}\n")
    result = cart.wtrun("exec", "--", "printenv", "DATABASE_URL", status=1)
    assert "differs between subfolders" in result.stderr


def test_env_makes_nothing_and_never_names_the_base(machine, sql):
    _, cart, base = shop_on(machine, sql)
    foreseen = cart.json("env")["env"]["DATABASE_URL"]
    assert [row["state"] for row in listed(cart)] == ["not made"]
    assert foreseen == cart.exported()["DATABASE_URL"] != sql.url(base)


def test_a_url_copied_from_a_worktree_is_not_cloned_again(machine, postgres):
    _, cart, base = shop_on(machine, postgres)
    url = cart.exported()["DATABASE_URL"]
    cart.write(".env", f"DATABASE_URL={url}\n")
    assert cart.exported()["DATABASE_URL"] == url
    assert len(postgres.databases(base)) == 2


def test_with_no_database_each_worktree_still_has_a_name_and_no_engine_is_loaded(shop):
    cart = shop.worktree("cart")
    assert shop.exported()["DB_NAME"] == "shop" and cart.exported()["DB_NAME"].startswith("shop_cart_")
    imports = cart.wtrun("exec", "--", "true", env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert "wtrun.runtime.databases" in imports and "wtrun.data.engine" not in imports


def test_an_existing_clone_is_checked_without_a_driver(machine, sql_server):
    _, cart, _ = shop_on(machine, sql_server)
    created(cart)
    imports = cart.wtrun("exec", "--", "true", env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert "wtrun.data.engine" in imports and "psycopg" not in imports and "pymysql" not in imports


def test_no_password_is_stored_said_or_put_on_a_command_line(machine, postgres):
    state = 'echo "at $DATABASE_URL"'
    main, cart, base = shop_on(machine, postgres, database_table(migrate="true", migration_state=state))
    with postgres.connect(base) as holder, holder.transaction():
        holder.execute("LOCK items")
        launch = cart.start("wtrun", "api", "-d", "--", *APP, "serve")
        until(lambda: {"pg_dump", "pg_restore"} <= {p.info["name"] for p in machine.processes()})
        seen = machine.command_lines()
    assert launch.finish() == 0
    seen += [launch.err.text, str(cart.ps()), str(listed(cart)), cart.wtrun("logs").stdout]
    folders = (main.path / ".git/wtrun", machine.folder / "runtime")
    seen += [str(file.read_bytes()) for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert cart.service("api")["database"]["migrationState"].startswith("at postgres://app:***@")
    assert not [text for text in seen if any(secret in text for secret in SECRETS)]
