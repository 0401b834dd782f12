"""Which services own and hold which ports, kept current at the cost of a few stat calls."""

import os
import time

from wtrun.errors import WtrunError
from wtrun.ports import assignments
from wtrun.registry.registry import Entry
from wtrun.runtime import places
from wtrun.runtime.launch import Launch
from wtrun.runtime.owners import ports_of

_TIME_GRAIN_NS = 20_000_000  # A change this soon after the last may leave a file's time as it was.


class Routes:
    def __init__(self, launch: Launch) -> None:
        self.slots_by_own_port: dict[int, list[str]] = {}
        self.entries_by_port: dict[int, Entry] = {}
        self.targets: dict[str, tuple[Entry, int]] = {}  # This worktree's, or the borrowed ones
        self.launches_here: set[str] = set()
        self._launch = launch
        folders = launch.workspace.registry.folders
        self._watched = [f"{folder}/{name}" for folder in folders for name in ("live", assignments.FILE)]
        self._stamps: list[int] | None = None

    def refresh(self) -> None:
        # access, as raising for each missing file would cost more than all the rest.
        try:
            stamps = [os.stat(path).st_mtime_ns for path in self._watched if os.access(path, os.F_OK)]
            if stamps != self._stamps:
                is_settled = time.time_ns() - max(stamps, default=0) > _TIME_GRAIN_NS
                self._read()
                self._stamps = stamps if is_settled else None
        except OSError, WtrunError:
            pass  # The last good table stands.

    def _read(self) -> None:
        workspace, uses = self._launch.workspace, self._launch.record["uses"]
        here = workspace.worktree.name
        launches = [entry for entry in workspace.registry.entries() if "service" in entry.record]
        services = [entry for entry in launches if not entry.record["oneOff"]]
        in_use = [e for e in services if e.record["worktreeName"] == uses.get(e.record["slot"], here)]
        by_own_port: dict[int, list[str]] = {}
        for slot, own in places.own_ports(workspace, workspace.assignments(), in_use).items():
            if own:
                by_own_port.setdefault(own, []).append(slot)
        self.slots_by_own_port = by_own_port
        self.entries_by_port = {port: entry for entry in services for port in ports_of(entry.record)}
        self.targets = {slot: (e, port) for e in in_use for slot, port in places.held_ports(e).items()}
        self.launches_here = {e.record["launch"] for e in launches if e.record["worktreeName"] == here}
