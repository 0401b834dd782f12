"""What removed worktrees leave behind. git fires no hook for a removal, so it is found by comparison."""

import os
from contextlib import suppress
from typing import NamedTuple

from wtrun import storage
from wtrun.data.ledger import Entry, Owner
from wtrun.errors import ConfigError, WtrunError, nearest
from wtrun.project.worktree import discover
from wtrun.runtime.migrations import forget_applied
from wtrun.runtime.placement import open_ledger
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace


class Cleared(NamedTuple):
    records: list[str]  # As WORKTREE/SERVICE
    logs: list[str]  # By worktree
    ports: list[str]  # By worktree


def clear(workspace: Workspace) -> Cleared:
    """All but databases. None of it is the user's data, and all of it comes back when it is needed."""
    registry = workspace.registry
    swept = [f"{r.get('worktreeName', '?')}/{r.get('service', r['launch'])}" for r in sweep(registry)]
    with workspace.editing() as assignments:
        running = {entry.record.get("worktreeName", "") for entry in registry.entries()}
        kept = _known_to_git(workspace) | running
        ports = sorted(assignments.worktrees.keys() - kept)
        for name in ports:
            del assignments.worktrees[name]
        logs = {name for folder in registry.folders for name in _clear_files(folder, kept)}
        _forget_vanished_databases(workspace)
    return Cleared(swept, sorted(logs), ports)


def forget_service(workspace: Workspace, name: str) -> None:
    for record in (entry.record for entry in workspace.registry.services()):
        if record["group"] == name:
            raise WtrunError(
                f"{name} is running in {record['worktree']}", f"stop it there first: wtrun down {name}"
            )
    with workspace.editing() as assignments:
        known = list(assignments.services)
        if not assignments.forget(name):
            hints = [f"the nearest is {nearest(name, known)}"] if known else []
            raise ConfigError(f"wtrun remembers no service called {name}", *hints)


def abandoned_databases(workspace: Workspace) -> list[Entry]:
    """Those of removed worktrees, and throwaways whose command was killed."""
    ledger = open_ledger(workspace.registry)
    entries = ledger.entries()  # Before git's list, or a worktree added in between would seem removed.
    known = _known_to_git(workspace)
    unowned = [entry for entry in entries if entry.throwaway or _is_removed(entry.owner, known)]
    # A file that lay inside its worktree went with it.
    return [entry for entry in unowned if not ledger.is_in_use(entry.key) and not entry.is_in_worktree]


def missing_worktrees(workspace: Workspace) -> list[str]:
    """Those whose folder is not where git has it. They may be only moved or unmounted."""
    return [
        found.root for found in workspace.worktree.repository.worktrees() if not os.path.isdir(found.root)
    ]


def _forget_vanished_databases(workspace: Workspace) -> None:
    ledger = open_ledger(workspace.registry)
    entries = ledger.entries()
    known = _known_to_git(workspace)
    for entry in entries:
        if entry.is_in_worktree and _is_removed(entry.owner, known):
            ledger.forget(entry)
            forget_applied(ledger, os.path.join(entry.owner.path, entry.name))
    ledger.clear_locks(known | {entry.owner.name for entry in ledger.entries()})


def _known_to_git(workspace: Workspace) -> set[str]:
    """One that was moved, or whose disk is not mounted, is still listed."""
    return {workspace.worktree.name, *(found.name for found in workspace.worktree.repository.worktrees())}


def _is_removed(owner: Owner, known: set[str]) -> bool:
    if owner.name in known:
        return False
    try:
        # It may live on under the repository that this one is a copy of.
        return not os.path.exists(f"{owner.path}/.git") or discover(owner.path).name != owner.name
    except WtrunError:
        return False  # git pruned it while its disk was away, and now it is back.


def _clear_files(folder: str, kept: set[str]) -> list[str]:
    """Returns the worktrees whose logs went."""
    for name in storage.list_folder(f"{folder}/names"):
        if name.partition("@")[0] not in kept:
            storage.remove(f"{folder}/names/{name}")
    cleared = []
    for name in set(storage.list_folder(f"{folder}/logs")) - kept:
        for file in storage.list_folder(f"{folder}/logs/{name}"):
            storage.remove(f"{folder}/logs/{name}/{file}")
        with suppress(OSError):
            os.rmdir(f"{folder}/logs/{name}")
            cleared.append(name)
    return cleared
