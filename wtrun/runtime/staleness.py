"""Whether a service's files have changed since its process started."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from wtrun.project import git, paths
from wtrun.registry.record import Record
from wtrun.runtime import code

_MAX_NAMED = 50
_MAX_WALKED = 400  # Past this many files, git is the faster.
_CLOCK_LAG = 20_000_000  # File times come from a clock that moves once per kernel tick.
_SECOND = 1_000_000_000


def annotate(records: Sequence[Record]) -> list[dict[str, Any]]:
    """For each record: `stale` (None if it cannot be known), `changed` and `changedCount`."""
    newest = cache(_newest_change)
    doubtful = [
        (position, record, started)
        for position, record in enumerate(records)
        if (started := record.get("code"))
        and not all(
            newest(f"{record['worktree']}/{paths.fixed_part(path)}") < started["at"] - _CLOCK_LAG
            for path in _paths(record)
        )
    ]
    found: list[list[str] | None] = [[] if record.get("code") else None for record in records]
    roots = list({record["worktree"] for _, record, started in doubtful if started["git"]})
    statuses = dict(zip(roots, git.statuses(roots), strict=True))
    for position, record, started in doubtful:
        root = record["worktree"]
        now = statuses[root] if started["git"] else code.outside_git(root)
        changed = _changes(record, started, now) if now else None
        found[position] = changed and _without_its_database(record, changed)
    return [_fields(changed) for changed in found]


def describe(fields: Mapping[str, Any], limit: int = 3) -> str:
    """For people; empty unless stale. A server may have loaded the edits in place, so it claims no more."""
    if not fields.get("stale"):
        return ""
    return f"changed since start: {paths.summary(fields['changed'], limit, fields['changedCount'])}"


def _paths(record: Record) -> list[str]:
    return record.get("paths") or ["."]


def _fields(changed: list[str] | None) -> dict[str, Any]:
    if changed is None:
        return {"stale": None, "changed": [], "changedCount": 0}
    return {"stale": bool(changed), "changed": changed[:_MAX_NAMED], "changedCount": len(changed)}


def _changes(record: Record, started: Mapping[str, Any], now: git.Status) -> list[str] | None:
    root = record["worktree"]
    exact = code.changes(started, root, now, _paths(record))
    if exact is not None:
        return exact
    # With no full snapshot, a file's time can show that it changed, but nothing shows that none did.
    committed = git.differences(root, started["sha"], now.sha) or {}
    files = paths.select({*now.changed, *committed}, _paths(record))
    return [file for file in files if started["at"] < _newest_change(f"{root}/{file}") < float("inf")] or None


def _without_its_database(record: Record, changed: list[str]) -> list[str]:
    """A SQLite file that git does not ignore is still no code."""
    database = (record.get("database") or {}).get("identifier")
    data = {f"{database}{ending}" for ending in ("", "-wal", "-shm", "-journal")}
    return [file for file in changed if f"{record['worktree']}/{file}" not in data]


def _newest_change(path: str) -> float:
    """When anything under the path last changed; infinity if that cannot be told quickly.

    Not the modification time, which `cp -p` and `tar` set back. A deletion shows in its folder's time.
    """
    try:
        times = [os.lstat(path).st_ctime_ns]
        folders = [path] if os.path.isdir(path) else []
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if len(times) > _MAX_WALKED:
                        return float("inf")
                    if entry.name != ".git":
                        times.append(entry.stat(follow_symlinks=False).st_ctime_ns)
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
    except OSError:
        return float("inf")
    newest = max(times)
    return newest if newest % _SECOND else newest + 2 * _SECOND  # FAT and HFS+ round times down.
