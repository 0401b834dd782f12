"""What runs from this repository's worktrees, with wtrun or without."""

import os
from collections.abc import Iterator

from wtrun.onboarding.doctor.finding import Finding, fine, warning
from wtrun.ports import listeners
from wtrun.process import system, tree
from wtrun.project.worktree import ancestors
from wtrun.runtime import report
from wtrun.runtime.workspace import Workspace


def registry(workspace: Workspace) -> Iterator[Finding]:
    records = [entry.record for entry in workspace.registry.services()]
    folder = workspace.registry.writable
    is_fallback = workspace.worktree.repository.git_folder and folder != workspace.registry.folders[0]
    cause = ", because git's folder cannot hold it" if is_fallback else ""
    yield fine(f"it is in {folder}{cause}; services running: {len(records)}")
    if dead := len(list(workspace.registry.entries(live=False))):
        yield warning(f"records left by launches that were killed: {dead}", "wtrun gc")
    worktrees = {w.name for w in workspace.worktree.repository.worktrees()} | {workspace.worktree.name}
    for record in records:
        if record["worktreeName"] not in worktrees:
            yield warning(
                f"{record['service']} still runs for {record['worktree']}, which is gone", "wtrun gc"
            )


def unmanaged_servers(workspace: Workspace) -> Iterator[Finding]:
    roots = {os.path.realpath(worktree.root) for worktree in workspace.worktree.repository.worktrees()}
    ours = {pid for entry in workspace.registry.entries() for pid in report.processes(entry.record)}
    ours |= {
        record["supervisor"][0]
        for e in workspace.registry.services()
        if report.is_in_reach(record := e.record)
    }
    homes = {pid: root for pid in set(system.all_pids()) - ours if (root := _worktree_of(pid, roots))}
    ports: dict[int, set[int]] = {}
    for listener in listeners.held_by(homes):
        ports.setdefault(listener.pid, set()).add(listener.port)
    found = [_unmanaged(pid, held, homes[pid]) for pid, held in ports.items() if not _was_launched(pid)]
    yield from found or [fine("none runs from this repository without wtrun")]


def _worktree_of(pid: int, roots: set[str]) -> str | None:
    """The nearest checkout, so that an unrelated repository inside a worktree does not count."""
    for folder in ancestors(system.folder(pid) or "/"):
        if folder in roots:
            return folder
        if os.path.exists(f"{folder}/.git"):
            return None
    return None


def _was_launched(pid: int) -> bool:
    """A sandbox's pids are not those in its records, but the mark is the same."""
    return tree.MARK in system.environment(pid)


def _unmanaged(pid: int, ports: set[int], root: str) -> Finding:
    """Without its command line, which may hold a password."""
    status = system.status(pid)
    program, numbers = status.name if status else "a process", ", ".join(map(str, sorted(ports)))
    return warning(
        f"{program} (pid {pid}) listens on {numbers} from {root}, and wtrun did not start it",
        "stop it, and start it there as: wtrun NAME -- COMMAND",
    )
