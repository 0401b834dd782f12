"""The worktree that a merge is made and tested in. It has its own runtime, and nothing of it is kept."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from wtrun.errors import WtrunError
from wtrun.evidence import apart, repository
from wtrun.project.worktree import Worktree
from wtrun.runtime import control
from wtrun.runtime.messages import say
from wtrun.runtime.workspace import Workspace
from wtrun.storage import list_folder, remove
lazy from wtrun.runtime.database_admin import Admin

_PARENT_START, _FOLDER = "wtrun-scratch-", "wtrun-integrate"
# A commit hook would run before `setup` has installed what it needs, and a recorded resolution is no test.
_PLAIN = ("-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false", "-c", "maintenance.auto=false")


def is_scratch(worktree: Worktree) -> bool:
    parent, folder = os.path.split(worktree.root)
    return not worktree.is_main and folder == _FOLDER and os.path.basename(parent).startswith(_PARENT_START)


@contextmanager
def checked_out(workspace: Workspace, commit: str) -> Iterator[str]:
    """Its root. The caller holds the integration lock, so any other scratch worktree is a leftover."""
    _clear_all(workspace)
    parent = os.path.realpath(tempfile.mkdtemp(prefix=_PARENT_START))
    root = f"{parent}/{_FOLDER}"

    def clear() -> None:
        _clear_all(workspace)
        shutil.rmtree(parent, ignore_errors=True)

    with apart.afterwards(clear):
        # From the common folder, as a new worktree would copy this one's sparse checkout.
        common = workspace.worktree.repository.git_folder or workspace.worktree.root
        whole = ("-c", "core.sparseCheckout=false", "--git-dir=.")
        repository.run(common, *_PLAIN, *whole, "worktree", "add", "--quiet", "--detach", root, commit)
        yield root


def merge(root: str, commit: str, message: str) -> list[str]:
    """The files in conflict, if any."""
    try:
        repository.run(root, *_PLAIN, "merge", "--quiet", "--ff", "--no-edit", "-m", message, commit)
    except repository.GitError:
        conflicts = repository.run(root, "diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        if not conflicts:
            raise
        return conflicts
    return []


def _clear_all(workspace: Workspace) -> None:
    for worktree in filter(is_scratch, workspace.worktree.repository.worktrees()):
        entries = [
            entry
            for entry in workspace.registry.entries()
            if _owns(worktree, entry.record.get("worktreeName"))
        ]
        control.stop(workspace, entries)
        _drop_databases(workspace, worktree)
        _forget(workspace, worktree)
        shutil.rmtree(os.path.dirname(worktree.root), ignore_errors=True)
        # Not `git worktree prune`, which would also forget the user's worktrees on unmounted disks.
        shutil.rmtree(worktree.admin_folder or "", ignore_errors=True)


def _owns(worktree: Worktree, name: str | None) -> bool:
    """A fresh_db gate may have run under a longer name."""
    return (name or "").startswith(worktree.name)


def _drop_databases(workspace: Workspace, worktree: Worktree) -> None:
    admin = Admin(workspace)
    for entry in admin.ledger.entries():
        try:
            if _owns(worktree, entry.owner.name) and not admin.drop(entry):
                admin.ledger.forget(entry)
        except WtrunError as error:
            say(f"{error}\n  it is left for: wtrun gc --databases")


def _forget(workspace: Workspace, worktree: Worktree) -> None:
    with workspace.editing() as assignments:
        for name in [name for name in assignments.worktrees if _owns(worktree, name)]:
            del assignments.worktrees[name]
    for kind in ("logs", "checks", "names"):
        folder = f"{workspace.registry.writable}/{kind}"
        for name in list_folder(folder):
            if _owns(worktree, name):
                remove(f"{folder}/{name}")
                shutil.rmtree(f"{folder}/{name}", ignore_errors=True)
