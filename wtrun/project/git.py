"""Asking git itself."""

import os
from typing import NamedTuple

from wtrun.project.worktree import Worktree

# A git hook sets these for its own worktree, and they would override -C.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Code(NamedTuple):
    branch: str | None = None
    sha: str | None = None
    changed: list[str] | None = None  # Edited and untracked paths; None if git could not say.


def environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _AIMING}


def ask(root: str, *arguments: str) -> str | None:
    """git's output, or None if it failed. Not subprocess: importing it takes longer than git does."""
    output, output_end = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, output_end, 1),
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    with open(output, "rb") as reader:
        try:
            argv = ["git", "--no-optional-locks", "-C", root, *arguments]
            pid = os.posix_spawnp("git", argv, environment(), file_actions=streams)
        except OSError:
            return None
        finally:
            os.close(output_end)
        text = os.fsdecode(reader.read())
    return text if os.waitpid(pid, 0)[1] == 0 else None


def branch(worktree: Worktree) -> str | None:
    name = ask(worktree.root, "branch", "--show-current") if worktree.repository.git_folder else None
    return (name or "").rstrip("\n") or None


def code(worktree: Worktree) -> Code:
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
    status = ask(worktree.root, "status", *options) if worktree.repository.git_folder else None
    if status is None:
        return Code()
    lines = status.split("\0")[:-1]
    headers = dict(line[2:].split(" ", 1) for line in lines if line[0] == "#")
    fields_before_path = {"1": 8, "u": 10, "?": 1}
    changed = [line.split(" ", fields_before_path[line[0]])[-1] for line in lines if line[0] != "#"]
    head, sha = headers["branch.head"], headers["branch.oid"]
    return Code(
        None if head == "(detached)" else head,
        None if sha == "(initial)" else sha,
        [path for path in changed if not path.endswith("/")],  # A nested checkout is not this one's code.
    )
