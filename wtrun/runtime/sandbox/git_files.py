"""Where a checkout's hooks and config are. Whoever writes them has git run a command of their choice."""

import os
import re
from typing import NamedTuple

from wtrun import storage
from wtrun.errors import LaunchError
from wtrun.project import git

_SUBMODULE_MODE = "160000"


class GitFiles(NamedTuple):
    """Some may not exist yet: git would use them as soon as they did."""

    folders: list[str]
    files: list[str]


def of_checkout(root: str) -> GitFiles:
    hooks, own_folder = (_path(root, *question) for question in (("--git-path", "hooks"), ("--git-dir",)))
    found = GitFiles([f"{root}/.git", own_folder, hooks], _config_files(root))
    if os.path.basename(hooks) == "_":  # Husky's stubs, which run the scripts one folder up.
        found.folders.append(os.path.dirname(hooks))
    found.files.extend(filter(os.path.exists, (f"{hooks}/{name}" for name in storage.list_folder(hooks))))
    for submodule in _submodules(root):
        inner = of_checkout(submodule) if os.path.exists(f"{submodule}/.git") else GitFiles([submodule], [])
        found.folders.extend(inner.folders)
        found.files.extend(inner.files)
    return found


def _path(root: str, *question: str) -> str:
    return os.path.normpath(os.path.join(root, _ask(root, "rev-parse", *question).removesuffix("\n")))


def _config_files(root: str) -> list[str]:
    fields = _ask(root, "config", "--list", "--show-origin", "-z").split("\0")
    files = set()
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = setting.partition("\n")
        if origin.startswith("file:"):
            files.add(source := os.path.join(root, origin.removeprefix("file:")))
            if re.fullmatch(r"include(if\..*)?\.path", key):
                files.add(os.path.join(os.path.dirname(source), os.path.expanduser(value)))
    return sorted(files)


def _submodules(root: str) -> list[str]:
    entries = _ask(root, "ls-files", "--stage", "-z").split("\0")
    paths = {entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE)}
    return [os.path.join(root, path) for path in sorted(paths)]


def _ask(root: str, *arguments: str) -> str:
    answer = git.ask(root, *arguments)
    if answer is None:
        raise LaunchError(
            f"git cannot say where the hooks and config of {root} are, so they cannot be protected",
            f"see what this reports there: git {' '.join(arguments)}",
        )
    return answer
