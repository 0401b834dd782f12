"""The exact tree that a run tested, and whether it held still."""

import os
import tempfile
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from wtrun.evidence import repository
from wtrun.project import git
from wtrun.project.worktree import Worktree
from wtrun.runtime import code

_MAX_LISTED = 1000
_PLAIN = ("-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.hooksPath=/dev/null")


class _Tree(NamedTuple):
    id: str | None = None  # None outside git
    entries: frozenset[str] = frozenset()  # "MODE TYPE OBJECT\tPATH"
    uncommitted: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    status: git.Status | None
    tree: _Tree
    stamps: dict[str, tuple[int, int]]


class TestedTree:
    """Made before the run."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._snapshot = code.snapshot(worktree)["code"]
        self._before = self._read()

    def document(self) -> dict[str, Any]:
        """The tree as it was at the start, and what has happened to it since."""
        before, after = self._before, self._read()
        status = before.status or git.Status(None, None, [], [])
        dirty = {*status.changed, *before.tree.uncommitted} if before.tree.id else set()
        changed = self._changes(after)
        touched = {path for path, _ in before.stamps.items() ^ after.stamps.items()}
        return {
            "worktree": self._worktree.root,
            "worktreeName": self._worktree.name,
            "branch": status.branch,
            "sha": status.sha,
            "tree": before.tree.id,
            "dirty": bool(dirty) if before.tree.id else None,
            "dirtyFiles": sorted(dirty)[:_MAX_LISTED],
            "dirtyCount": len(dirty),
            "changedDuringRun": bool(changed) if before.status and after.status else None,
            "changedFiles": sorted(changed)[:_MAX_LISTED],
            "rewrittenFiles": sorted(touched - changed)[:_MAX_LISTED],
        }

    def _changes(self, after: _Reading) -> set[str]:
        """The snapshot also sees what no tree holds: edits within a submodule, and files outside git."""
        changed = _differing(self._before.tree.entries, after.tree.entries)
        if self._snapshot and after.status:
            changed.update(code.changes(self._snapshot, self._worktree.root, after.status, ["."]) or ())
        return changed

    def _read(self) -> _Reading:
        root = self._worktree.root
        if not self._worktree.repository.git_folder:
            found = code.outside_git(root)
            return _Reading(found, _Tree(), _stamps(root, found.changed if found else []))
        status = repository.status(self._worktree)
        tracked = repository.run(root, "ls-files", "-z", "-v").split("\0")[:-1]
        # git status does not look at files marked assume-unchanged or skip-worktree.
        marked = (row[2:] for row in tracked if row[0] == "S" or row[0].islower())
        hidden = [path for path in marked if os.path.lexists(f"{root}/{path}")]
        stamps = _stamps(root, [row[2:] for row in tracked] + status.untracked)
        return _Reading(status, _tree(self._worktree, status.sha, status.changed + hidden), stamps)


def _tree(worktree: Worktree, sha: str | None, changed: list[str]) -> _Tree:
    """What `git add -A && git write-tree` would give. The repository's index and objects are left alone."""
    committed = _entries(worktree.root, sha) if sha else frozenset()
    if sha and not changed:
        return _Tree(repository.run(worktree.root, "rev-parse", f"{sha}^{{tree}}"), committed)
    with tempfile.TemporaryDirectory(prefix="wtrun-tree-") as folder:
        os.makedirs(f"{folder}/objects/info")
        with open(f"{folder}/objects/info/alternates", "wb") as alternates:
            alternates.write(os.fsencode(f"{worktree.repository.git_folder}/objects\n"))
        aside = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_OBJECT_DIRECTORY": f"{folder}/objects"}
        run = partial(repository.run, worktree.root, *_PLAIN, env=aside)
        run("read-tree", sha or "--empty")
        options = ("--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        run("update-index", *options, feed="".join(f"{path}\0" for path in changed))
        tree = run("write-tree", "--missing-ok")
        entries = _entries(worktree.root, tree, aside)
    return _Tree(tree, entries, frozenset(_differing(committed, entries)))


def _entries(root: str, tree: str, env: dict[str, str] | None = None) -> frozenset[str]:
    return frozenset(repository.run(root, "ls-tree", "-r", "-z", tree, env=env).split("\0")[:-1])


def _differing(old: frozenset[str], new: frozenset[str]) -> set[str]:
    return {entry.partition("\t")[2] for entry in old ^ new}


def _stamps(root: str, files: list[str]) -> dict[str, tuple[int, int]]:
    """A file that was edited and put back has its old content, but not its old time."""
    stamps = {}
    for path in files:
        with suppress(OSError):
            found = os.lstat(f"{root}/{path}")
            stamps[path] = found.st_mtime_ns, found.st_size
    return stamps
