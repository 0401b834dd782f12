"""Which data stores an environment names, by URL or in split settings."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from wtrun.data.address import Address, Setting, Spelling
from wtrun.data.engine import UnreachableError, engine_class, engine_name
from wtrun.data.urls import MalformedUrlError, host_and_port, parse_port, parse_server_url, scheme_of
from wtrun.data.variables import MAIN_VARIABLE, NO_SERVER, REDIS_HOST, SPLIT_SETTINGS, UNKNOWN, UNSAID
lazy from wtrun.data.wire.identify import engines_at

# The shell may hold other projects' URLs, so there only these names count, and those of the project's files.
USUAL_ENDINGS = ("DATABASE_URL", "DATABASE_URI", "DB_URL", "DB_URI", "DATASOURCE_URL", "REDIS_URL")
USUAL_ENDINGS_OF_QUEUES = ("BROKER_URL", "RESULT_BACKEND")
BROKER_SCHEMES = ("amqp", "amqps", "pyamqp", "nats", "kafka", "sqs", "beanstalk", "sentinel")
OTHER_STORE_SCHEMES = ("mongodb", "mssql", "sqlserver", "oracle", "clickhouse", "neo4j", "libsql")

ENGINE_KEYS = ("CONNECTION", "ENGINE", "ADAPTER", "DIALECT", "DRIVER", "CLIENT", "TYPE")
USER_KEYS = ("USER", "USERNAME")
PASSWORD_KEYS = ("PASSWORD", "PASS")
USUAL_PORTS = {5432: "postgresql", 3306: "mysql"}
SQLITE_ENDINGS = (".sqlite", ".sqlite3", ".db")


class Store(NamedTuple):
    """One database, with every variable that names it."""

    address: Address
    spellings: dict[str, Spelling]
    problem: str = ""  # why its setting cannot be read
    fixed: str = ""  # why its setting cannot be pointed at another database

    @property
    def variable(self) -> str:
        return next(iter(self.spellings))

    @property
    def url_variables(self) -> list[str]:
        split = {REDIS_HOST, *(variable for variable, _, _ in SPLIT_SETTINGS)}
        return [variable for variable in self.spellings if variable not in split]

    @property
    def holds_jobs(self) -> bool:
        """Whether it is made for queues and keys, not for the app's tables."""
        known = engine_class(self.address.engine)
        return not known.holds_schema if known else self.address.engine in BROKER_SCHEMES

    def naming(self, database: str) -> dict[str, str]:
        return {variable: spelling.naming(database) for variable, spelling in self.spellings.items()}


def find_stores(env: Mapping[str, str], declared: Collection[str]) -> list[Store]:
    """The app's main database comes first. `declared` are the variables that the project's files set."""
    stores: list[Store] = []
    urls = sorted(_url_stores(env), key=lambda store: (store.variable != MAIN_VARIABLE, store.variable))
    for store in sorted(urls, key=lambda store: not _counts(store.variable, declared)):
        if not _join(stores, store) and _counts(store.variable, declared):
            stores.append(store)
    has_database = any(not store.holds_jobs for store in stores)
    for store in _split_stores(env):
        stands_alone = not has_database or store.holds_jobs or store.variable in declared
        if not _join(stores, store) and stands_alone:
            stores.append(store)
    if REDIS_HOST in declared and not any(store.address.engine == "redis" for store in stores):
        stores += _numberless_redis(env)
    return sorted(stores, key=lambda store: (store.holds_jobs, store.address.engine == NO_SERVER))


def with_engine(store: Store) -> Store:
    """If the settings do not say which engine it is, ask the server."""
    if store.address.engine != UNSAID:
        return store
    found = engines_at(store.address)
    if len(found) != 1:
        raise UnreachableError(
            f"{'both PostgreSQL and MySQL answer' if found else 'no database server answers'}"
            f" at {store.address.server or 'localhost'}, for {store.variable}",
            "start the server, and give its port in .env",
        )
    address, known = store.address._replace(engine=found[0]), engine_class(found[0])
    return store._replace(address=known.complete(address, {}) if known else address)


def _numberless_redis(env: Mapping[str, str]) -> list[Store]:
    try:
        address = _split_address(env, "0", "REDIS_", "redis")
    except MalformedUrlError:
        return []
    fixed = "there is no REDIS_DB beside it; if the app reads that, add REDIS_DB=0 to .env"
    return [Store(address, {REDIS_HOST: Spelling()}, fixed=fixed)] if env.get(REDIS_HOST) else []


def _counts(variable: str, declared: Collection[str]) -> bool:
    return variable in declared or _is_usual(variable)


