"""Asking git itself. Not through subprocess: importing it takes longer than git does."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wtrun.project.worktree import Worktree

# A git hook sets these for its own worktree, and they would override -C.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_AT_ONCE = 16
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class Status(NamedTuple):
    branch: str | None
    sha: str | None  # None before the first commit.
    edited: list[str]  # Tracked files that differ from the commit, staged or not.
    untracked: list[str]

    @property
    def changed(self) -> list[str]:
        return self.edited + self.untracked


def environment() -> dict[str, str]:
    return without_aim(os.environ)


def without_aim(env: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in env.items() if key not in _AIMING}


def ask(root: str, *arguments: str) -> str | None:
    """git's output, or None if it failed."""
    return next(ask_each([root], *arguments))


def ask_each(roots: Iterable[str], *arguments: str) -> Iterator[str | None]:
    """The same question in many folders, several at a time."""
    env = environment()
    running: deque[tuple[int | None, int]] = deque()
    for root in roots:
        running.append(_start(["git", "--no-optional-locks", "-C", root, *arguments], env))
        if len(running) == _AT_ONCE:
            yield _answer(*running.popleft())
    while running:
        yield _answer(*running.popleft())


def branch(worktree: Worktree) -> str | None:
    name = ask(worktree.root, "branch", "--show-current") if worktree.repository.git_folder else None
    return (name or "").rstrip("\n") or None


def status(root: str) -> Status | None:
    return statuses([root])[0]


def statuses(roots: Sequence[str]) -> list[Status | None]:
    return [None if text is None else _parse_status(text) for text in ask_each(roots, *_STATUS)]


def differences(root: str, old: str | None, new: str | None) -> dict[str, str | None] | None:
    """The paths that differ between two commits or trees, each with its old "MODE OBJECT" if it had one.

    None stands for the empty tree. The result is None if git no longer has one of the two.
    """
    if old == new:
        return {}
    empty = "" if old and new else (ask(root, "hash-object", "-t", "tree", os.devnull) or "").strip()
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    text = ask(root, "diff-tree", *options, old or empty, new or empty, "--")
    if text is None:
        return None
    parts = text.split("\0")
    rows = zip(parts[1::2], (line[1:].split() for line in parts[0::2]), strict=False)
    return {path: None if row[4] == "A" else f"{row[0]} {row[2]}" for path, row in rows}


def _start(argv: list[str], env: dict[str, str]) -> tuple[int | None, int]:
    output, output_end = os.pipe()
    streams = [
        (os.POSIX_SPAWN_DUP2, output_end, 1),
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]
    try:
        return os.posix_spawnp("git", argv, env, file_actions=streams), output
    except OSError:
        return None, output
    finally:
        os.close(output_end)


def _answer(pid: int | None, output: int) -> str | None:
    with open(output, "rb", buffering=0) as reader:
        text = os.fsdecode(reader.read())
    try:
        return text if pid and os.waitpid(pid, 0)[1] == 0 else None
    except ChildProcessError:  # The caller left SIGCHLD ignored, so the status is lost.
        return text or None


def _parse_status(text: str) -> Status:
    headers: dict[str, str] = {}
    edited: list[str] = []
    untracked: list[str] = []
    for line in text.split("\0")[:-1]:
        if line[0] == "#":
            key, _, headers[key] = line[2:].partition(" ")
            continue
        path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1]
        if line[0] != "?":
            edited.append(path)
        elif not path.endswith("/") and "__pycache__/" not in path:
            # A nested checkout is not this one's code, nor is the bytecode that running it leaves.
            untracked.append(path)
    head, sha = headers["branch.head"], headers["branch.oid"]
    return Status(
        None if head == "(detached)" else head, None if sha == "(initial)" else sha, edited, untracked
    )
