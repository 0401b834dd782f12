"""The variables that name databases. Every launch loads this, so it imports no engine."""

from collections.abc import Mapping

MAIN_VARIABLE = "DATABASE_URL"

# Values of `Address.engine` for settings that name none.
UNSAID = ""  # the server can be asked
NO_SERVER = "none"  # only a name is given
UNKNOWN = "unknown"

# Each variable that holds a database's name, the prefix of its companions, and the engine it implies.
SPLIT_SETTINGS = (
    ("DB_DATABASE", "DB_", UNSAID),
    ("DB_NAME", "DB_", UNSAID),
    ("DATABASE_NAME", "DATABASE_", UNSAID),
    ("PGDATABASE", "PG", "postgresql"),
    ("POSTGRES_DB", "POSTGRES_", "postgresql"),
    ("POSTGRES_DATABASE", "POSTGRES_", "postgresql"),
    ("MYSQL_DATABASE", "MYSQL_", "mysql"),
    ("MYSQL_DB", "MYSQL_", "mysql"),
    ("REDIS_DB", "REDIS_", "redis"),
)
MONOREPO_FOLDERS = ("apps", "packages")
REDIS_HOST = "REDIS_HOST"
FILE_SCHEMES = ("file:", "sqlite", "jdbc:")
WEB_SCHEMES = ("http:", "https:", "ws:", "wss:")


def may_name_a_store(env: Mapping[str, str]) -> bool:
    """A quick look that errs on the side of yes."""
    if MAIN_VARIABLE in env or REDIS_HOST in env or any(name in env for name, _, _ in SPLIT_SETTINGS):
        return True
    values = (value.lstrip().lower() for value in env.values() if ":" in value)
    return any(v.startswith(FILE_SCHEMES) or ("://" in v and not v.startswith(WEB_SCHEMES)) for v in values)
