"""The receipt: what was run, on which code, against which processes and data, and what was left out."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from wtrun.evidence import commands, tree
from wtrun.evidence.witness import DECLARED, OBSERVED, Testimony
from wtrun.project import paths
from wtrun.runtime import database_use, staleness
from wtrun.runtime.launch import timestamp
from wtrun.runtime.one_off import Result
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

PASSED, FAILED, SKIPPED, NOT_RUN, INCOMPLETE = "passed", "failed", "skipped", "not-run", "incomplete"
EXIT_STATUS = {None: 0, PASSED: 0, FAILED: 1, INCOMPLETE: 3}


class Receipt:
    """Made before the first gate runs."""

    def __init__(self, workspace: Workspace, asked_to_borrow: Collection[str]) -> None:
        self._workspace, self._asked_to_borrow = workspace, asked_to_borrow
        self._tested = tree.TestedTree(workspace.worktree)
        self._started_at, self._began = timestamp(), time.monotonic()
        self._gates: list[Document] = []
        self._testimonies: dict[str, Testimony] = {}
        # Now, before files that the gates leave behind can make a service look stale.
        records = [entry.record for entry in workspace.services()]
        found = zip(records, staleness.annotate(records), strict=True)
        self._stale = {record["launch"]: fields for record, fields in found if fields["stale"]}

    @property
    def has_failed(self) -> bool:
        return any(gate["status"] == FAILED for gate in self._gates)

    def note(self, name: str, status: str, reason: str | None, **more: object) -> Document:
        row = {"name": name, "status": status, "reason": reason, "exitStatus": None, "seconds": None}
        self._gates.append({**row, "basis": None, **more})
        return self._gates[-1]

    def note_run(self, name: str, result: Result, testimony: Testimony, seconds: float) -> Document:
        self._testimonies[name] = testimony
        reason = "; ".join(filter(None, [commands.failure(result), *testimony.faults])) or None
        facts = {"exitStatus": result.status, "seconds": round(seconds, 2), "basis": testimony.basis}
        return self.note(name, FAILED if reason else PASSED, reason, **facts)

    def document(self, started: Collection[str] = ()) -> Document:
        """`started` are the launches that were made for the gates."""
        services = _merged({name: each.services for name, each in self._testimonies.items()})
        workers = _merged({name: each.workers for name, each in self._testimonies.items()})
        for row in (*services, *workers):
            row["startedForRun"] = row["launch"] in started
        doubts = list(dict.fromkeys(self._doubts([*services, *workers])))
        bases = {row["basis"] for row in services} | {each.basis for each in self._testimonies.values()}
        return {
            "verdict": FAILED if self.has_failed else INCOMPLETE if doubts else PASSED,
            "doubts": doubts,
            "startedAt": self._started_at,
            "seconds": round(time.monotonic() - self._began, 2),
            "gates": self._gates,
            "code": self._tested.document(),
            "services": services,
            "servicesBasis": DECLARED if DECLARED in bases else OBSERVED if bases else None,
            "data": {**self._data(services, workers), "workers": workers},
            "integration": {"status": NOT_RUN, "reason": "only this worktree's own tree was tested"},
            "leftOut": list(self._left_out(services, workers)),
        }

    def _doubts(self, used: Sequence[Document]) -> Iterator[str]:
        """Why gates that did not fail still prove less than they seem to."""
        for gate in self._gates:
            if gate["status"] == SKIPPED:
                yield f"{gate['name']} was skipped: {gate['reason']}"
        for row in used:
            name = row["service"]
            if row["launch"] in self._stale and row["stale"]:
                edits = staleness.describe(self._stale[row["launch"]])
                yield f"{name} may not have loaded what has {edits}; run: wtrun restart {name}"
            if row.get("borrowed") and row["differs"] and name.partition(".")[0] not in self._asked_to_borrow:
                whose = f"{row['worktreeName']}'s {name}"
                yield f"{whose} is borrowed, but its code differs in {paths.summary(row['differs'])}"

    def _data(self, services: Sequence[Document], workers: Sequence[Document]) -> Document:
        """The database that leads is that of the service furthest from the gate, as a rule the API."""
        holders = [(row["service"], row["database"]) for row in reversed(services) if not row["foreign"]]
        holders += [
            (row["service"], row["database"])
            for row in workers
            if row["worktree"] == self._workspace.worktree.root
        ]
        holders += [(f"gate {name}", each.database) for name, each in self._testimonies.items()]
        databases: dict[str, Document] = {}
        for holder, database in holders:
            for facts in [database, *database.get("others", ())] if database else []:
                own = {key: value for key, value in facts.items() if key != "others"}
                row = databases.setdefault(database_use.identity(facts), {**own, "givenTo": []})
                row["givenTo"] += [holder] * (holder not in row["givenTo"])
        found = sorted(databases.values(), key=lambda facts: bool(facts.get("throwaway")))
        return {
            **(found[0] if found else {"identifier": None, "migrationState": "unknown"}),
            "databases": found,
        }

    def _left_out(self, services: Sequence[Document], workers: Sequence[Document]) -> Iterator[Document]:
        for gate in self._gates:
            if gate["status"] in (SKIPPED, NOT_RUN):
                yield {"kind": "gate", "name": gate["name"], "reason": gate["reason"]}
        used = {
            (row["service"] or "").partition(".")[0]
            for row in (*services, *workers)
            if not row.get("foreign")
        }
        unreached = {name.partition(".")[0] for each in self._testimonies.values() for name in each.unreached}
        for name in dict.fromkeys([*self._workspace.config.services, *sorted(unreached)]):
            service = self._workspace.config.services.get(name)
            if name in used:
                continue
            if service and service.worker:
                yield {"kind": "worker", "name": name, "reason": "it was not consuming"}
            else:
                reason = (
                    "a gate needs it, but never connected to it" if name in unreached else "it was not used"
                )
                yield {"kind": "service", "name": name, "reason": reason}


def _merged(rows_by_gate: Mapping[str, Sequence[Document]]) -> list[Document]:
    """One row for each process, with the gates that used it."""
    merged: dict[Any, Document] = {}
    for gate, rows in rows_by_gate.items():
        for row in rows:
            key = (row["launch"] or row["port"], row["pid"], row.get("basis"), row.get("foreign"))
            merged[key] = {**row, "gates": [*merged.get(key, {}).get("gates", ()), gate]}
    return list(merged.values())
