"""What one command really ran against: the services it reached, their databases, and the workers at work."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

lazy import psutil

from wtrun.project import git
from wtrun.registry.record import Record
from wtrun.registry.registry import Entry
from wtrun.runtime import code, control, database_use, report
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

OBSERVED, DECLARED = "observed", "declared"
_SHOWN = (
    *("service", "worktree", "worktreeName", "branch", "sha", "dirty", "pid", "startedAt", "port", "url"),
    *("handover", "verified", "database", "stale", "changed", "changedCount"),
)


class Testimony(NamedTuple):
    basis: str
    services: list[Document]
    workers: list[Document]
    database: Document | None  # The one that the command itself was given
    faults: list[str]  # Why its success would not count
    unreached: list[str]  # Needed, but never connected to


class _Link(NamedTuple):
    contact: Mapping[str, Any]
    caller: Record
    basis: str


class Witness:
    """Made just before the command starts."""

    def __init__(self, workspace: Workspace, lenders: Sequence[str]) -> None:
        self._workspace = workspace
        self._entries = {entry.record["launch"]: entry for entry in workspace.registry.services()}
        near = {workspace.worktree.name, *lenders}
        nearby = [entry for entry in self._entries.values() if entry.record["worktreeName"] in near]
        self._began = time.time_ns()
        # A pool's connections are older than the command, yet carry its requests.
        self._pooled = {e.record["launch"]: _open_ports(e.record) for e in nearby if e.record["reached"]}

    def testify(self, command: Record, needs: Sequence[str] | None) -> Testimony:
        """`needs` are the declared services; None stands for all that the command could find."""
        self._entries |= {entry.record["launch"]: entry for entry in self._workspace.registry.services()}
        declared = list(self._declared(command, needs))
        workers = [self._entries[link.contact["launch"]] for link in declared if link.contact["worker"]]
        from_workers = [link for entry in workers for link in self._onward(entry)]
        links = self._follow([*self._links(command, needs), *from_workers])
        used = [*filter(None, map(self._entry, links)), *workers]
        records = list({entry.record["launch"]: _with_database_seen(entry.record) for entry in used}.values())
        shown = dict(zip([record["launch"] for record in records], report.describe(records), strict=True))
        faults = [_strayed(link) for link in links if link.contact["foreign"]]
        faults += [line.partition("\n")[0] for record in records for line in database_use.warnings(record)]
        return Testimony(
            basis=OBSERVED if command["handover"] == "intercept" else DECLARED,
            services=[self._row(link, shown.get(link.contact["launch"], {})) for link in links],
            workers=self._workers([command, *records]),
            database=command["database"],
            faults=faults,
            unreached=[
                link.contact["service"] for link in declared if needs and link.contact["launch"] not in shown
            ],
        )

    def _entry(self, link: _Link) -> Entry | None:
        return self._entries.get(link.contact["launch"])

    def _follow(self, pending: list[_Link]) -> list[_Link]:
        """Each service once, nearest first. One that was reached by mistake is not followed further."""
        found: dict[object, _Link] = {}
        for link in pending:
            key, is_foreign = link.contact["launch"] or link.contact["port"], link.contact["foreign"]
            if is_foreign or key not in found:
                found[key] = link
                if (entry := self._entry(link)) and not is_foreign:
                    pending += self._onward(entry)
        return list(found.values())

    def _onward(self, entry: Entry) -> list[_Link]:
        control.flush([entry])
        return self._links(entry.record, entry.record["needs"])

    def _links(self, caller: Record, needs: Sequence[str] | None) -> list[_Link]:
        if caller["handover"] == "intercept":
            return list(self._observed(caller))
        return [link for link in self._declared(caller, needs) if not link.contact["worker"]]

    def _observed(self, caller: Record) -> Iterator[_Link]:
        for contact in caller["reached"]:
            is_own_server = not contact["service"] and contact["worktree"] == self._workspace.worktree.root
            is_current = contact["at"] >= self._began or contact["port"] in self._pooled.get(
                caller["launch"], ()
            )
            if is_current and not is_own_server:
                yield _Link(contact, caller, OBSERVED)

    def _declared(self, caller: Record, needs: Sequence[str] | None) -> Iterator[_Link]:
        for record in [entry.record for entry in self._entries.values()]:
            lender = caller["uses"].get(record["group"], caller["worktreeName"])
            if record["worktreeName"] == lender and (needs is None or record["group"] in needs):
                yield _Link({**record, "foreign": False}, caller, DECLARED)

    def _row(self, link: _Link, fields: Mapping[str, Any]) -> Document:
        """A server that is not wtrun's, or one that came and went, is known only by the contact."""
        contact = link.contact
        is_elsewhere = contact["worktreeName"] != self._workspace.worktree.name
        return {
            **{key: fields.get(key, contact.get(key)) for key in _SHOWN},
            "launch": contact["launch"],
            "basis": link.basis,
            "observed": link.basis == OBSERVED,
            "reachedBy": link.caller["service"],
            "borrowed": is_elsewhere and not contact["foreign"],
            "foreign": contact["foreign"],
            "differs": self._differences(contact["launch"]) if is_elsewhere else None,
        }

    def _differences(self, launch: str | None) -> list[str] | None:
        """Between the code that another worktree's service started from and this worktree's."""
        root, entry = self._workspace.worktree.root, self._entries.get(launch or "")
        if entry and (started := entry.record["code"]) and (now := git.status(root)):
            return code.changes(started, root, now, entry.record["paths"])
        return None

    def _workers(self, users: list[Record]) -> list[Document]:
        """Those that could take a job out of the scenario. One whose store is not known may."""
        stores = {"unknown", *(store for record in users for store in database_use.identities(record))}
        here = self._workspace.worktree.name
        records = [
            record
            for record in (entry.record for entry in self._entries.values())
            if record["worker"] and (record["worktreeName"] == here or stores.intersection(record["stores"]))
        ]
        return [
            {key: fields[key] for key in (*_SHOWN, "queue")}
            | {"launch": record["launch"], "stores": record["stores"]}
            for record, fields in zip(records, report.describe(records), strict=True)
        ]


def _with_database_seen(record: Record) -> Record:
    return record | database_use.observe(record, report.processes(record))


def _strayed(link: _Link) -> str:
    contact = link.contact
    whom = f"{contact['service'] or 'a server'} of {contact['worktreeName']} ({contact['worktree']})"
    who = "it" if link.caller["oneOff"] else link.caller["service"]
    return f"{who} reached {whom} on port {contact['port']} without borrowing it"


def _open_ports(record: Record) -> set[int]:
    ports = set()
    for pid in report.processes(record):
        with suppress(psutil.Error, OSError):
            connections = psutil.Process(pid).net_connections("tcp")
            ports |= {c.raddr.port for c in connections if c.raddr and c.status == psutil.CONN_ESTABLISHED}
    return ports
