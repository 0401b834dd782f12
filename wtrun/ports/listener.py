from typing import NamedTuple


class Listener(NamedTuple):
    """A listening TCP socket, and a process that holds it where one is known."""

    host: str
    port: int
    inode: int = 0
    pid: int = 0
    fd: int = -1

    @property
    def reachable_host(self) -> str:
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host.removeprefix("::ffff:"))
