"""Getting a slot the port that it was promised, or a new one if that has been taken."""

import time

from wtrun.errors import LaunchError
from wtrun.ports.assignments import Assignments
from wtrun.ports.reservation import Reservation
from wtrun.runtime import places
from wtrun.runtime.messages import Say
from wtrun.runtime.workspace import Workspace
lazy from wtrun.runtime.owners import owner_of


def reserve(
    workspace: Workspace, assignments: Assignments, slot: str, loopback: bool, say: Say
) -> Reservation:
    promised = assignments.port(workspace.worktree.name, slot)
    if promised and (reservation := _take_patiently(promised, loopback)):
        return reservation
    return move(workspace, assignments, slot, loopback, say)


def move(workspace: Workspace, assignments: Assignments, slot: str, loopback: bool, say: Say) -> Reservation:
    promised = assignments.port(workspace.worktree.name, slot)
    reservation = reserve_any(workspace, assignments, slot, loopback, avoid=promised)
    assignments.withdraw(reservation.port)
    assignments.assign(workspace.worktree.name, slot, reservation.port)
    if promised:
        holder = _holder(workspace, promised)
        say(f"{slot} moves to port {reservation.port}, as {promised} is taken by {holder}")
    return reservation


def reserve_any(
    workspace: Workspace, assignments: Assignments, slot: str, loopback: bool, avoid: int | None = None
) -> Reservation:
    taken: list[Reservation] = []

    def take(port: int) -> bool:
        if port != avoid and (reservation := Reservation.take(port, loopback=loopback)):
            taken.append(reservation)
        return bool(taken)

    if not assignments.choose(places.seed(workspace, slot), places.port_range(workspace), take):
        raise places.no_port_left(workspace)
    return taken[0]


def pin(workspace: Workspace, name: str, port: int, loopback: bool) -> Reservation:
    if reservation := _take_patiently(port, loopback):
        return reservation
    raise pin_taken(workspace, name, port)


def pin_taken(workspace: Workspace, name: str, port: int) -> LaunchError:
    return LaunchError(
        f"{name} is pinned to port {port}, which is taken by {_holder(workspace, port)}",
        "stop that, or leave out the pin",
    )


def _take_patiently(port: int, loopback: bool) -> Reservation | None:
    """Another wtrun that only looks at the port's lock holds it for an instant."""
    for pause in (0.002, 0.01, 0.04):
        if reservation := Reservation.take(port, loopback=loopback):
            return reservation
        time.sleep(pause)
    return None


def _holder(workspace: Workspace, port: int) -> str:
    owner = owner_of(workspace, port)
    return owner.description if owner else "another program"
