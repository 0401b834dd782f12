"""`migrate` runs when it is due, and only against the worktree's own database."""

import pytest

from tests.databases.projects import (
    APP_LINE,
    as_remote,
    created,
    database_table,
    project,
    shop_on,
)
from tests.databases.servers import THREE_ITEMS, items, new_shop
from tests.support.machine import PYTHON, SERVER_LINE
from tests.support.ports import fixed_port
from tests.support.waiting import until
from wtrun.runtime import migrations
from wtrun.runtime.workspace import Workspace

COUNTING = {**database_table(migrations="db", migrate="echo >> runs"), "db/1.sql": "one"}


def runs(checkout, *flags):
    checkout.wtrun("exec", *flags, "--", "true")
    log = checkout.path / "runs"
    return len(log.read_text()) if log.exists() else 0


def test_a_branchs_migration_reaches_only_its_own_database(machine, sql):
    migrate = f'for file in db/*.sql; do {APP_LINE} sql "$(cat $file)" || exit; done'
    state = f"{APP_LINE} sql 'SELECT count(*) FROM items'"
    files = database_table(migrations="db", migrate=migrate, migration_state=state)
    main, cart, base = shop_on(machine, sql, {**files, "db/1.sql": "SELECT 1"})
    created(cart)
    cart.commit({"db/2.sql": "DELETE FROM items WHERE id = 3"})
    assert cart.launch("api")["database"]["migrationState"] == "2"
    assert main.launch("api")["database"]["migrationState"] == "3"
    assert items(sql, base) == THREE_ITEMS


def test_it_runs_again_only_for_changed_files_or_a_new_database(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, COUNTING)
    assert (runs(cart), runs(cart)) == (1, 1)
    cart.write("db/__pycache__/1.pyc", "x")
    cart.write("db/1.sql", "one")
    assert runs(cart) == 1
    cart.write("db/1.sql", "two")
    assert runs(cart) == 2
    sqlite.drop(created(cart))
    assert (runs(cart), runs(cart, "--fresh-db"), runs(cart)) == (3, 4, 4)


def test_without_files_to_compare_it_always_runs(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, database_table(migrations="mistyped", migrate="echo >> runs"))
    assert (runs(cart), runs(cart)) == (1, 2)


def test_simultaneous_launches_migrate_once(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, COUNTING)
    launches = [cart.start("wtrun", "exec", "--", "test", "-e", "runs") for _ in range(4)]
    assert [launch.finish() for launch in launches] == [0] * 4
    assert runs(cart) == 1


@pytest.mark.parametrize("how", ["borrowed", "isolation", "remote", "unnamed"])
def test_it_never_runs_against_a_database_that_may_be_anothers(machine, postgres, how):
    main, cart, _ = shop_on(machine, postgres, COUNTING)
    env = (main.path / ".env").read_text()
    cart.write(".env", {"remote": as_remote(env), "unnamed": ""}.get(how, env))
    if how == "isolation":
        cart.write("wtrun.toml", COUNTING["wtrun.toml"] + 'isolation = "shared"\n')
    flags = ["--use", "database=main"] if how == "borrowed" else []
    assert "migrate was not run" in cart.wtrun("exec", *flags, "--", "true").stderr
    assert not (cart.path / "runs").exists()


def test_a_failure_stops_the_launch_and_is_tried_again(machine, postgres):
    migrate = 'echo "cannot use $DATABASE_URL" >&2; test -e fixed'
    _, cart, _ = shop_on(machine, postgres, {**COUNTING, **database_table(migrations="db", migrate=migrate)})
    for _ in range(2):
        said = cart.wtrun("api", "-d", "--", "touch", "ran", status=125).stderr
        assert "migrate exited with status 1" in said and "cannot use postgres://app:***@" in said
    assert cart.ps() == [] and not (cart.path / "ran").exists()
    cart.write("fixed", "")
    cart.wtrun("exec", "--", "true")


def test_a_failing_state_command_gives_unknown(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, database_table(migration_state="echo 42; exit 3"))
    assert cart.launch("api")["database"]["migrationState"] == "unknown"


def test_the_state_is_recorded_even_if_no_setting_names_the_database(machine):
    facts = project(machine, {}, database_table(migration_state="echo 42")).launch("api")["database"]
    assert (facts["identifier"], facts["owner"], facts["migrationState"]) == ("shop", None, "42")


def test_a_migration_does_not_outlive_a_killed_launch(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, database_table(migrate="trap '' TERM; touch started; sleep 600"))
    launch = cart.start("wtrun", "exec", "--", "true")
    until((cart.path / "started").exists)
    launch.kill()
    machine.until_empty()


def test_a_migration_may_itself_call_wtrun(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, database_table(migrate="wtrun exec -- sh -c 'echo >> runs'"))
    assert runs(cart) == 1


def test_a_restart_applies_what_is_new(machine, sqlite):
    _, cart, _ = shop_on(machine, sqlite, COUNTING)
    cart.launch("api")
    cart.write("db/2.sql", "two")
    cart.wtrun("restart", "api")
    assert (cart.path / "runs").read_text() == "\n\n"


def test_only_the_service_with_the_database_migrates(machine, sqlite):
    services = "".join(f'[services.{n}]\ncommand = "{SERVER_LINE}"\ncwd = "{n}"\n' for n in ("a", "b"))
    files = {
        "wtrun.toml": services + '[database]\nmigrate = "echo $DATABASE_URL >> runs"\n',
        "a/x": "",
        "b/x": "",
    }
    main = project(machine, {}, files)
    main.write("b/.env", f"DATABASE_URL={sqlite.url(new_shop(sqlite))}\n")
    cart = main.worktree("cart")
    assert "not run" not in cart.wtrun("up", "-d").stderr
    assert (cart.path / "runs").read_text().split() == [
        sqlite.url(cart.service("b")["database"]["identifier"])
    ]


def test_a_server_that_is_a_service_is_started_and_then_migrated_but_not_by_a_borrower(machine):
    port = fixed_port()
    config = f"""
        [services.api]
        command = "{SERVER_LINE}"
        [services.db]
        command = "{SERVER_LINE}"
        port = {port}
        [database]
        migrations = "wtrun.toml"
        migrate = "{PYTHON} -c 'import socket; socket.create_connection((None, '$DB_PORT'))' && echo >> runs"
    """
    main = project(machine, {"DATABASE_URL": f"postgres://127.0.0.1:{port}/shop"}, {"wtrun.toml": config})
    cart, third = main.worktree("cart"), main.worktree("third")
    cart.wtrun("up", "-d")
    assert (cart.path / "runs").read_text() == "\n"
    assert runs(third, "--use", "db=cart") == runs(third) == 0
    assert runs(cart) == 1
    cart.wtrun("restart", "db")
    assert runs(cart) == 2


def test_which_migrations_another_worktrees_database_lacks(machine, sqlite, monkeypatch):
    main, cart, _ = shop_on(machine, sqlite, COUNTING)
    mains = main.launch("api")["database"]
    cart.write("db/2.sql", "two")
    monkeypatch.setenv("WTRUN_RUNTIME_DIR", machine.env["WTRUN_RUNTIME_DIR"])
    workspace = Workspace(str(cart.path))
    assert migrations.lacking(workspace.registry, workspace.config, mains) == ["db/2.sql"]
    assert migrations.lacking(workspace.registry, workspace.config, {"identifier": "other"}) is None
