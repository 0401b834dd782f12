"""Which worktree a folder is in, read from git's own files so that no launch waits for git."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from wtrun import storage
from wtrun.errors import WtrunError
from wtrun.project import names

PROJECT_FILES = ("wtrun.toml", "Procfile.dev", "Procfile")
_NAME_FILE = "wtrun-name"


class Repository(NamedTuple):
    name: str
    git_folder: str | None  # The common one; None outside git.
    main_root: str | None  # None if bare.

    @property
    def key(self) -> str:
        return f"{names.slug(self.name)}-{storage.checksum(self.git_folder or self.main_root):08x}"

    def worktrees(self) -> list[Worktree]:
        """All that git knows of, including any whose folder is missing for now."""
        found = [Worktree(names.MAIN, self.main_root, self, None)] if self.main_root else []
        for entry in sorted(storage.list_folder(f"{self.git_folder}/worktrees") if self.git_folder else []):
            admin = f"{self.git_folder}/worktrees/{entry}"
            with suppress(OSError):
                if root := _linked_root(admin):
                    found.append(Worktree(_linked_name(self, admin), root, self, admin))
        return found


class Worktree(NamedTuple):
    name: str
    root: str
    repository: Repository
    admin_folder: str | None  # .git/worktrees/ID, for a linked worktree.

    @property
    def is_main(self) -> bool:
        return self.admin_folder is None

    def named_url(self, service: str, port: int | None) -> str:
        labels = (names.slug(service, 63) or "service", self.name, names.slug(self.repository.name) or "repo")
        return f"http://{'.'.join(labels)}.localhost:{port}"

    def keep_name(self) -> None:
        """Store the name, so that it outlasts a copy or restore that changes the files' times."""
        path = f"{self.admin_folder}/{_NAME_FILE}"
        if self.admin_folder and not os.path.exists(path):
            with suppress(OSError):
                storage.write_atomically(path, self.name.encode())

    def locate(self) -> Worktree | None:
        """This worktree where it is now; None if it was removed."""
        if not self.admin_folder:
            return self if os.path.isdir(self.repository.git_folder or self.root) else None
        with suppress(OSError):
            if _linked_name(self.repository, self.admin_folder) == self.name:
                for root in (_linked_root(self.admin_folder), self.root):
                    if root and os.path.exists(f"{root}/.git"):
                        return self._replace(root=root)
        return None


def discover(folder: str) -> Worktree:
    folder = os.path.realpath(folder)
    for root in ancestors(folder):
        if git_folder := _git_folder(root):
            return _in_git(root, git_folder)
    root = next((p for p in ancestors(folder) for f in PROJECT_FILES if os.path.isfile(f"{p}/{f}")), folder)
    return Worktree(names.MAIN, root, Repository(os.path.basename(root), None, root), None)


def ancestors(folder: str, top: str = "/") -> list[str]:
    """The folder, then its parents, as far as `top`."""
    found = [folder]
    while found[-1] not in (top, "/"):
        found.append(os.path.dirname(found[-1]))
    return found


def _git_folder(root: str) -> str | None:
    if os.path.exists(f"{root}/.git/HEAD"):
        return os.path.realpath(f"{root}/.git")
    pointer = _read(f"{root}/.git")
    if not pointer.startswith("gitdir: "):
        return None
    target = os.path.realpath(os.path.join(root, pointer.removeprefix("gitdir: ")))
    if not os.path.exists(f"{target}/HEAD"):
        raise WtrunError(
            f"{root}/.git points to {target}, which is gone",
            f"if the repository was moved, run this in it: git worktree repair {root}",
        )
    return target


def _in_git(root: str, git_folder: str) -> Worktree:
    common = _read(f"{git_folder}/commondir")
    if not common:
        return Worktree(names.MAIN, root, Repository(os.path.basename(root), git_folder, root), None)
    repository = _repository(os.path.realpath(os.path.join(git_folder, common)))
    return Worktree(_linked_name(repository, git_folder), root, repository, git_folder)


def _repository(git_folder: str) -> Repository:
    parent, own_name = os.path.split(git_folder)
    config = _read(f"{git_folder}/config") + "\n" + _read(f"{git_folder}/config.worktree")
    main_root = parent if own_name == ".git" else None
    if "bare = true" in config:
        main_root = None
    elif "worktree = " in config and (submodule := re.search(r'(?m)^\s*worktree = "?(.*?)"?$', config)):
        main_root = os.path.realpath(os.path.join(git_folder, submodule[1]))
    named_after = main_root or (parent if own_name.startswith(".") else git_folder.removesuffix(".git"))
    return Repository(os.path.basename(named_after), git_folder, main_root)


def _linked_name(repository: Repository, admin_folder: str) -> str:
    stored = _read(f"{admin_folder}/{_NAME_FILE}")
    if re.fullmatch(r"[a-z0-9-]+-[0-9a-f]{6}", stored):
        return stored
    # git writes commondir once, when it adds the worktree, and a move or a rename leaves it alone.
    birth = os.stat(f"{admin_folder}/commondir").st_mtime_ns
    return names.worktree_name(repository.name, os.path.basename(admin_folder), birth)


def _linked_root(admin_folder: str) -> str | None:
    pointer = _read(f"{admin_folder}/gitdir")
    return os.path.dirname(os.path.normpath(os.path.join(admin_folder, pointer))) if pointer else None


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except OSError:
        return ""
