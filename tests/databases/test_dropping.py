"""`db` and `gc` drop what wtrun made for a worktree, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from tests.databases.projects import (
    created,
    exists,
    listed,
    project,
    query,
    shop_on,
)
from tests.databases.servers import THREE_ITEMS, items, new_shop
from tests.support.machine import SERVER
from tests.support.ports import fixed_port

DROP_ABANDONED = ("gc", "--databases", "--yes")


def test_url_reset_and_drop(machine, sql):
    _, cart, base = shop_on(machine, sql)
    url = cart.wtrun("db", "url").stdout.strip()
    name = url.removeprefix(sql.url(""))
    sql.sql(name, "DELETE FROM items")
    assert name in cart.wtrun("db", "list").stdout
    cart.wtrun("db", "reset", "--yes")
    assert items(sql, name) == THREE_ITEMS
    dropped = json.loads(cart.wtrun("db", "drop", "--yes", "--json").stdout)["dropped"]
    assert [row["identifier"] for row in dropped] == [name]
    assert not exists(sql, base, name) and items(sql, base) == THREE_ITEMS


def test_one_database_of_several(machine, sqlite, redis):
    cart = project(
        machine, {"DATABASE_URL": sqlite.url(new_shop(sqlite)), "REDIS_URL": redis.url(0)}
    ).worktree("a")
    query(cart, "DELETE FROM items")
    assert cart.wtrun("db", "url", "REDIS_URL").stdout == redis.url(15) + "\n"
    redis.call(15, "SET", "a", "b")
    assert "no database for OTHER" in cart.wtrun("db", "reset", "OTHER", "--yes", status=1).stderr
    cart.wtrun("db", "reset", "REDIS_URL", "--yes")
    assert redis.call(15, "GET", "a") is None and query(cart, "SELECT count(*) FROM items") == ["0"]


@pytest.mark.parametrize("command", [("db", "drop"), ("db", "reset"), ("gc", "--databases")])
def test_it_asks_first(machine, sqlite, command):
    main, here, base = shop_on(machine, sqlite)
    sqlite.sql(name := created(here), "DELETE FROM items")
    if command[0] == "gc":
        main.git("worktree", "remove", here.path)
        here = main
    assert "--yes" in here.wtrun(*command, status=2).stderr
    for answer, status in (("n", 1), ("y", 0)):
        assert items(sqlite, name) == []
        terminal = here.terminal("wtrun", *command)
        terminal.expect(r"\[y/N\]")
        terminal.type(f"{answer}\n")
        assert terminal.finish() == status
    assert items(sqlite, name) == THREE_ITEMS if "reset" in command else not exists(sqlite, base, name)


@pytest.mark.parametrize("verb", ["drop", "reset"])
def test_never_the_base_nor_a_database_in_use(machine, postgres, verb):
    main, cart, base = shop_on(machine, postgres)
    assert "never drops" in main.wtrun("db", verb, "--yes", status=1).stderr
    postgres.sql(name := created(cart), "DELETE FROM items")
    main.launch("api", flags=["--use", "database=cart"])
    assert "in use by api of main" in cart.wtrun("db", verb, "--yes", status=1).stderr
    assert (items(postgres, base), items(postgres, name)) == (THREE_ITEMS, [])


def test_a_database_that_merely_has_the_name_is_neither_used_nor_dropped(machine, sql_server):
    main, cart, base = shop_on(machine, sql_server)
    sql_server.create(expected := cart.json("env")["env"]["DB_NAME"])
    assert cart.json("env")["env"]["DB_NAME"] == created(cart) == f"{expected}_2"
    main.git("worktree", "remove", cart.path)
    main.wtrun(*DROP_ABANDONED)
    assert sql_server.databases(base) == {base, expected}


def test_a_clone_that_another_tool_replaced_is_used_but_not_dropped(machine, sql):
    main, cart, base = shop_on(machine, sql)
    sql.drop(name := created(cart))
    sql.create(name)
    assert "was not dropped" in cart.wtrun("db", "drop", "--yes", status=1).stderr
    assert created(cart) == name
    main.git("worktree", "remove", cart.path)
    assert "not wtrun's" in main.wtrun(*DROP_ABANDONED).stdout
    assert exists(sql, base, name)


def test_gc_finds_what_a_removed_worktree_left(machine, sql):
    main, cart, base = shop_on(machine, sql)
    third = main.worktree("third")
    gone, kept = cart.launch("api"), third.launch("api")
    for checkout in (cart, third):
        checkout.wtrun("down")
    main.git("worktree", "remove", cart.path)
    report, name = main.json("gc"), gone["database"]["identifier"]
    assert report["logs"] == report["ports"] == [gone["worktreeName"]]
    assert [row["identifier"] for row in report["databases"]] == [name] and exists(sql, base, name)
    main.wtrun(*DROP_ABANDONED)
    assert not exists(sql, base, name) and items(sql, kept["database"]["identifier"]) == THREE_ITEMS
    assert main.wtrun("gc").stdout == "nothing to clear\n"
    assert Path(kept["log"]).exists() and not Path(gone["log"]).exists()
    assert third.launch("api")["port"] == kept["port"]


@pytest.mark.parametrize("fate", ["moved", "moved by hand", "locked and away", "pruned while away", "copied"])
def test_gc_keeps_the_database_of_a_worktree_that_is_not_removed(machine, postgres, fate):
    main, cart, base = shop_on(machine, postgres)
    name, away = created(cart), machine.folder / "away"
    if fate == "moved":
        main.git("worktree", "move", cart.path, away)
    elif fate == "copied":
        main = machine.checkout(shutil.copytree(main.path, away, ignore=shutil.ignore_patterns("*.fifo")))
        shutil.rmtree(away / ".git/worktrees")
    else:
        main.git("worktree", "lock", cart.path) if "locked" in fate else None
        cart.path.rename(away)
        main.git("worktree", "prune") if "away" in fate else None
        away.rename(cart.path) if "pruned" in fate else None
    assert main.json(*DROP_ABANDONED)["databases"] == []
    assert postgres.databases(base) == {base, name}


def test_gc_keeps_a_clone_that_main_has_taken_over(machine, sql):
    main, cart, _ = shop_on(machine, sql)
    name = created(cart)
    main.git("worktree", "remove", cart.path)
    main.write(".env", f"DATABASE_URL={sql.url(name)}\n")
    assert "now the main checkout's" in main.wtrun(*DROP_ABANDONED, status=1).stderr
    assert items(sql, name) == THREE_ITEMS


def test_gc_leaves_the_file_of_a_new_worktree_at_the_old_path(machine, sqlite):
    main = project(machine, {"DATABASE_URL": "sqlite:///a.db"})
    shutil.move(new_shop(sqlite), main.path / "a.db")
    created(cart := main.worktree("cart"))
    main.git("worktree", "remove", cart.path)
    name = created(main.worktree("again", cart.path))
    assert main.json(*DROP_ABANDONED)["databases"] == []
    assert items(sqlite, name) == THREE_ITEMS and len(listed(main)) == 2


def test_gc_goes_on_past_a_server_that_is_down_and_tries_it_again(machine, sqlite, redis):
    main = project(machine, {"DATABASE_URL": sqlite.url(new_shop(sqlite)), "REDIS_URL": redis.url(0)})
    created(cart := main.worktree("cart"))
    main.git("worktree", "remove", cart.path)
    redis.stop()
    states = {row["engine"]: row["state"] for row in main.json(*DROP_ABANDONED, status=1)["databases"]}
    assert states == {"sqlite": "dropped", "redis": "failed"}
    redis.start()
    assert [row["state"] for row in main.json(*DROP_ABANDONED)["databases"]] == ["dropped"]


def test_gc_clears_the_record_of_a_killed_launch(machine, shop):
    shop.launch("api")
    machine.close()
    assert shop.json("gc")["records"] == ["main/api"]
    assert shop.json("gc")["records"] == []


def test_gc_forgets_a_service_once_it_is_stopped(shop):
    shop.launch("api", *SERVER, fixed_port())
    assert "wtrun down api" in shop.wtrun("gc", "--forget", "api", status=1).stderr
    shop.wtrun("down")
    assert "API_URL" in shop.exported()
    assert "the nearest is api" in shop.wtrun("gc", "--forget", "apo", status=2).stderr
    shop.wtrun("gc", "--forget", "api")
    assert "API_URL" not in shop.exported()
