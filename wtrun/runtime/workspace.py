"""A worktree as seen from one folder: its config, its registry and its ports."""

import os
from contextlib import AbstractContextManager
from functools import cached_property

from wtrun.errors import ConfigError, nearest
from wtrun.ports.assignments import Assignments
from wtrun.project import config, inherited
from wtrun.project.worktree import Worktree, discover
from wtrun.registry.registry import Entry, Registry
lazy from wtrun.process.spawn import callers_environment
lazy from wtrun.project import git


class Workspace:
    def __init__(self, folder: str | None = None, *, procfile: str | bool = False) -> None:
        """`procfile` is a path to read, or whether to look for one."""
        self.cwd = _existing(folder)
        self.worktree = discover(self.cwd)
        self.registry = Registry(self.worktree.repository.git_folder, self.worktree.repository.key)
        self._procfile = procfile

    @cached_property
    def config(self) -> config.Config:
        return config.load(config.find_folder(self.cwd, self.worktree.root), procfile=self._procfile)

    @cached_property
    def shell(self) -> dict[str, str]:
        """The caller's environment, less what an outer wtrun put there."""
        return inherited.undo(callers_environment())

    def afresh(self) -> Workspace:
        """With the files read again, wherever the worktree is now."""
        procfile = self.moved(self._procfile) if isinstance(self._procfile, str) else self._procfile
        return Workspace(self.moved(self.cwd), procfile=procfile)

    def moved(self, path: str) -> str:
        """Where a path in this worktree is after `git worktree move`."""
        old, now = self.worktree.root, self.worktree.locate() or self.worktree
        return now.root + path.removeprefix(old) if f"{path}/".startswith(f"{old}/") else path

    def services(self) -> list[Entry]:
        return self.registry.services(self.worktree.name)

    def assignments(self) -> Assignments:
        return Assignments(self.registry.folders)

    def editing(self) -> AbstractContextManager[Assignments]:
        """Also the repository's lock: launches take turns within it."""
        return Assignments.editing(self.registry.folders, self.registry.writable)

    def find_worktree(self, text: str) -> Worktree:
        """By name, else by branch, else by path or folder name."""
        worktrees = self.worktree.repository.worktrees()
        path = os.path.realpath(os.path.join(self.cwd, os.path.expanduser(text)))
        found = (
            [worktree for worktree in worktrees if worktree.name == text]
            or [worktree for worktree in worktrees if git.branch(worktree) == text]
            or [worktree for worktree in worktrees if os.path.realpath(worktree.root) == path]
            or [worktree for worktree in worktrees if os.path.basename(worktree.root) == text]
        )
        if len(found) > 1:
            raise ConfigError(
                f"{text} could be {' or '.join(w.name for w in found)}", "give one of those names"
            )
        if not found:
            hints = [f"the nearest is {nearest(text, [w.name for w in worktrees])}"] if worktrees else []
            raise ConfigError(f"no worktree of this repository has the name, branch or path {text}", *hints)
        return found[0]


def _existing(folder: str | None) -> str:
    try:
        path = os.path.realpath(folder or os.getcwd())
    except FileNotFoundError:
        raise ConfigError("the current folder has been deleted", "cd to one that exists") from None
    if not os.path.isdir(path):
        raise ConfigError(f"there is no folder {path}")
    return path
