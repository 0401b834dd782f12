"""Which engine answers at an address, for settings such as DB_HOST and DB_PORT that do not say."""

import os

from wtrun.data.address import Address
from wtrun.data.wire.channel import connect

SSL_REQUEST = (8).to_bytes(4) + (80877103).to_bytes(4)
MYSQL_PROTOCOL = b"\x0a"
USUAL_PORTS = (5432, 3306)


def engines_at(address: Address) -> list[str]:
    """One name for each server that answers; `unknown` for one that is neither of the two."""
    if address.on_socket and os.path.isdir(address.host):
        return ["postgresql"]
    ports = [address.port] if address.port or address.on_socket else USUAL_PORTS
    return [engine for port in ports if (engine := _engine_at(address.host, port))]


def _engine_at(host: str, port: int) -> str | None:
    """MySQL greets a client unasked; PostgreSQL answers a request for TLS with a single letter."""
    try:
        connection = connect(host, port)
    except OSError:
        return None
    with connection:
        try:
            connection.sendall(SSL_REQUEST)
            reply = connection.recv(5)
        except OSError:
            return "unknown"
    if reply in (b"S", b"N"):
        return "postgresql"
    return "mysql" if reply[4:] == MYSQL_PROTOCOL else "unknown"