def _is_usual(variable: str) -> bool:
    return variable.endswith(USUAL_ENDINGS + USUAL_ENDINGS_OF_QUEUES)


def _join(stores: list[Store], new: Store) -> bool:
    """Add its variable to the store that it is another name for, if there is one."""
    for store in stores:
        same_server = new.address.server == store.address.server or new.address.engine == NO_SERVER
        same_engine = new.address.engine in (store.address.engine, UNSAID, NO_SERVER)
        if same_server and same_engine and store.address.database == new.address.database != "":
            store.spellings.update(new.spellings)
            return True
    return False


def _url_stores(env: Mapping[str, str]) -> Iterator[Store]:
    for variable, value in env.items():
        if (":" in value or variable == MAIN_VARIABLE) and (engine := _engine_of_url(variable, value)):
            try:
                if setting := _read_url(variable, value.strip(), engine, env):
                    yield Store(setting.address, {variable: setting.spelling})
            except MalformedUrlError as error:
                yield Store(Address(engine, ""), {variable: Spelling()}, str(error))


def _engine_of_url(variable: str, value: str) -> str | None:
    scheme = scheme_of(value.strip())
    if scheme == "file" and not _is_usual(variable):
        return None
    if scheme == "unix" and "REDIS" not in variable:
        return None
    if engine_class(engine_name(scheme)) or scheme in BROKER_SCHEMES + OTHER_STORE_SCHEMES:
        return engine_name(scheme)
    return (scheme or UNKNOWN) if variable == MAIN_VARIABLE and value.strip() else None


def _read_url(variable: str, url: str, engine: str, env: Mapping[str, str]) -> Setting | None:
    known = engine_class(engine)
    if known is None:
        return Setting(_outline(url, engine), Spelling())
    setting = known.parse(url, engine)
    if setting is None:
        return None
    address = setting.address
    if not address.user:  # Spring keeps the login beside the URL
        prefix = variable.removesuffix("URL")
        password = address.password or _first(env, prefix, PASSWORD_KEYS)
        address = address._replace(user=_first(env, prefix, USER_KEYS), password=password)
    return setting._replace(address=known.complete(address, env))


def _outline(url: str, engine: str) -> Address:
    """Only as much of an unknown engine's URL as surely holds no secret."""
    try:
        found = parse_server_url("" if ";" in url else url, engine).address
    except MalformedUrlError:
        return Address(engine, "")
    return Address(engine, found.database, found.host, found.port)


def _split_stores(env: Mapping[str, str]) -> Iterator[Store]:
    for variable, prefix, engine in SPLIT_SETTINGS:
        if env.get(variable, "") not in ("", ":memory:"):
            try:
                yield Store(_split_address(env, env[variable], prefix, engine), {variable: Spelling()})
            except MalformedUrlError as error:
                yield Store(Address(engine, ""), {variable: Spelling()}, str(error))


def _split_address(env: Mapping[str, str], name: str, prefix: str, implied: str) -> Address:
    host = _first(env, prefix, ("SOCKET", "HOST"))
    host, port = (host, "") if host.startswith("/") or host == "::1" else host_and_port(host.lower())
    user, password = _first(env, prefix, USER_KEYS), _first(env, prefix, PASSWORD_KEYS)
    address = Address(implied, name, host, parse_port(_first(env, prefix, ("PORT",)) or port), user, password)
    # POSTGRES_DB with no host is for a container's first start, not for a client.
    engine = implied if prefix in ("PG", "REDIS_") or address.server else NO_SERVER
    address = address._replace(engine=engine if implied else _engine_of_split(env, prefix, address))
    known = engine_class(address.engine)
    return known.complete(address, env) if known else address


def _engine_of_split(env: Mapping[str, str], prefix: str, address: Address) -> str:
    if said := _first(env, prefix, ENGINE_KEYS).lower():
        words = said.replace("+", ".").replace("_", ".").replace("-", ".").split(".")
        return next((name for name in map(engine_name, words) if engine_class(name)), UNKNOWN)
    if address.database.endswith(SQLITE_ENDINGS):
        return "sqlite"
    if address.server or address.user:
        return USUAL_PORTS.get(address.port, UNSAID)
    return "postgresql" if _first(env, "PG", ("HOST", "PORT")) else NO_SERVER


def _first(env: Mapping[str, str], prefix: str, keys: tuple[str, ...]) -> str:
    """Laravel writes `null` for a setting that is not set."""
    values = (env.get(prefix + key, "") for key in keys)
    return next((value for value in values if value not in ("", "null")), "")
