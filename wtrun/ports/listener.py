from typing import NamedTuple


class Listener(NamedTuple):
    """A listening TCP socket, and a process that holds it where one is known."""

    host: str
    port: int
    inode: int = 0
    pid: int = 0
    fd: int = -1
    dual: bool = False  # Known to take IPv4 on an IPv6 socket

    @property
    def reachable_host(self) -> str:
        wildcards = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1" if self.dual else "::1"}
        return wildcards.get(self.host, self.host.removeprefix("::ffff:"))
