"""Database URLs, read so that they can be written back with only the database changed."""

import re
lazy from urllib import parse

from wtrun.data.address import Address, Setting, Spelling

ESCAPED = "%/?#&@:; +"
SOCKET_OPTIONS = ("host", "socket", "unix_socket", "socketPath", "socket_dir")
DATABASE_OPTIONS = ("dbname", "database", "db", "virtual_host")
WRAPPERS = ("jdbc", "r2dbc", "db", "sqla")  # as in jdbc:postgresql: and Celery's db+postgresql:

# The password runs to the last @ before the query, because people leave / # and @ in it unencoded.
SERVER_URL = (
    r"(?s)[\w+.:-]+://(?:(?P<user>[^:/?]*)(?::(?P<password>[^?]*))?@)?"
    r"(?P<hosts>[^/?#]*)(?:/(?P<path>[^?#]*))?(?:\?(?P<query>[^#]*))?(?:#.*)?"
)


class MalformedUrlError(ValueError):
    """Says what is wrong without quoting the URL, which may hold a password."""


def scheme_of(text: str) -> str:
    """The word that names the engine: `postgresql` for `jdbc:postgresql://` and `postgresql+asyncpg://`."""
    head, slashes, _ = text.partition("://")
    words = (head if slashes else text.rpartition(":")[0]).lower().replace("+", ":").split(":")
    scheme = next((word for word in words if word not in WRAPPERS), "")
    is_url = bool(slashes) or scheme in ("file", "sqlite", "sqlite3")
    return scheme if is_url and scheme.replace("-", "").isalnum() else ""


def unquote(text: str) -> str:
    if "%" not in text:
        return text
    return parse.unquote(text)


def parse_server_url(text: str, engine: str, *, socket_database_option: str = "") -> Setting:
    """With `socket_database_option`, the path is a socket's, and that option holds the database."""
    match = re.fullmatch(SERVER_URL, text)
    if not match:
        raise MalformedUrlError("it is not of the form scheme://user:password@host:port/database")
    options = _options(match["query"] or "")
    address = _address(match, engine, options)
    if socket_database_option:
        address = address._replace(host="/" + address.database, database="")
    if named := next((key for key in DATABASE_OPTIONS if key in options), socket_database_option):
        return Setting(address._replace(database=options.get(named, "")), _in_query(match, named))
    end = max(match.end("hosts"), match.end("path"))
    return Setting(address, Spelling(text[: match.end("hosts")] + "/", text[end:], ESCAPED))


def compose(address: Address) -> str:
    if address.engine == "sqlite":
        return f"sqlite:///{parse.quote(address.database)}"
    password = f":{parse.quote(address.password, safe='')}" if address.password else ""
    login = f"{parse.quote(address.user, safe='')}{password}@" if address.user or password else ""
    host = f"[{address.host}]" if ":" in address.host else parse.quote(address.host or "localhost", safe="")
    port = f":{address.port}" if address.port else ""
    return f"{address.engine}://{login}{host}{port}/{parse.quote(address.database, safe='')}"


def parse_port(text: str) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 6 and int(text) < 65536):
        raise MalformedUrlError("its port is not a number up to 65535")
    return int(text or 0)


def _address(match: re.Match[str], engine: str, options: dict[str, str]) -> Address:
    host, port = host_and_port(match["hosts"])
    host = next((options[key] for key in ("hostaddr", *SOCKET_OPTIONS) if options.get(key)), host)
    return Address(
        engine=engine,
        database=unquote(match["path"] or ""),
        host=host if host.startswith("/") else host.lower(),
        port=parse_port(options.get("port", port)),
        user=options.get("user") or unquote(match["user"] or ""),
        password=options.get("password") or unquote(match["password"] or ""),
        options=options,
    )


def host_and_port(hosts: str) -> tuple[str, str]:
    if "," in hosts or ";" in hosts:  # a list of servers, or properties that may hold a password
        return hosts.partition(";")[0], ""
    if hosts.startswith("["):
        host, _, port = hosts[1:].partition("]")
        return host, port.removeprefix(":")
    host, _, port = hosts.partition(":")
    return unquote(host), port


def _options(query: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    if any("@" in key for key, _, _ in pairs):
        raise MalformedUrlError("it has a ? in its password")
    return {unquote(key): unquote(value) for key, _, value in pairs}


def _in_query(match: re.Match[str], option: str) -> Spelling:
    text = match.string
    given = list(re.finditer(rf"[?&]{option}=([^&#]*)", text))
    if given:
        return Spelling(text[: given[-1].start(1)], text[given[-1].end(1) :], ESCAPED)
    return Spelling(f"{text}{'?' if match['query'] is None else '&'}{option}=", "", ESCAPED)
