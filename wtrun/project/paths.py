"""The `paths` of a service or gate: folders, files and patterns, relative to the worktree's root."""

import os
from collections.abc import Iterable, Sequence
lazy from fnmatch import fnmatchcase


def select(files: Iterable[str], paths: Sequence[str]) -> list[str]:
    """The files that `paths` cover, sorted. A submodule is covered by a path that leads into it."""
    wanted = [os.path.normpath(path) for path in paths]
    if "." in wanted:
        return sorted(files)
    folders = tuple(f"{path}/" for path in wanted)
    patterns = [path for path in wanted if fixed_part(path) != path]
    parents = {parent for path in wanted for parent in _parents(fixed_part(path))}
    return sorted(
        file
        for file in files
        if f"{file}/".startswith(folders) or file in parents or (patterns and _matches(file, patterns))
    )


def fixed_part(path: str) -> str:
    """The folder that holds all that a pattern can match; a plain path is returned as it is."""
    parts = path.split("/")
    for position, part in enumerate(parts):
        if any(sign in part for sign in "*?["):
            return "/".join(parts[:position]) or "."
    return path


def summary(files: Sequence[str], limit: int = 3, count: int | None = None) -> str:
    """The first few, on one line. `count` is how many there are, if `files` is cut short already."""
    named = [file if file.isprintable() else ascii(file) for file in files[:limit]]
    more = (len(files) if count is None else count) - len(named)
    return ", ".join(named) + (f" and {more} more" if more else "")


def _parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _matches(file: str, patterns: list[str]) -> bool:
    """As in git's pathspecs, * crosses folders. As in a shell, **/ may also stand for no folder."""
    spellings = (spelling for pattern in patterns for spelling in {pattern, pattern.replace("**/", "")})
    return any(fnmatchcase(file, spelling) or fnmatchcase(file, f"{spelling}/*") for spelling in spellings)
