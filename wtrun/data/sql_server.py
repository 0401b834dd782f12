"""What the engines of SQL servers have in common."""

import os
lazy import pwd

from wtrun.data.engine import Engine
from wtrun.data.wire.channel import NeedsDriverError, Rows


class SqlServer(Engine):
    def ask(self, database: str, statement: str) -> Rows:
        """Rows as text, without the driver if that can be done. Raises NoSuchDatabaseError."""
        try:
            if self.address.is_local:  # further away, the driver's TLS should protect the login
                return self.ask_directly(database, statement)
        except OSError as error:
            raise self.unreachable(error.strerror or error) from None
        except NeedsDriverError:
            pass
        return self.ask_driver(database, statement)

    def ask_directly(self, database: str, statement: str) -> Rows:
        raise NeedsDriverError

    def ask_driver(self, database: str, statement: str) -> Rows:
        raise NotImplementedError


def login_name() -> str:
    """The user that clients assume when none is given."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return os.environ.get("USER", "")


def as_text(row: tuple[object, ...]) -> tuple[str, ...]:
    return tuple("" if value is None else str(value) for value in row)
