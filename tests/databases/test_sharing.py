"""Sharing on purpose, throwaway clones, and sharing by accident."""

import os
import signal
from contextlib import closing

import pytest

from tests.databases.projects import (
    APP,
    APP_LINE,
    database_table,
    exists,
    listed,
    project,
    query,
    shop_on,
)
from tests.databases.servers import THREE_ITEMS, USER, items, new_shop, proxy_to
from tests.support.waiting import until

COUNT = "SELECT count(*) FROM items"


def test_borrowing_mains_database_or_another_worktrees(machine, sql):
    main, cart, base = shop_on(machine, sql)
    third = main.worktree("third")
    assert "wtrun db create" in third.wtrun("exec", "--use", "database=cart", "--", "true", status=125).stderr
    query(cart, "DELETE FROM items WHERE id = 1")
    assert query(third, COUNT, flags=["--use", "database=cart"]) == ["2"]
    facts = third.launch("api", flags=["--use", "database=main"])["database"]
    assert (facts["identifier"], facts["owner"], facts["shared"]) == (base, "main", True)
    assert [row["state"] for row in listed(third)] == ["not made", "ready"]


def test_shared_isolation(machine, postgres):
    _, cart, base = shop_on(machine, postgres, database_table(isolation="shared"))
    assert cart.exported()["DATABASE_URL"] == postgres.url(base)
    assert postgres.databases(base) == {base}


def test_a_throwaway_is_a_clone_that_is_gone_afterwards(machine, sql):
    main, cart, base = shop_on(machine, sql)
    for checkout in (cart, main):
        script = f'{APP_LINE} sql "DELETE FROM items WHERE id = 1" "{COUNT}"; echo $DATABASE_URL; exit 7'
        count, url = checkout.wtrun("exec", "--fresh-db", "--", "sh", "-c", script, status=7).stdout.split()
        assert count == "2" and not exists(sql, base, url.removeprefix(sql.url("")))
    assert items(sql, base) == THREE_ITEMS
    assert [row["state"] for row in listed(cart)] == ["not made"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("during", ["command", "migration"])
def test_a_throwaway_is_dropped_after_a_signal(machine, postgres, number, during):
    waits = "touch started; exec sleep 600"
    _, cart, base = shop_on(machine, postgres, database_table(migrate=waits) if during == "migration" else {})
    launch = cart.start("wtrun", "exec", "--fresh-db", "--", "sh", "-c", waits)
    until((cart.path / "started").exists)
    assert len(postgres.databases(base)) == 2
    os.kill(launch.pid, number)
    assert launch.finish() == -number
    assert postgres.databases(base) == {base}
    machine.until_empty()


@pytest.mark.parametrize("sweeper", [("gc", "--databases", "--yes"), ("exec", "--fresh-db", "--", "true")])
def test_a_throwaway_is_kept_while_in_use_and_swept_after_a_kill(machine, postgres, sweeper):
    _, cart, base = shop_on(machine, postgres)
    launch = cart.start("wtrun", "exec", "--fresh-db", "--", "sh", "-c", "echo started; exec sleep 600")
    launch.out.expect("started")
    cart.wtrun(*sweeper)
    assert len(postgres.databases(base)) == 2
    launch.kill()
    machine.until_empty()
    cart.wtrun(*sweeper)
    assert postgres.databases(base) == {base}


def test_a_throwaway_of_a_borrowed_database(machine, sql):
    main, cart, _ = shop_on(machine, sql)
    query(cart, "DELETE FROM items WHERE id = 1")
    assert query(
        main, "DELETE FROM items WHERE id = 2", COUNT, flags=["--fresh-db", "--use", "database=cart"]
    ) == ["1"]
    assert query(cart, COUNT) == ["2"]


def test_a_throwaway_needs_a_database(shop):
    assert "no database to clone" in shop.wtrun("exec", "--fresh-db", "--", "true", status=2).stderr


def check_override_is_caught(main, base):
    cart = main.worktree("cart")
    cart.write(".env", (main.path / ".env").read_text())
    clone = cart.launch("good", *APP, "serve")["database"]["identifier"]
    until(lambda: cart.service("good")["database"].get("verified"))
    bad = cart.start("wtrun", "bad", "--", *APP, "serve", "override")
    bad.err.expect(f"bad uses main's database {base}, not {clone}")
    facts = cart.json("who", bad.url())["service"]["database"]
    assert (facts["identifier"], facts["expected"], facts["shared"]) == (base, clone, True)
    assert cart.json("who", cart.service("good")["url"])["service"]["database"]["identifier"] == clone


def test_an_app_that_overrides_its_url_is_caught(machine, sql):
    base = new_shop(sql)
    check_override_is_caught(project(machine, {"DATABASE_URL": sql.url(base)}), base)


def test_an_override_is_caught_over_a_socket(machine, postgres):
    base = new_shop(postgres)
    url = f"postgres://{USER}@/{base}?host={postgres.folder}&port={postgres.port}"
    check_override_is_caught(project(machine, {"DATABASE_URL": url}), base)


def test_an_override_is_caught_behind_a_containers_proxy(machine, sql_server):
    base = new_shop(sql_server)
    with proxy_to(sql_server.port) as port:
        url = sql_server.url(base).replace(f":{sql_server.port}/", f":{port}/")
        cart = project(machine, {"DATABASE_URL": url}).worktree("cart")
        cart.write(".env", f"DATABASE_URL={url}\n")
        good = cart.launch("good", *APP, "serve")
        with closing(sql_server.connect(base)):
            assert "expected" not in cart.json("who", good["url"])["service"]["database"]
        cart.wtrun("down")
        cart.start("wtrun", "bad", "--", *APP, "serve", "override").err.expect("bad uses main's database")


def test_an_override_is_caught_in_redis(machine, redis):
    check_override_is_caught(project(machine, {"REDIS_URL": redis.url(1)}), "1")


def test_a_url_forced_by_the_config_is_recorded_as_it_is_and_not_migrated(machine, postgres):
    _, cart, base = shop_on(machine, postgres)
    forced = f'[env]\nDATABASE_URL = "{postgres.url(base)}"\n[database]\nmigrate = "touch migrated"\n'
    cart.write("wtrun.toml", forced)
    facts = cart.launch("api")["database"]
    assert (facts["identifier"], facts["shared"]) == (base, True)
    assert not (cart.path / "migrated").exists()

    cart.write("wtrun.toml", forced.replace(postgres.url(base), "{database.url}?application_name=x"))
    assert cart.launch("web")["database"]["shared"] is False
    assert (cart.path / "migrated").exists()
