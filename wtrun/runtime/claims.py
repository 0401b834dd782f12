"""Claiming names, ports and queues for a set of services before any of them starts."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from wtrun.errors import ConfigError, LaunchError
from wtrun.process.spawn import allow_many_files
from wtrun.registry.registration import lock_name
from wtrun.registry.registry import Entry
from wtrun.runtime.environment import Environment
from wtrun.runtime.instance import Instance
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace

_PATIENCE = 30.0


class Claims(NamedTuple):
    launches: list[Launch]
    kept: list[Entry]  # Running here already


def claim(workspace: Workspace, options: Options, instances: Sequence[Instance]) -> Claims:
    """All or nothing."""
    if both := [instance.name for instance in instances if instance.service.name in options.uses]:
        raise ConfigError(f"{both[0]} cannot be both started here and borrowed", "leave out one of the two")
    allow_many_files()
    workspace.worktree.keep_name()
    wanted = [Launch(workspace, options, instance) for instance in instances]
    with ExitStack() as undo:
        claims = _take_names_and_ports(workspace, wanted, undo)
        if claims.launches:
            environment = Environment(workspace, options, say)
            environment.starting = {launch.port for launch in claims.launches}
            for launch in claims.launches:
                launch.prepare(environment)
            for launch in claims.launches:
                if launch.instance.service.worker:
                    _take_queue(launch)
        undo.pop_all()
    return claims


def _take_names_and_ports(workspace: Workspace, wanted: list[Launch], undo: ExitStack) -> Claims:
    deadline = time.monotonic() + _PATIENCE
    while True:
        sweep(workspace.registry)
        with workspace.editing() as assignments, ExitStack() as unused:
            live = {entry.record["slot"]: entry for entry in workspace.services() if not _is_leaving(entry)}
            kept = [live[launch.instance.slot] for launch in wanted if launch.instance.slot in live]
            launches = [launch for launch in wanted if launch.instance.slot not in live]
            locks = _lock_names(workspace, launches, unused)
            if len(locks) == len(launches):
                for launch in launches:
                    undo.callback(launch.release_ports)
                    launch.reserve(assignments, say)
                unused.pop_all()
                for launch, lock in zip(launches, locks, strict=True):
                    launch.publish(lock)
                    undo.callback(launch.registration.withdraw)
                return Claims(launches, kept)
        if time.monotonic() > deadline:
            raise LaunchError(f"{launches[len(locks)].name} is still stopping", "see it with: wtrun ps")
        time.sleep(0.01)


def _is_leaving(entry: Entry) -> bool:
    return entry.record["state"] == "stopping"


def _lock_names(workspace: Workspace, launches: list[Launch], unused: ExitStack) -> list[int]:
    """As many as can be had. A name with no live record is held by a launch on its way out."""
    locks = []
    for launch in launches:
        if (lock := lock_name(workspace.registry, workspace.worktree.name, launch.instance.slot)) is None:
            break
        unused.callback(os.close, lock)
        locks.append(lock)
    return locks


def _take_queue(launch: Launch) -> None:
    """Where the backing store is unknown, it is taken to be the same one."""
    stores, record = list(launch.prepared.databases.stores) or ["unknown"], launch.record
    with launch.workspace.editing():
        for other in (entry.record for entry in launch.workspace.registry.services()):
            is_rival = other["worktreeName"] != record["worktreeName"] and other["queue"] == record["queue"]
            if is_rival and set(stores) & set(other["stores"]) and not launch.options.share_queue:
                raise LaunchError(
                    f"{launch.name} would share the queue {record['queue']} with {other['service']} "
                    f"of {other['worktreeName']} ({other['worktree']})",
                    "either could take the other's jobs",
                    "stop that worker, give this worktree its own store, or pass --share-queue",
                )
        launch.registration.update({"stores": stores})
