"""Repositories whose .env names a database."""

import json
import shlex
from pathlib import Path
from urllib.parse import quote

from tests.databases.servers import PASSWORD, new_shop
from tests.support.machine import PYTHON

APP = [PYTHON, str(Path(__file__).parent / "app.py")]
APP_LINE = shlex.join(APP)
SECRETS = (PASSWORD, quote(PASSWORD, safe=""))


def project(machine, env, files=None, name="shop"):
    """As in most projects, git ignores the .env, so only the main checkout has one."""
    main = machine.repository(name, {".gitignore": ".env\n*.db\n", **(files or {})})
    main.write(".env", "".join(f"{key}={value}\n" for key, value in env.items()))
    return main


def shop_on(machine, server, files=None):
    """The main checkout, a worktree, and the name of the base."""
    base = new_shop(server)
    main = project(machine, {"DATABASE_URL": server.url(base)}, files)
    return main, main.worktree("cart"), base


def database_table(**keys):
    return {"wtrun.toml": "[database]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())}


def query(checkout, *statements, flags=()):
    return checkout.wtrun("exec", *flags, "--", *APP, "sql", *statements).stdout.splitlines()


def listed(checkout):
    return json.loads(checkout.wtrun("db", "list", "--json").stdout)["databases"]


def created(checkout):
    """The name of its main database, made if it was missing."""
    return json.loads(checkout.wtrun("db", "create", "--json").stdout)["databases"][0]["identifier"]


def as_remote(url):
    """127.0.0.1 as one number: wtrun takes it for another machine, yet it leads to the test's own server."""
    return url.replace("127.0.0.1", "2130706433")


def exists(server, base, name):
    return Path(name).exists() if name.startswith("/") else name in server.databases(base)
