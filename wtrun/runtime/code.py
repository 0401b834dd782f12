"""Which code a process started from: a commit, and a fingerprint of each file that differed from it."""

import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
lazy import hashlib

from wtrun.project import git, paths
from wtrun.project.worktree import Worktree
from wtrun.registry.record import Record

MAX_FILES = 500
_MAX_HASHED_BYTES = 32 << 20  # For one snapshot. Files past it are known by their size and time.
_BY_STAMP = "stamp "
_UNKNOWN = "unknown"
_NOT_CODE = ("node_modules", "__pycache__", "venv")


def snapshot(worktree: Worktree, since: int | None = None) -> Record:
    """`since` is when a reloader started the new listener, which may have missed any later edit."""
    at = time.time_ns()
    found = git.status(worktree.root) if worktree.repository.git_folder else outside_git(worktree.root)
    if found is None:
        return {"branch": None, "sha": None, "dirty": None, "code": None}
    in_git = bool(worktree.repository.git_folder)
    files = _fingerprints(worktree.root, found.changed, since) if len(found.changed) <= MAX_FILES else None
    code = {"at": since or at, "git": in_git, "sha": found.sha, "files": files}
    dirty = bool(found.changed) if in_git else None
    return {"branch": found.branch, "sha": found.sha, "dirty": dirty, "code": code}


def changes(code: Mapping[str, Any], root: str, now: git.Status, within: Sequence[str]) -> list[str] | None:
    """Where the files under `root`, any worktree's, differ from a snapshot. None if that is not known."""
    files = code["files"]
    committed = git.differences(root, code["sha"], now.sha)
    if files is None or committed is None:
        return None
    dirty = set(now.changed)

    def differs(path: str) -> bool:
        if path in files:
            return not _still_is(f"{root}/{path}", files[path])
        if path in committed and path in dirty:  # As after `git reset`: the two changes may cancel.
            return not _still_is(f"{root}/{path}", committed[path])
        return True

    return list(filter(differs, paths.select({*files, *committed, *dirty}, within)))


def outside_git(root: str) -> git.Status | None:
    """With no git to ask, every file counts as untracked. None if there are too many."""
    found = list(islice(_walk(root, ""), MAX_FILES + 1))
    files = [path for path in found if not path.endswith("/")]
    return git.Status(None, None, [], files) if len(found) <= MAX_FILES else None


def _walk(root: str, folder: str) -> Iterator[str]:
    try:
        with os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield folder + entry.name
                elif entry.name[0] != "." and entry.name not in _NOT_CODE:
                    yield f"{folder}{entry.name}/"
                    yield from _walk(root, f"{folder}{entry.name}/")
    except OSError:
        return


def _fingerprints(root: str, changed: list[str], since: int | None) -> dict[str, str | None]:
    prints: dict[str, str | None] = {}
    allowance = _MAX_HASHED_BYTES
    for path in changed:
        found = _lstat(f"{root}/{path}")
        if found is None:
            prints[path] = None
        elif since and found.st_ctime_ns > since:
            prints[path] = _UNKNOWN
        elif found.st_size > allowance:
            prints[path] = _stamp(found)
        else:
            allowance -= found.st_size
            prints[path] = _content(f"{root}/{path}", found)
    return prints


def _still_is(path: str, fingerprint: str | None) -> bool:
    found = _lstat(path)
    if found is None or fingerprint is None:
        return found is None and fingerprint is None
    if fingerprint.startswith(_BY_STAMP):
        return fingerprint == _stamp(found)
    return found.st_size <= _MAX_HASHED_BYTES and fingerprint == _content(path, found)


def _content(path: str, found: os.stat_result) -> str:
    """The mode and object id that git would give it, so that a file can be compared with a commit's."""
    try:
        if stat.S_ISLNK(found.st_mode):
            mode, content = "120000", os.fsencode(os.readlink(path))
        elif stat.S_ISREG(found.st_mode):
            with open(path, "rb") as file:
                mode, content = "100755" if found.st_mode & stat.S_IXUSR else "100644", file.read()
        elif os.path.exists(f"{path}/.git") and (inner := git.status(path)):
            edits = _fingerprints(path, inner.changed[:MAX_FILES], None)
            mode, content = "160000", ascii((inner.sha, edits, len(inner.changed))).encode()
        else:
            return "not a file"
    except OSError:
        return _stamp(found)
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
    return f"{mode} {blob.hexdigest()}"


def _stamp(found: os.stat_result) -> str:
    return f"{_BY_STAMP}{found.st_size} {found.st_ctime_ns}"


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
