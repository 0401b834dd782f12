"""What a confined command may write, whichever mechanism enforces it."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wtrun import storage
from wtrun.errors import LaunchError
from wtrun.project.worktree import Worktree, ancestors
from wtrun.registry.registry import ORDERS, Registry
from wtrun.runtime.sandbox import git_files

_USE_READ_ONLY = "or use --sandbox read-only"


class Policy(NamedTuple):
    """Every path is real and exists."""

    root: str  # Of the worktree.
    temporary: str
    shared_memory: str  # Stands in for /dev/shm.
    closed: str  # Stands in for what is hidden. Nobody may enter it.
    writable: list[str]
    protected: list[str]  # Inside the writable ones, yet read-only.
    pinned: list[str]  # Writable, but not to be renamed: a protected path lies below.
    hidden: list[str]  # They hold the FIFOs that supervisors take orders from.


def make(worktree: Worktree, scratch: str, *, may_write: bool) -> Policy:
    temporary, shared_memory, closed = f"{scratch}/tmp", f"{scratch}/shm", f"{scratch}/closed"
    os.mkdir(temporary)
    os.mkdir(shared_memory)
    os.mkdir(closed, 0)
    root = worktree.root
    is_checkout = may_write and worktree.repository.git_folder
    in_git = git_files.of_checkout(root) if is_checkout else git_files.GitFiles([], [])
    protected = _protected(worktree, in_git) if may_write else []
    pinned = {folder for path in protected for folder in ancestors(path, root)[1:-1]}
    hidden = _order_folders(worktree, in_git.folders)
    writable = [root, temporary] if may_write else [temporary]
    return Policy(root, temporary, shared_memory, closed, writable, protected, sorted(pinned), hidden)


def is_within(path: str, folder: str) -> bool:
    return os.path.commonpath((path, folder)) == folder


def _order_folders(worktree: Worktree, git_folders: list[str]) -> list[str]:
    """This repository's are made now, since a service may be started while the command runs."""
    registries = Registry(worktree.repository.git_folder, worktree.repository.key).folders
    own = [f"{registry}/{ORDERS}" for registry in registries]
    for folder in (*storage.runtime_folders(), *registries, *own):
        storage.make_private(folder)
    of_submodules = [f"{folder}/wtrun/{ORDERS}" for folder in git_folders]
    return sorted({os.path.realpath(folder) for folder in own + of_submodules if os.path.isdir(folder)})


def _protected(worktree: Worktree, in_git: git_files.GitFiles) -> list[str]:
    root, files = worktree.root, in_git.files
    folders = [os.path.expanduser("~"), *storage.runtime_folders(), *_other_worktrees(worktree)]
    folders += filter(None, (worktree.repository.git_folder, *in_git.folders))
    real = {os.path.realpath(path): path in files for path in folders + files}
    if root in real:
        raise LaunchError(
            f"{root} cannot be made writable: it is the home folder, or holds git's hooks or wtrun's records",
            f"run this in a project folder of its own, {_USE_READ_ONLY}",
        )
    protected = _outermost(path for path in real if is_within(path, root))
    for path in folders + files:
        _refuse_replaceable_link(path, root, protected)
    for path in protected:
        _create_if_missing(path, is_file=real[path])
    return protected


def _other_worktrees(worktree: Worktree) -> Iterator[str]:
    """With any folder that holds only worktrees, so that one added there later is covered too."""
    roots = {os.path.realpath(other.root) for other in worktree.repository.worktrees()} - {worktree.root}
    nested = {root for root in roots if is_within(root, worktree.root) and os.path.exists(root)}
    yield from nested
    for parent in {os.path.dirname(root) for root in nested} - {worktree.root}:
        if all(f"{parent}/{name}" in nested or name[0] == "." for name in storage.list_folder(parent)):
            yield parent


def _outermost(paths: Iterable[str]) -> list[str]:
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(ancestors(path)[1:]))


def _refuse_replaceable_link(path: str, root: str, protected: list[str]) -> None:
    """No mount holds a symbolic link in place, so the command could point it at a file of its own."""
    for step in filter(os.path.islink, ancestors(path)):
        place = os.path.realpath(os.path.dirname(step))
        if is_within(place, root) and not any(is_within(place, kept) for kept in protected):
            raise LaunchError(
                f"{step} is a symbolic link on the way to files that the sandbox must protect",
                f"name its target directly in git's config or the environment, {_USE_READ_ONLY}",
            )


def _create_if_missing(path: str, *, is_file: bool) -> None:
    """Only what exists can be mounted on. It stays: removing it would lift another sandbox's mount."""
    if os.path.exists(path):
        return
    try:
        os.makedirs(os.path.dirname(path) if is_file else path, exist_ok=True)
        if is_file:
            open(path, "a").close()
    except OSError as error:
        raise LaunchError(
            f"cannot protect {path}: {error.strerror}", f"create it, {_USE_READ_ONLY}"
        ) from None
