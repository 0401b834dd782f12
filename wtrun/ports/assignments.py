"""What a repository remembers: each worktree's ports, and the ports its services ask for themselves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from wtrun import storage

FILE = "ports.json"
DEFAULT_RANGE = (20000, 32767)
_MAX_SIDE_PORTS = 16
# The Fetch standard's bad ports above 1023, which browsers and Node's fetch refuse.
_BLOCKED = {1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6679, 6697, 10080}
_BLOCKED |= set(range(6665, 6670))


class Assignments:
    """`worktrees[name]` has `ports` and `own` by service; `services[name]` has `own`, `side`, `usesPORT`."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.worktrees: dict[str, dict[str, dict[str, int]]] = {}
        self.services: dict[str, dict[str, Any]] = {}
        documents = []
        for folder in folders:
            with suppress(storage.DamagedFileError):  # All of it is worked out again when missing.
                documents.append(storage.read_document(f"{folder}/{FILE}") or {})
        self.edition = 0
        for document in sorted(documents, key=lambda document: document.get("edition", 0)):
            if document:  # Each is written from all that could be read, so the latest stands for all.
                self.worktrees, self.services = document["worktrees"], document["services"]
                self.edition = document["edition"]
        self._as_read = repr((self.worktrees, self.services))

    @classmethod
    @contextmanager
    def editing(cls, folders: Sequence[str], writable: str) -> Iterator[Assignments]:
        with storage.locked(f"{writable}/ports.lock"):
            assignments = cls(folders)
            yield assignments
            assignments._save(writable)

    def port(self, worktree: str, slot: str) -> int | None:
        return self.worktrees.get(worktree, {}).get("ports", {}).get(slot)

    def assign(self, worktree: str, slot: str, port: int) -> None:
        self.worktrees.setdefault(worktree, {}).setdefault("ports", {})[slot] = port

    def choose(self, seed: str, port_range: Sequence[int], is_usable: Callable[[int], object]) -> int | None:
        """The first usable port from a start that `seed` fixes. Promised ones are the last resort."""
        low, size = port_range[0], port_range[1] - port_range[0] + 1
        start = storage.checksum(seed)
        promised = {port for entry in self.worktrees.values() for port in entry.get("ports", {}).values()}
        for last_resort in (False, True):
            for step in range(size):
                port = low + (start + step) % size
                if (port in promised) == last_resort and port not in _BLOCKED and is_usable(port):
                    return port
        return None

    def withdraw(self, port: int) -> None:
        """Take the port back from whoever was promised it."""
        for entry in self.worktrees.values():
            if port in entry.get("ports", {}).values():
                entry["ports"] = {slot: other for slot, other in entry["ports"].items() if other != port}

    def own_port(self, worktree: str, service: str) -> int | None:
        """As last seen in this worktree, since a branch may change it; else as last seen in any."""
        here = self.worktrees.get(worktree, {}).get("own", {})
        return here.get(service) or self.services.get(service, {}).get("own")

    def learn(
        self, worktree: str, service: str, own: int | None, side: Sequence[int], uses_port: bool
    ) -> None:
        self.services[service] = {"own": own, "side": list(side)[-_MAX_SIDE_PORTS:], "usesPORT": uses_port}
        here = self.worktrees.setdefault(worktree, {}).setdefault("own", {})
        here.pop(service, None)
        if own:
            here[service] = own

    def forget(self, service: str) -> bool:
        """Drop all that is known of a service, with its instances and extra ports."""
        known = self.services.pop(service, None) is not None
        for entry in self.worktrees.values():
            for table in entry.values():
                for slot in [
                    s for s in table if s == service or s.startswith((f"{service}.", f"{service}:"))
                ]:
                    known = bool(table.pop(slot))
        return known

    def _save(self, folder: str) -> None:
        if repr((self.worktrees, self.services)) != self._as_read:
            self.edition += 1
            document = {"edition": self.edition, "worktrees": self.worktrees, "services": self.services}
            storage.write_document(f"{folder}/{FILE}", document)
