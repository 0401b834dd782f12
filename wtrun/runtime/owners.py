"""Who is behind a port: one of wtrun's services, in any repository, or some other process."""

from typing import NamedTuple

from wtrun.ports import locks
from wtrun.process import system
from wtrun.registry.record import Record
from wtrun.registry.registry import Entry
from wtrun.runtime import report
from wtrun.runtime.workspace import Workspace
lazy from wtrun.ports import listeners


class Owner(NamedTuple):
    entry: Entry | None = None
    pid: int | None = None
    program: str | None = None
    folder: str | None = None

    @property
    def description(self) -> str:
        if self.entry:
            return f"{self.entry.record['service']} of {self.entry.record['worktree']}"
        if not self.pid:
            return "a process that this user cannot see"
        return f"{self.program} (pid {self.pid}{f', in {self.folder}' if self.folder else ''})"


def ports_of(record: Record) -> set[int]:
    real = record["listener"]["port"] if record["listener"] else 0
    return {record["port"] or 0, real, *record["ports"].values(), *record["otherPorts"]} - {0}


def owner_of(workspace: Workspace, port: int) -> Owner | None:
    entry = _registered(workspace, port)
    if not entry:
        return outsider_on(port)
    record = entry.record
    confirmed = port not in record["otherPorts"] and report.is_listening(record)
    if confirmed or not report.is_in_reach(record) or (record["url"] and not record["verified"]):
        return Owner(entry)
    # The record alone proves nothing: under lease, someone else may have got the port.
    outsider = outsider_on(port)
    if outsider and outsider.pid not in report.processes(record) | {record["supervisor"][0]}:
        return outsider
    return Owner(entry) if outsider or port not in record["otherPorts"] else None


def outsider_on(port: int) -> Owner | None:
    for listener in sorted(listeners.on_port(port), key=lambda listener: not listener.pid):
        status = system.status(listener.pid)
        return Owner(None, listener.pid, status.name, system.folder(listener.pid)) if status else Owner()
    return None


def _registered(workspace: Workspace, port: int) -> Entry | None:
    stem = locks.holder(port)
    entry = Entry.read(stem) if stem else None
    if entry and "service" in entry.record and entry.is_live():
        return entry
    return next((entry for entry in workspace.registry.services() if port in ports_of(entry.record)), None)
