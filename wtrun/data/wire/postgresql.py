"""One query over PostgreSQL's protocol 3.0."""

import os
from binascii import a2b_base64, b2a_base64
lazy from hashlib import pbkdf2_hmac, sha256
lazy from hmac import digest

from wtrun.data.address import Address
from wtrun.data.wire.channel import Channel, NeedsDriverError, NoSuchDatabaseError, Rows, open_channel, xor

PROTOCOL = (3 << 16).to_bytes(4)
AUTH_OK, AUTH_SASL = 0, 10
UNKNOWN_DATABASE = b"\0C3D000\0"


def query(address: Address, database: str, statement: str) -> Rows:
    host = f"{address.host}/.s.PGSQL.{address.port}" if address.on_socket else address.host
    with open_channel(host, address.port) as channel:
        login = f"user\0{address.user}\0database\0{database}\0client_encoding\0UTF8\0\0"
        _send(channel, b"", PROTOCOL + login.encode())
        _authenticate(channel, address.password)
        _rows_until_ready(channel)
        _send(channel, b"Q", statement.encode() + b"\0")
        rows = _rows_until_ready(channel)
        _send(channel, b"X", b"")
        return rows


def _send(channel: Channel, kind: bytes, body: bytes) -> None:
    channel.send(kind + (len(body) + 4).to_bytes(4) + body)


def _receive(channel: Channel) -> tuple[bytes, bytes]:
    kind = channel.read(1)
    if kind not in b"RSKZTDCNE":
        raise NeedsDriverError
    body = channel.read(int.from_bytes(channel.read(4)) - 4)
    if kind == b"E":
        raise NoSuchDatabaseError if UNKNOWN_DATABASE in body else NeedsDriverError
    return kind, body


def _authenticate(channel: Channel, password: str) -> None:
    method = int.from_bytes(_receive(channel)[1][:4])
    if method == AUTH_SASL and password and password.isascii():  # other text needs SASLprep
        _scram(channel, password.encode())
    elif method != AUTH_OK:
        raise NeedsDriverError


def _scram(channel: Channel, password: bytes) -> None:
    """SCRAM-SHA-256, as in RFC 5802."""
    first = b"n=,r=" + os.urandom(12).hex().encode()
    _send(channel, b"p", b"SCRAM-SHA-256\0" + (len(first) + 3).to_bytes(4) + b"n,," + first)
    challenge = _receive(channel)[1][4:]
    fields = {field[:1]: field[2:] for field in challenge.split(b",")}
    salted = pbkdf2_hmac("sha256", password, a2b_base64(fields[b"s"]), int(fields[b"i"]))
    key = digest(salted, b"Client Key", "sha256")
    final = b"c=biws,r=" + fields[b"r"]
    signature = digest(sha256(key).digest(), b",".join((first, challenge, final)), "sha256")
    _send(channel, b"p", final + b",p=" + b2a_base64(xor(key, signature), newline=False))


def _rows_until_ready(channel: Channel) -> Rows:
    rows = []
    while (message := _receive(channel))[0] != b"Z":
        if message[0] == b"D":
            rows.append(_row(message[1][2:]))
    return rows


def _row(data: bytes) -> tuple[str, ...]:
    values = []
    while data:
        end = 4 + max(0, int.from_bytes(data[:4], signed=True))
        values.append(data[4:end].decode())
        data = data[end:]
    return tuple(values)
