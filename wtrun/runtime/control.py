"""Acting on services from another command: stopping, restarting and waiting."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence

from wtrun.errors import WtrunError, nearest
from wtrun.process import tree
from wtrun.registry.record import Record
from wtrun.registry.registry import Entry
from wtrun.runtime import report
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace
lazy from wtrun.runtime import explain

_EXTRA_SECONDS = 3.0  # For a supervisor to act, beyond its grace period
_RESTART_PATIENCE = 600.0  # It may be migrating a database.


def select(workspace: Workspace, names: Sequence[str], *, everywhere: bool = False) -> list[Entry]:
    """This worktree's live services with these names; all of them if none is given."""
    entries = workspace.registry.services() if everywhere else workspace.services()
    return [entry for entry in entries if not names or any(map(entry.is_called, names))]


def require(workspace: Workspace, names: Sequence[str]) -> list[Entry]:
    entries = select(workspace, names)
    for name in names:
        if not any(entry.is_called(name) for entry in entries):
            raise not_running(workspace, name)
    return entries


def not_running(workspace: Workspace, name: str) -> WtrunError:
    running = [entry.record["service"] for entry in workspace.services()]
    hints = [f"the nearest that is running is {nearest(name, running)}"] if running else []
    return WtrunError(f"{name} is not running in this worktree", *hints, f"to start it: wtrun run {name} -d")


def order(entry: Entry, name: str, **details: object) -> bool:
    try:
        return entry.order(json.dumps({"order": name, **details}).encode() + b"\n")
    except OSError as error:
        if name != "stop" or not _signal_supervisor(entry.record, signal.SIGTERM):
            raise WtrunError(
                f"cannot reach the supervisor of {entry.record['service']}: {error.strerror}",
                "if this is a sandbox, run the command outside it",
            ) from None
        return True


def stop(workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Dependants first. Returns once their trees are empty and their records gone."""
    remaining = list(entries)
    while remaining:
        needed = {(e.record["worktreeName"], name) for e in remaining for name in e.record["needs"]}
        wave = [
            e for e in remaining if (e.record["worktreeName"], e.record["group"]) not in needed
        ] or remaining
        _stop_together(wave)
        remaining = [entry for entry in remaining if entry not in wave]
    sweep(workspace.registry)


def restart(entries: Sequence[Entry], timeout: float) -> list[Record]:
    for entry in _ask(entries, "restart", _RESTART_PATIENCE):
        if error := entry.record["error"]:
            raise WtrunError(error, f"{entry.record['service']} was left running as it was", status=2)
    for _ in _polls(timeout):
        if ended := [entry.record["service"] for entry in entries if not entry.current()]:
            raise WtrunError(f"{ended[0]} ended after its restart", f"see why: wtrun logs {ended[0]}")
        if not (late := [entry.record for entry in entries if not report.is_up(entry.record)]):
            return [entry.record for entry in entries]
    raise _late(late[0], timeout)


def flush(entries: Sequence[Entry]) -> list[Record]:
    """Their records, with `reached` brought up to this moment. Any that has ended is left out."""
    return [entry.record for entry in _ask(entries, "flush", _EXTRA_SECONDS)]


def wait(workspace: Workspace, names: Sequence[str], timeout: float) -> list[Record]:
    """Until each is up. One that is not running yet may be about to start."""
    seen: set[str] = set()
    for _ in _polls(timeout):
        entries = select(workspace, names)
        missing = [name for name in names if not any(entry.is_called(name) for entry in entries)]
        if gone := seen.intersection(missing):
            raise WtrunError(f"{min(gone)} ended before it was ready", f"see why: wtrun logs {min(gone)}")
        seen |= {e.record["service"] for e in entries if e.record["state"] != "stopping"}
        late = [entry.record for entry in entries if not report.is_up(entry.record)]
        if not (missing or late):
            return [entry.record for entry in entries]
    raise not_running(workspace, missing[0]) if missing else _late(late[0], timeout)


def _late(record: Record, timeout: float) -> WtrunError:
    return WtrunError(*explain.not_ready(record, None, timeout))


def _ask(entries: Sequence[Entry], name: str, patience: float) -> list[Entry]:
    token = os.urandom(4).hex()
    for entry in entries:
        order(entry, name, token=token)
        _signal_supervisor(entry.record, signal.SIGCONT)

    def unanswered() -> list[Entry]:
        return [entry for entry in entries if entry.current() and token not in entry.record["answered"]]

    if not _until(lambda: not unanswered(), patience):
        raise WtrunError(
            f"the supervisor of {entries[0].record['service']} does not answer", "try: wtrun down"
        )
    return [entry for entry in entries if entry.is_live()]


def _stop_together(entries: Sequence[Entry]) -> None:
    for entry in entries:
        entry.current()
        order(entry, "stop")
        _signal_supervisor(entry.record, signal.SIGCONT)  # It may have been suspended.

    def have_ended() -> bool:
        return not any(entry.is_live() for entry in entries)

    if _until(have_ended, max(entry.record["grace"] for entry in entries) + _EXTRA_SECONDS):
        return
    for entry in entries:
        if entry.current():
            _signal_supervisor(entry.record, signal.SIGKILL)  # The sweep then stops its tree.
    if not _until(have_ended, _EXTRA_SECONDS):
        raise WtrunError("a supervisor in another sandbox or container does not answer", "stop it from there")


def _signal_supervisor(record: Record, number: int) -> bool:
    is_there = report.is_in_reach(record) and tree.is_same_process(*record["supervisor"])
    return is_there and record["supervisor"][0] != os.getpid() and tree.send(record["supervisor"][0], number)


def _until(condition: Callable[[], bool], seconds: float) -> bool:
    return any(condition() for _ in _polls(seconds))


def _polls(seconds: float) -> Iterator[None]:
    """At least once, and less often as time passes."""
    begun = time.monotonic()
    yield
    while (elapsed := time.monotonic() - begun) < seconds:
        time.sleep(min(0.002 + elapsed / 10, 0.1))
        yield
