"""A few commands over RESP, the protocol of Redis."""

from wtrun.data.address import Address
from wtrun.data.wire.channel import Channel, NeedsDriverError, open_channel


def run(address: Address, database: str, *commands: tuple[str, ...]) -> list[str]:
    """The reply to each command, as text; empty for nil."""
    with open_channel(address.host, address.port) as channel:
        if address.password:
            _call(channel, ("AUTH", *filter(None, [address.user]), address.password))
        # Not pipelined: after a failed SELECT, the commands would run in database 0.
        _call(channel, ("SELECT", database))
        return [_call(channel, command) for command in commands]


def _call(channel: Channel, command: tuple[str, ...]) -> str:
    words = [word.encode() for word in command]
    channel.send(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words))
    kind, value = channel.read(1), channel.reader.readline(256).rstrip()
    if kind == b"$":
        value = b"" if value == b"-1" else channel.read(int(value) + 2)[:-2]
    elif kind not in b"+:":
        raise NeedsDriverError
    return value.decode(errors="replace")
