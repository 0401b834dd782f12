"""What this machine allows: handovers, binding ports, and sandboxes."""

import os
from collections.abc import Iterator
from contextlib import closing
from types import SimpleNamespace
from typing import cast

from wtrun.errors import LaunchError
from wtrun.onboarding.doctor.finding import Finding, error, fine, from_failure, warning
from wtrun.ports import handovers
from wtrun.ports.reservation import Reservation
from wtrun.process.loop import Loop
from wtrun.project.service import Service
from wtrun.runtime import enclosure, handover_choice, places
from wtrun.runtime.options import Options
from wtrun.runtime.sandbox import mechanism_name
from wtrun.runtime.workspace import Workspace

_UNDER_LEASE = "have each service listen on $PORT or {port}, and call the others at their NAME_URL"


def handover(workspace: Workspace) -> Iterator[Finding]:
    obstacle = _obstacle_to_intercept()
    if obstacle:
        yield warning(f"lease, because intercept cannot run here: {obstacle}", _UNDER_LEASE)
    else:
        yield fine("intercept, because a trial of its seccomp filter worked")
    folder = workspace.config.folder
    usual = handover_choice.candidates(workspace, Options(), Service("any"), folder)
    if len(usual) == 1:
        source = "WTRUN_HANDOVER" if workspace.shell.get("WTRUN_HANDOVER") else "wtrun.toml"
        yield _chosen(f"{usual[0]} is used here, as {source} asks", usual[0], obstacle)
    for name, service in workspace.config.services.items():
        own = handover_choice.candidates(
            workspace, Options(), service, os.path.join(folder, service.cwd or ".")
        )
        if own != usual and len(own) == 1:
            cause = "wtrun.toml asks" if service.handover else "its command needs"
            yield _chosen(f"{name} gets {own[0]}, as {cause}", own[0], obstacle)


def ports(workspace: Workspace) -> Iterator[Finding]:
    low, high = places.port_range(workspace)
    reservation = next(filter(None, map(Reservation.take, range(high, low - 1, -1))), None)
    if not reservation:
        raise places.no_port_left(workspace)
    reservation.close()
    yield fine(f"ports can be reserved, from {low} to {high}")


def sandbox(workspace: Workspace) -> Iterator[Finding]:
    enclosure.require_own_processes()
    records = [entry.record for entry in workspace.services()]
    for trouble in filter(None, (enclosure.short_life(), enclosure.out_of_reach(records))):
        yield from_failure(trouble)._replace(level="warning")
    try:
        yield fine(f"exec --sandbox uses {mechanism_name(workspace.worktree)}")
    except LaunchError as failure:
        yield from_failure(failure)._replace(level="warning", message="exec --sandbox is not available")


def _chosen(message: str, name: str, obstacle: str) -> Finding:
    return error(message, 'choose "auto" or "lease"') if name == "intercept" and obstacle else fine(message)


def _obstacle_to_intercept() -> str:
    """The trial that a launch makes, on a child that then exits."""
    with closing(Loop()) as loop:
        try:
            trial = handovers.load("intercept")(cast(handovers.Host, SimpleNamespace(events=loop)))
            trial.before_fork()
            pid = os.fork()
            if pid == 0:
                try:
                    trial.in_child()
                finally:
                    os._exit(0)
            trial.in_parent(pid)
        except handovers.UnavailableError as obstacle:
            return str(obstacle)
        os.waitpid(pid, 0)
    return ""
