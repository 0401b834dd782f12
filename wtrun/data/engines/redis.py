"""Redis. A worktree gets an empty logical database, claimed by a key inside it."""

from collections.abc import Iterator, Mapping
from typing import Any

lazy import redis
lazy from redis.backoff import NoBackoff
lazy from redis.retry import Retry

from wtrun.data.address import Address, Setting
from wtrun.data.engine import DatabaseError, Engine, NameTakenError, Session, first_line
from wtrun.data.urls import MalformedUrlError, parse_server_url
from wtrun.data.wire import redis as wire
from wtrun.data.wire.channel import NeedsDriverError

MARK_KEY = "wtrun:owner"
USUAL_COUNT = 16
TLS_SCHEMES = ("rediss:", "valkeys:")
TLS_OPTIONS = ("ssl", "ssl_cert_reqs", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class RefusedError(DatabaseError):
    """The server does not allow the command."""


class Redis(Engine):
    title = "Redis"
    default_port = 6379
    holds_schema = False

    @classmethod
    def parse(cls, url: str, engine: str) -> Setting:
        scheme = url.partition(":")[0].lower()
        option = "virtual_host" if "socket" in scheme else "db" if "unix" in scheme else ""
        address, spelling = parse_server_url(url, engine, socket_database_option=option)
        if url.lower().startswith(TLS_SCHEMES):
            address = address._replace(options={**address.options, "ssl": "on"})
        if "/" in address.database:  # Rails adds a namespace: redis://host/0/cache
            number, _, namespace = address.database.partition("/")
            address = address._replace(database=number)
            spelling = spelling._replace(after=f"/{namespace}{spelling.after}")
        return Setting(address, spelling)

    @classmethod
    def complete(cls, address: Address, env: Mapping[str, str]) -> Address:
        number = address.database or "0"
        if not (number.isascii() and number.isdigit()):
            raise MalformedUrlError("its database is not a number")
        return super().complete(address._replace(database=str(int(number))), env)

    def names(self, label: str, *, throwaway: bool) -> Iterator[str]:
        """From the top down, because projects pick low numbers for themselves."""
        return map(str, range(self._count() - 1, 0, -1))

    def no_name_left(self) -> DatabaseError:
        return DatabaseError(
            f"Redis at {self.address.server} has no free logical database left, of {self._count()}",
            "free some with `wtrun gc --databases` or `wtrun db drop`, or raise `databases` in redis.conf",
        )

    def mark(self, name: str) -> str | None:
        mark, size = self._run(name, ("GET", MARK_KEY), ("DBSIZE",))
        return None if size == "0" else mark

    def renew(self, name: str, mark: str) -> str:
        """The app's FLUSHDB, or a restart of the server, wipes the mark; the number stays the worktree's."""
        return self._run(name, ("SETNX", MARK_KEY, mark), ("GET", MARK_KEY))[1]

    def create(self, name: str, source: str | None, mark: str) -> list[str]:
        # A queue that is empty has no key, so only its waiting worker shows that the number is in use.
        if any(session.database == name for session in self.sessions()) or self.renew(name, mark) != mark:
            raise NameTakenError
        return []

    def drop(self, name: str) -> None:
        self._run(name, ("FLUSHDB",))

    def sessions(self) -> list[Session]:
        try:
            own, listing = self._run("0", ("CLIENT", "ID"), ("CLIENT", "LIST"))
        except RefusedError:
            return []
        clients = [dict(field.partition("=")[::2] for field in line.split()) for line in listing.splitlines()]
        others = [client for client in clients if client["id"] != own]
        return [Session(client["db"], int(client["addr"].rpartition(":")[2])) for client in others]

    def _count(self) -> int:
        """By trial, since CONFIG is often disabled. The usual count takes two tries."""
        low, high = 1, USUAL_COUNT
        while self._has(high):
            low, high = high + 1, high * 2
        while low < high:
            middle = high - 1 if high == USUAL_COUNT else (low + high) // 2
            low, high = (middle + 1, high) if self._has(middle) else (low, middle)
        return low

    def _has(self, number: int) -> bool:
        try:
            self._run(str(number), ("PING",))
        except RefusedError:
            return False
        return True

    def _run(self, database: str, *commands: tuple[str, ...]) -> list[str]:
        try:
            if "ssl" not in self.address.options:
                return wire.run(self.address, database, *commands)
        except OSError as error:
            raise self.unreachable(error.strerror or error) from None
        except NeedsDriverError:
            pass
        return self._run_by_driver(database, commands)

    def _run_by_driver(self, database: str, commands: tuple[tuple[str, ...], ...]) -> list[str]:
        try:
            with redis.Redis(db=int(database), **self._login()) as client:
                client.response_callbacks.clear()
                replies = [client.execute_command(*command) for command in commands]
        except redis.ResponseError as error:
            message = f"Redis at {self.address.server} refused: {first_line(error)}"
            raise RefusedError(message, "check what its ACL allows this user") from None
        except (redis.RedisError, OSError) as error:
            raise self.unreachable(error) from None
        return ["" if reply is None else str(reply) for reply in replies]

    def _login(self) -> dict[str, Any]:
        address = self.address
        tls = {key: value for key, value in address.options.items() if key in TLS_OPTIONS}
        if "ssl_cert_reqs" in tls:  # Celery spells it CERT_NONE
            tls["ssl_cert_reqs"] = tls["ssl_cert_reqs"].lower().removeprefix("cert_")
        return {
            "host": address.host or "localhost",
            "port": address.port,
            "unix_socket_path": address.host if address.on_socket else None,
            "username": address.user or None,
            "password": address.password or None,
            "socket_timeout": 10,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
            "decode_responses": True,
            **tls,
        }


ENGINE = Redis
