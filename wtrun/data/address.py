"""Where a database is, and how a setting spells that."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from wtrun.storage import Document

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")
PASSWORD_IN_URL = r"(://[^\s:/@]{0,256}:)[^\s@]{1,1024}(?=@)|(password=)[^\s&]+"


class Address(NamedTuple):
    engine: str  # empty when the settings do not say
    database: str
    host: str = ""  # a name, a number, the path of a socket, or empty for the engine's default
    port: int = 0
    user: str = ""
    password: str = ""
    options: Mapping[str, str] = {}

    def __repr__(self) -> str:
        return f"<{self.engine} {self.database} on {self.server}>"

    @property
    def on_socket(self) -> bool:
        return self.host.startswith("/")

    @property
    def server(self) -> str:
        """The same for every usual spelling of one server; empty for a file."""
        host = "localhost" if self.host in LOOPBACK_NAMES or (self.port and not self.host) else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def is_local(self) -> bool:
        """Judged by the name alone: a look-up could be slow, and could change between launches."""
        if self.on_socket:
            return not self.host.startswith("/cloudsql/")  # a proxy for a hosted server
        numeric_loopback = self.host.startswith("127.") and self.host.replace(".", "").isdigit()
        own_names = ("", *LOOPBACK_NAMES, os.uname().nodename.lower())
        return numeric_loopback or self.host in own_names or self.host.endswith(".localhost")

    def is_at(self, other: Address) -> bool:
        return (self.engine, self.server, self.database) == (other.engine, other.server, other.database)

    def hide_password(self, text: str) -> str:
        """For the output of the project's own tools, which often quote their URL."""
        # One such as `postgres` is also an ordinary word, and hiding that would give it away.
        if self.password not in ("", self.user, self.engine, self.database, "password"):
            text = re.sub(rf"(?<!\w){re.escape(self.password)}(?!\w)", "***", text)
        return re.sub(PASSWORD_IN_URL, r"\1\2***", text)

    def without_secrets(self) -> Document:
        options = {key: value for key, value in self.options.items() if key.startswith("ssl")}
        options.pop("sslpassword", None)
        return {**self._asdict(), "password": "", "options": options}


class Spelling(NamedTuple):
    """The text of a setting on either side of the database's name."""

    before: str = ""
    after: str = ""
    escaped: str = ""  # the characters that must be percent-encoded in between

    def naming(self, database: str) -> str:
        encoded = "".join(f"%{ord(c):02X}" if c in self.escaped else c for c in database)
        return self.before + encoded + self.after


class Setting(NamedTuple):
    address: Address
    spelling: Spelling
