"""What a worktree has changed since its base: commits, edits and untracked files."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.evidence import repository
from wtrun.project import config, git, paths
from wtrun.project.worktree import Worktree
from wtrun.runtime import code
from wtrun.runtime.workspace import Workspace


class Changes:
    """With no commit in common with the default branch, every file counts as changed."""

    def __init__(self, workspace: Workspace, base: str | None = None) -> None:
        self._workspace = workspace
        worktree = workspace.worktree
        self.base = base  # As the user would name it
        self.fork: str | None = None  # Where this worktree's history left the base's
        self.files: list[str] | None = None  # None outside git, where anything may have changed
        self.status: git.Status | None = None
        if worktree.repository.git_folder:
            self.status = now = repository.status(worktree)
            self.base, self.fork = (
                (base, _fork(worktree, base)) if base else _default_fork(worktree, now.branch)
            )
            self.files = code.changes({"sha": self.fork, "files": {}}, worktree.root, now, ["."])
        elif base:
            raise ConfigError(f"{worktree.root} is not in a git repository", "leave out --base")

    def under(self, within: Sequence[str]) -> list[str]:
        return list(within) if self.files is None else paths.select(self.files, within)

    def from_root(self, written: Iterable[str]) -> list[str]:
        """Paths as wtrun.toml gives them, made relative to the worktree's root."""
        folder, root = self._workspace.config.folder, self._workspace.worktree.root
        return [os.path.relpath(os.path.join(folder, path), root) for path in written]

    def to_table(self, section: str, name: str) -> list[str]:
        """wtrun.toml, if that service's or gate's own table has changed in it."""
        if not self._settings:
            return []
        before, now = (settings.get(section, {}).get(name) for settings in self._settings)
        return [] if before == now else self.from_root(["wtrun.toml"])

    def document(self) -> dict[str, Any]:
        return {"ref": self.base, "sha": self.fork}

    @cached_property
    def _settings(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """At the base and now, if the base has the file and it has changed."""
        root, (path,) = self._workspace.worktree.root, self.from_root(["wtrun.toml"])
        before = self.fork and self.under([path]) and git.ask(root, "cat-file", "blob", f"{self.fork}:{path}")
        if not before:
            return None
        now = config.parse(storage.read_text(f"{root}/{path}") or "", path)
        try:
            return config.parse(before.removeprefix("\ufeff"), path), now
        except ConfigError:
            return {}, now


def _fork(worktree: Worktree, base: str) -> str:
    tip = repository.commit(worktree.root, base)
    if tip is None:
        raise ConfigError(f"--base {base} is not a branch, tag or commit here", "git branch --all lists them")
    fork = repository.line(worktree.root, "merge-base", "HEAD", tip)
    if fork is None:
        raise ConfigError(
            f"{base} has no commit in common with this worktree",
            "in a shallow clone, run git fetch --unshallow",
        )
    return fork


def _default_fork(worktree: Worktree, branch: str | None) -> tuple[str | None, str | None]:
    default = next(iter(repository.default_branches(worktree)), None)
    refs = repository.refs_of(worktree.root, default) if default else []
    if branch == default and len(refs) > 1:  # On the default branch, what is not pushed is the change.
        refs = refs[1:]
    fork = repository.line(worktree.root, "merge-base", "HEAD", *refs) if refs else None
    return (refs[0].split("/", 2)[2], fork) if fork else (None, None)
