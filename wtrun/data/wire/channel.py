"""A short conversation with a server."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

TIMEOUT = 3.0

Rows = list[tuple[str, ...]]


class NeedsDriverError(Exception):
    """The server wants something that only the real driver can do or explain."""


class NoSuchDatabaseError(Exception):
    pass


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.send = connection.sendall
        self.reader = connection.makefile("rb")

    def read(self, size: int) -> bytes:
        data = self.reader.read(size)
        if len(data) < size:
            raise NeedsDriverError
        return data


@contextmanager
def open_channel(host: str, port: int) -> Iterator[Channel]:
    """Raises OSError if nothing listens there; any later trouble is left for the driver to explain."""
    with connect(host, port) as connection:
        channel = Channel(connection)
        try:
            yield channel
        except OSError, ValueError, LookupError:
            raise NeedsDriverError from None
        finally:
            channel.reader.close()


def connect(host: str, port: int) -> socket.socket:
    if not host.startswith("/"):
        # As bytes, the name does not load the IDNA codec.
        return socket.create_connection(((host or "localhost").encode(), port), TIMEOUT)  # type: ignore[arg-type]
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    try:
        connection.connect(host)
    except OSError:
        connection.close()
        raise
    return connection


def xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))
