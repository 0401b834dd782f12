"""One query over the MySQL client protocol."""

lazy from hashlib import sha1, sha256

from wtrun.data.address import Address
from wtrun.data.wire.channel import Channel, NeedsDriverError, NoSuchDatabaseError, Rows, open_channel, xor

# LONG_PASSWORD, CONNECT_WITH_DB, PROTOCOL_41, SECURE_CONNECTION and PLUGIN_AUTH
CAPABILITIES = 0x1 | 0x8 | 0x200 | 0x8000 | 0x80000
UTF8MB4 = 45
OK, NULL, END, ERROR = 0x00, 0xFB, 0xFE, 0xFF
FAST_AUTH_PASSED = b"\x01\x03"
UNKNOWN_DATABASE = (1049).to_bytes(2, "little")
QUIT, QUERY = b"\x01", b"\x03"


class Conversation:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.sequence = 0

    def send(self, body: bytes) -> None:
        self.channel.send(len(body).to_bytes(3, "little") + bytes([self.sequence]) + body)

    def command(self, body: bytes) -> None:
        self.sequence = 0
        self.send(body)

    def receive(self) -> bytes:
        header = self.channel.read(4)
        self.sequence = (header[3] + 1) % 256
        body = self.channel.read(int.from_bytes(header[:3], "little"))
        if body[0] == ERROR:
            raise NoSuchDatabaseError if body[1:3] == UNKNOWN_DATABASE else NeedsDriverError
        return body

    def until_end(self) -> list[bytes]:
        packets = []
        while (packet := self.receive())[0] != END:
            packets.append(packet)
        return packets


def query(address: Address, database: str, statement: str) -> Rows:
    with open_channel(address.host, address.port) as channel:
        conversation = Conversation(channel)
        _log_in(conversation, address, database)
        conversation.command(QUERY + statement.encode())
        conversation.until_end()  # the columns
        rows = [_row(packet) for packet in conversation.until_end()]
        conversation.command(QUIT)
        return rows


def _log_in(conversation: Conversation, address: Address, database: str) -> None:
    greeting = conversation.receive().partition(b"\0")[2]
    salt, plugin = greeting[4:12] + greeting[31:43], greeting[44:].rstrip(b"\0")
    proof = _proof(plugin, address.password, salt)
    header = CAPABILITIES.to_bytes(4, "little") + (1 << 24).to_bytes(4, "little") + bytes([UTF8MB4])
    identity = address.user.encode() + b"\0" + bytes([len(proof)]) + proof
    conversation.send(header + bytes(23) + identity + database.encode() + b"\0" + plugin + b"\0")
    while (reply := conversation.receive())[0] != OK:
        if reply[0] == END:  # this user has another plugin than the server's default
            plugin, _, salt = reply[1:].partition(b"\0")
            conversation.send(_proof(plugin, address.password, salt[:20]))
        elif reply != FAST_AUTH_PASSED:
            raise NeedsDriverError


def _proof(plugin: bytes, password: str, salt: bytes) -> bytes:
    if not password:
        return b""
    if plugin == b"mysql_native_password":
        hashed = sha1(password.encode()).digest()
        return xor(hashed, sha1(salt + sha1(hashed).digest()).digest())
    if plugin == b"caching_sha2_password":
        hashed = sha256(password.encode()).digest()
        return xor(hashed, sha256(sha256(hashed).digest() + salt).digest())
    raise NeedsDriverError


def _row(data: bytes) -> tuple[str, ...]:
    values = []
    while data:
        if data[0] > NULL:  # a value of over 250 bytes
            raise NeedsDriverError
        end = 1 if data[0] == NULL else 1 + data[0]
        values.append(data[1:end].decode())
        data = data[end:]
    return tuple(values)
