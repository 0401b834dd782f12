"""Which servers a launch has connected to: the evidence in a receipt, and the alarm for a wrong one."""

import re
import time
from typing import Any

from wtrun.errors import WtrunError
from wtrun.process.loop import Loop
from wtrun.project.worktree import discover
from wtrun.registry.record import Record
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import Say
lazy from wtrun.runtime.owners import outsider_on

_MAX_KEPT = 256
_RECHECK_SECONDS = 10.0
_RECHECK_SECONDS_IF_UNUSED = 0.2
_DATABASE_PORTS = (5432, 3306, 6379)


class Contacts:
    def __init__(self, launch: Launch, loop: Loop, say: Say) -> None:
        self._launch = launch
        self._loop = loop
        self._say = say
        self._reached: dict[object, dict[str, Any]] = {}
        self._trusted_until: dict[int, float] = {}
        self._unchecked: set[int] = set()

    def reach_service(self, record: Record) -> None:
        if known := self._reached.get(record["launch"]):
            known["at"] = time.time_ns()
        elif record["launch"] != self._launch.id:
            name, lender = record["service"], record["worktreeName"]
            self._add(record["launch"], name, record["worktree"], lender, record["port"] or 0)
            if self._reached[record["launch"]]["foreign"]:
                self._warn(f"{name} of {lender} on port {record['port']}", f"--use {record['slot']}={lender}")

    def reach_port(self, port: int) -> None:
        """Who listens there is looked up after the connection has gone ahead."""
        if known := self._reached.get(port):
            known["at"] = time.time_ns()
        if self._trusted_until.get(port, 0) < time.monotonic():
            self._trusted_until[port] = time.monotonic() + _RECHECK_SECONDS
            self._unchecked.add(port)
            self._loop.call_later(0, self._check_ports)

    def flush(self) -> None:
        self._check_ports()
        self._launch.registration.update({"reached": [dict(contact) for contact in self._reached.values()]})

    def _check_ports(self) -> None:
        while self._unchecked:
            port = self._unchecked.pop()
            if owner := not self._is_database(port) and outsider_on(port):
                self._check_owner(port, owner.description, owner.folder)
            else:
                self._trusted_until[port] = time.monotonic() + _RECHECK_SECONDS_IF_UNUSED

    def _check_owner(self, port: int, description: str, folder: str | None) -> None:
        here = self._launch.workspace.worktree
        try:
            there = discover(folder) if folder else here
        except WtrunError:
            return
        if there.repository.key != here.repository.key or there.name == here.name:
            self._reached.pop(port, None)
        elif port not in self._reached:
            self._add(port, None, there.root, there.name, port)
            self._warn(f"{description} on port {port}", f"wtrun NAME --port {port} -- COMMAND")

    def _is_database(self, port: int) -> bool:
        """Its server is shared by design, whichever folder it was started in."""
        servers = " ".join(self._launch.prepared.databases.stores) + repr(self._launch.record["database"])
        return port in _DATABASE_PORTS or bool(re.search(rf":{port}\b", servers))

    def _add(self, key: object, service: str | None, root: str, worktree: str, port: int) -> None:
        own = self._launch.record
        borrowed = own["uses"].get((service or "").partition(".")[0]) == worktree
        foreign = worktree != own["worktreeName"] and not borrowed
        if len(self._reached) >= _MAX_KEPT:
            del self._reached[min(self._reached, key=lambda old: self._reached[old]["at"])]
        self._reached[key] = {
            "service": service,
            "worktree": root,
            "worktreeName": worktree,
            "port": port,
            "launch": key if service else None,
            "borrowed": borrowed,
            "foreign": foreign,
            "at": time.time_ns(),
        }
        self._loop.call_later(0, self.flush)

    def _warn(self, whom: str, remedy: str) -> None:
        purpose = "if that is meant, pass" if remedy.startswith("--use") else "for one of its own, run"
        self._say(f"{self._launch.name} reached another worktree's server, {whom}; {purpose} {remedy}")
