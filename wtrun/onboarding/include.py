"""Copying the ignored files that .worktreeinclude lists from the main checkout into a worktree."""

import os
from typing import NamedTuple

from wtrun import storage
from wtrun.errors import ConfigError, WtrunError
from wtrun.onboarding import saving
from wtrun.project import git
from wtrun.project.worktree import Worktree, ancestors

FILE = ".worktreeinclude"
_IGNORED = ("ls-files", "-z", "--others", "--ignored")


class Outcome(NamedTuple):
    copied: list[str]
    kept: list[str]  # The worktree has these already.
    failed: dict[str, str]


def _patterns_file(worktree: Worktree, source: str) -> str | None:
    return next((p for root in (worktree.root, source) if os.path.isfile(p := f"{root}/{FILE}")), None)


def listed(worktree: Worktree, source: str) -> list[str]:
    """Files of the source that match a pattern and that git ignores there. git does all the matching."""
    patterns = _patterns_file(worktree, source)
    if not patterns or source == worktree.root:
        return []
    storage.read_text(patterns)  # git would take UTF-16 for patterns that match nothing.
    matching = _ask(source, *_IGNORED, f"--exclude-from={patterns}")
    ignored = set(_ask(source, *_IGNORED, "--exclude-standard", "--directory"))
    return [
        path
        for path in matching
        if not path.endswith("/")  # A nested checkout.
        and (path in ignored or any(f"{folder[1:]}/" in ignored for folder in ancestors(f"/{path}")))
    ]


def sync(worktree: Worktree, source: str, *, dry_run: bool) -> Outcome:
    outcome = Outcome([], [], {})
    for path in listed(worktree, source):
        target = f"{worktree.root}/{path}"
        try:
            if os.path.lexists(target):
                raise FileExistsError
            if os.path.realpath(target) != target:
                outcome.failed[path] = "a folder on its way is a symbolic link"
                continue
            if not dry_run:
                _copy(f"{source}/{path}", target)
            outcome.copied.append(path)
        except OSError as error:
            if os.path.lexists(target):
                outcome.kept.append(path)
            else:
                outcome.failed[path] = str(error.strerror)
    return outcome


def why_nothing(worktree: Worktree, source: str) -> str:
    if source == worktree.root:
        return "this is the checkout that the files come from"
    if not _patterns_file(worktree, source):
        return f"there is no {FILE}; list the files in one, as in .gitignore"
    return f"no file in {source} is both ignored and listed in {FILE}"


def main_checkout(worktree: Worktree) -> str:
    if not worktree.repository.git_folder:
        raise ConfigError(f"{worktree.root} is not in a git repository", "run this in a worktree")
    if not worktree.repository.main_root:
        raise ConfigError("this repository has no main checkout to copy from", "name a worktree with --from")
    return worktree.repository.main_root


def _ask(source: str, *arguments: str) -> list[str]:
    answer = git.ask(source, *arguments)
    if answer is None:
        raise WtrunError(f"git cannot list the ignored files of {source}", "see what `git status` says there")
    return answer.split("\0")[:-1]


def _copy(source: str, target: str) -> None:
    if os.path.islink(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.symlink(os.readlink(source), target)
    else:
        saving.copy(source, target)
