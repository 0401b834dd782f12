"""Where each of the repository's services is reached from this worktree, running or not."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wtrun.errors import ConfigError, LaunchError
from wtrun.ports.assignments import DEFAULT_RANGE, Assignments
from wtrun.registry.registry import Entry
from wtrun.runtime.workspace import Workspace
lazy from wtrun.ports.reservation import is_free


class Place(NamedTuple):
    port: int
    own: int | None  # The port that it would use without wtrun
    is_unseen: bool = False  # It has never listened, so its own port is still unknown.


def places(workspace: Workspace, borrowed: Mapping[str, Entry]) -> dict[str, Place]:
    """By slot: a service's name, or SERVICE:NAME for one of its extra ports."""
    assignments = workspace.assignments()
    live = [entry for entry in workspace.services() if entry.record["slot"] not in borrowed]
    live += borrowed.values()
    own = own_ports(workspace, assignments, live)
    ports = {name: service.pin for name, service in workspace.config.services.items() if service.pin}
    ports |= {slot: port for entry in live for slot, port in held_ports(entry).items()}
    ports |= _promised(workspace, assignments, [slot for slot in own if slot not in ports])
    uses_port = {name for name, known in assignments.services.items() if known["usesPORT"]}
    return {slot: Place(ports[slot], own[slot], not own[slot] and slot not in uses_port) for slot in own}


def own_ports(workspace: Workspace, assignments: Assignments, live: Iterable[Entry]) -> dict[str, int | None]:
    """Every slot that is declared or has been run before."""
    own = {name: assignments.own_port(workspace.worktree.name, name) for name in assignments.services}
    for name, service in workspace.config.services.items():
        if service.expects_listener or name in own:
            own[name] = service.port or own.get(name)
        own |= {f"{name}:{extra}": port for extra, port in service.ports.items()}
    for record in (entry.record for entry in live):
        if record["ownPort"] or record["group"] in own:
            own[record["group"]] = record["ownPort"] or own[record["group"]]
        own |= {f"{record['group']}:{extra}": port for extra, port in record["ownPorts"].items()}
    return own


def held_ports(entry: Entry) -> dict[str, int]:
    record = entry.record
    extras = {f"{record['slot']}:{extra}": port for extra, port in record["ports"].items()}
    return {record["slot"]: record["port"] or 0, **extras}


def seed(workspace: Workspace, slot: str) -> str:
    return f"{workspace.worktree.repository.key}/{workspace.worktree.name}/{slot}"


def port_range(workspace: Workspace) -> Sequence[int]:
    text = workspace.shell.get("WTRUN_PORT_RANGE", "").strip()
    if not text:
        return workspace.config.port_range or DEFAULT_RANGE
    found = re.fullmatch(r"([0-9]{1,5}) *- *([0-9]{1,5})", text)
    if not found or not 0 < int(found[1]) <= int(found[2]) < 65536:
        raise ConfigError(f"WTRUN_PORT_RANGE is {text!r}", "write it as LOW-HIGH, such as 20000-32767")
    return int(found[1]), int(found[2])


def no_port_left(workspace: Workspace) -> LaunchError:
    low, high = port_range(workspace)
    return LaunchError(
        f"every port from {low} to {high} is in use",
        "stop some services, or widen port_range in wtrun.toml or WTRUN_PORT_RANGE",
    )


def _promised(workspace: Workspace, assignments: Assignments, slots: Sequence[str]) -> dict[str, int]:
    if all(assignments.port(workspace.worktree.name, slot) for slot in slots):
        return _promise(workspace, assignments, slots)
    try:
        with workspace.editing() as current:
            return _promise(workspace, current, slots)
    except LaunchError, OSError:  # With nowhere to write, the same choice is made again next time.
        return _promise(workspace, assignments, slots)


def _promise(workspace: Workspace, assignments: Assignments, slots: Sequence[str]) -> dict[str, int]:
    ports = {}
    for slot in slots:
        port = assignments.port(workspace.worktree.name, slot)
        if not port:
            port = assignments.choose(seed(workspace, slot), port_range(workspace), is_free)
            if not port:
                raise no_port_left(workspace)
            assignments.assign(workspace.worktree.name, slot, port)
        ports[slot] = port
    return ports
