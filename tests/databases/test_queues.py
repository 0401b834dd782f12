"""Redis, and which workers may run side by side."""

import pytest

from tests.databases.projects import (
    APP_LINE,
    listed,
    project,
)
from tests.databases.servers import PASSWORD, new_shop, program
from tests.support.ports import fixed_port
from tests.support.waiting import until


def worker(command):
    return {"wtrun.toml": f'[services.mailer]\ncommand = "{command}"\nworker = true\nqueue = "mail"\n'}


def number(checkout, variable="REDIS_URL", flags=()):
    return int(checkout.exported(*flags)[variable].rpartition("/")[2])


def test_a_job_is_taken_only_by_its_own_worktrees_worker(machine, redis):
    main = project(machine, {"REDIS_URL": redis.url(0)}, worker(f"{APP_LINE} work"))
    checkouts = {"main": main, "cart": main.worktree("cart"), "third": main.worktree("third")}
    for checkout in checkouts.values():
        checkout.wtrun("up", "-d", "mailer")
    until(lambda: redis.call(0, "INFO")["blocked_clients"] == 3)
    for name, checkout in checkouts.items():
        redis.call(number(checkout), "RPUSH", "jobs", *[name] * 20)

    def taken():
        jobs = {name: c.wtrun("logs", "mailer").stdout.split("took ")[1:] for name, c in checkouts.items()}
        return sum(map(len, jobs.values())) == 60 and jobs

    for name, jobs in until(taken).items():
        assert [job.split()[0] for job in jobs] == [name] * 20
    assert f"redis {number(checkouts['cart'])}" in main.wtrun("ps").stdout


def test_each_number_of_the_project_gets_a_free_one(machine, redis):
    redis.call(15, "SET", "someone", "else")
    env = {"REDIS_URL": redis.url(0), "CELERY_BROKER_URL": redis.url(0), "CACHE": redis.url(14)}
    cart = project(machine, env).worktree("cart")
    given = [number(cart, variable) for variable in env]
    assert given[0] == given[1] and set(given) == {12, 13}


def test_a_number_stays_its_owners_after_a_flush_even_across_repositories(machine, redis):
    cart = project(machine, {"REDIS_URL": redis.url(0)}).worktree("cart")
    first = number(cart)
    redis.call(0, "FLUSHALL")
    assert number(project(machine, {"REDIS_URL": redis.url(0)}, name="blog").worktree("post")) != first
    assert number(cart) == first


def test_no_number_left_until_gc_frees_one(machine, small_redis):
    main = project(machine, {"REDIS_URL": small_redis.url(0)})
    small_redis.call(0, "SET", "mains", "data")
    a, b, c = map(main.worktree, "abc")
    assert (number(a), number(b)) == (2, 1)
    assert "no free logical database left" in c.wtrun("exec", "--", "true", status=125).stderr
    main.git("worktree", "remove", a.path)
    main.wtrun("gc", "--databases", "--yes")
    assert number(c) == 2 and small_redis.call(0, "GET", "mains") == "data"


def test_a_throwaway_that_the_tests_flushed_is_still_freed(machine, redis):
    cart = project(machine, {"REDIS_URL": redis.url(0)}).worktree("cart")
    client = f"{program('redis-cli')} -p {redis.port} -n ${{REDIS_URL##*/}}"
    script = f"{client} flushdb && {client} set a b"
    result = cart.wtrun("exec", "--fresh-db", "--", "sh", "-c", script, env={"REDISCLI_AUTH": PASSWORD})
    assert result.stdout.split() == ["OK", "OK"]
    assert redis.call(0, "INFO", "keyspace") == {}


@pytest.mark.parametrize(
    ("setting", "flags", "conflicts"),
    [
        ("database", (), False),
        ("database", ("--use", "database=main"), True),
        ("broker", (), True),
        ("numberless redis", (), True),
    ],
)
def test_workers_conflict_only_on_one_store(machine, sqlite, setting, flags, conflicts):
    more = {
        "broker": {"BROKER_URL": f"amqp://127.0.0.1:{fixed_port()}/"},
        "numberless redis": {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": fixed_port()},
    }
    env = {"DATABASE_URL": sqlite.url(new_shop(sqlite)), **more.get(setting, {})}
    main = project(machine, env, worker("sleep 600"))
    main.wtrun("up", "-d", "mailer")
    result = main.worktree("cart").wtrun("up", "-d", "mailer", *flags, status=125 if conflicts else 0)
    assert ("share the queue" in result.stderr) == conflicts


def test_a_server_that_is_a_service_is_already_private(machine):
    port = fixed_port()
    config = f"""
        [services.cache]
        command = "{program("redis-server")} --port {{port}} --bind 127.0.0.1 --save ''"
        port = {port}
    """
    cart = project(machine, {"REDIS_URL": f"redis://127.0.0.1:{port}/0"}, {"wtrun.toml": config}).worktree(
        "cart"
    )
    cart.wtrun("up", "-d")
    assert cart.exported()["REDIS_URL"] == f"redis://127.0.0.1:{cart.service('cache')['port']}/0"
    assert [row["state"] for row in listed(cart)] == ["service"]
