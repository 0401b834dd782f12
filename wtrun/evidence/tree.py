"""The exact tree that a run tested, and whether it held still."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from wtrun.evidence import repository
from wtrun.project import git
from wtrun.project.worktree import Worktree
from wtrun.runtime import code

_MAX_LISTED = 1000


class _Reading(NamedTuple):
    status: git.Status | None
    tree: str | None  # None outside git.
    stamps: dict[str, tuple[int, int]]


@contextmanager
def watching(worktree: Worktree) -> Iterator["TestedTree"]:
    with tempfile.TemporaryDirectory(prefix="wtrun-tree-") as folder:
        yield TestedTree(worktree, folder)


class TestedTree:
    """Works out the id that `git add -A && git write-tree` would give, but writes only to `folder`."""

    def __init__(self, worktree: Worktree, folder: str) -> None:
        self._worktree = worktree
        self._aside = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_OBJECT_DIRECTORY": f"{folder}/objects"}
        os.makedirs(f"{folder}/objects/info")
        with open(f"{folder}/objects/info/alternates", "wb") as alternates:
            alternates.write(os.fsencode(f"{worktree.repository.git_folder}/objects\n"))
        self._snapshot = code.snapshot(worktree)["code"]
        self._before = self._read()

    def document(self) -> dict[str, Any]:
        """The tree as it was at the start, and what has happened to it since."""
        before, after = self._before, self._read()
        status = before.status or git.Status(None, None, [], [])
        dirty = {*status.changed, *self._between(status.sha, before.tree)} if before.tree else set()
        changed = self._changes(after)
        touched = {path for path, _ in before.stamps.items() ^ after.stamps.items()}
        return {
            "worktree": self._worktree.root,
            "worktreeName": self._worktree.name,
            "branch": status.branch,
            "sha": status.sha,
            "tree": before.tree,
            "dirty": bool(dirty) if before.tree else None,
            "dirtyFiles": sorted(dirty)[:_MAX_LISTED],
            "dirtyCount": len(dirty),
            "changedDuringRun": bool(changed) if before.status and after.status else None,
            "changedFiles": sorted(changed)[:_MAX_LISTED],
            "rewrittenFiles": sorted(touched - changed)[:_MAX_LISTED],
        }

    def _changes(self, after: _Reading) -> set[str]:
        """The snapshot also sees what no tree holds: edits within a submodule, and files outside git."""
        changed = set(self._between(self._before.tree, after.tree))
        if self._snapshot and after.status:
            changed.update(code.changes(self._snapshot, self._worktree.root, after.status, ["."]) or ())
        return changed

    def _read(self) -> _Reading:
        root = self._worktree.root
        if not self._worktree.repository.git_folder:
            found = code.outside_git(root)
            return _Reading(found, None, _stamps(root, found.changed if found else []))
        status = repository.status(self._worktree)
        tracked = repository.run(root, "ls-files", "-z", "-v").split("\0")[:-1]
        # git status does not look at files marked assume-unchanged or skip-worktree.
        marked = (row[2:] for row in tracked if row[0] == "S" or row[0].islower())
        hidden = [path for path in marked if os.path.lexists(f"{root}/{path}")]
        stamps = _stamps(root, [row[2:] for row in tracked] + status.untracked)
        return _Reading(status, self._write_tree(status.sha, status.changed + hidden), stamps)

    def _write_tree(self, sha: str | None, changed: list[str]) -> str:
        if sha and not changed:
            return self._git("rev-parse", f"{sha}^{{tree}}")
        self._git("read-tree", sha or "--empty")
        options = ("--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        self._git("update-index", *options, feed="".join(f"{path}\0" for path in changed))
        return self._git("write-tree", "--missing-ok")

    def _between(self, old: str | None, new: str | None) -> list[str]:
        if not old or not new:
            return []
        return self._git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new, "--").split("\0")[
            :-1
        ]

    def _git(self, *arguments: str, feed: str = "") -> str:
        plain = ("-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.hooksPath=/dev/null")
        return repository.run(self._worktree.root, *plain, *arguments, feed=feed, env=self._aside)


def _stamps(root: str, files: list[str]) -> dict[str, tuple[int, int]]:
    """A file that was edited and put back has its old content, but not its old time."""
    stamps = {}
    for path in files:
        with suppress(OSError):
            found = os.lstat(f"{root}/{path}")
            stamps[path] = found.st_mtime_ns, found.st_size
    return stamps
