"""Cloning a database, and what an existing clone adds to a launch."""

from contextlib import ExitStack, nullcontext

from bench.harness import timed
from tests.databases import servers
from tests.databases.projects import project

FILLING = (
    "CREATE TABLE events AS SELECT n, repeat(md5(n::text), 6) AS body FROM generate_series(1, 375000) n",
    "ALTER TABLE events ADD PRIMARY KEY (n)",
    "VACUUM events",
)
LAUNCH = ("wtrun", "exec", "--", "true")


def measure(bench):
    with ExitStack() as running:
        try:
            postgres = running.enter_context(servers.Postgres(durable=True))
            others = [
                running.enter_context(kind()) for kind in (servers.SQLite, servers.MariaDB, servers.Redis)
            ]
        except servers.MissingProgramError as missing:
            print(f"  {missing}, so this is left out")
            return
        cloning(bench, postgres)
        launching(bench, [postgres, *others])


def cloning(bench, postgres):
    """The clone's time is what the first launch in a worktree takes over a later one."""
    base = servers.new_shop(postgres)
    postgres.sql(base, *FILLING)
    [(size,)] = postgres.admin(f"SELECT pg_database_size('{base}')")
    cart = project(bench.machine, {"DATABASE_URL": postgres.url(base)}).worktree("cart")
    bench.machine.env["PGPASSWORD"] = servers.PASSWORD
    createdb = (servers.program("createdb"), "-h", "127.0.0.1", "-p", postgres.port, "-U", servers.USER)

    def cloner(*argv, in_use=False):
        def contender():
            postgres.admin("CHECKPOINT")  # So that nobody pays for the writes of the one before.
            with postgres.connect(base) if in_use else nullcontext():
                seconds = timed(cart, *argv)()
            (clone,) = postgres.databases(base) - existing
            postgres.drop(clone)
            return seconds

        return contender

    later = cart.worktree("later")
    later.wtrun("db", "create")
    existing = postgres.databases(base)
    contenders = {
        "later": timed(later, *LAUNCH),
        "wtrun": cloner(*LAUNCH),
        "in use": cloner(*LAUNCH, in_use=True),
        "createdb -T": cloner(*createdb, "-T", base, f"{base}_bare"),
        "createdb -T -S file_copy": cloner(*createdb, "-T", base, "-S", "file_copy", f"{base}_bare"),
    }
    bare = bench.medians(contenders, rounds=7)
    first, in_use, launch = bare.pop("wtrun"), bare.pop("in use"), bare.pop("later")
    work = f"clone {size / 1e6:.0f} MB of PostgreSQL"
    bench.report(work, first - launch, against=bare, aim="1.2 x createdb -T")
    bench.report("the whole first launch, with that clone", first, against=bare)
    bench.report(
        "the clone while the base is in use", in_use - launch, against={"createdb -T": bare["createdb -T"]}
    )


def launching(bench, running):
    envs = {"no database": {"GREETING": "hello"}}
    for server in running:
        is_redis = isinstance(server, servers.Redis)
        setting = (
            ("REDIS_URL", server.url(0))
            if is_redis
            else ("DATABASE_URL", server.url(servers.new_shop(server)))
        )
        envs[type(server).__name__] = dict([setting])
    contenders = {
        name: timed(project(bench.machine, env, name=name).worktree("cart"), *LAUNCH)
        for name, env in envs.items()
    }
    figures = bench.medians(contenders, rounds=30)
    plain = figures.pop("no database")
    for name, figure in figures.items():
        bench.report(f"added to a launch by an existing {name} clone", figure - plain, aim="under 30 ms")
