"""Git commands whose failure must be explained, and what they say about branches."""

import os
import re
import subprocess
from collections.abc import Mapping

from wtrun.errors import WtrunError
from wtrun.project import git
from wtrun.project.worktree import Worktree

USUAL_DEFAULTS = ("main", "master")


class GitError(WtrunError):
    """git refused, for the reason that it gave."""


def run(root: str, *arguments: str, feed: str = "", env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", root, *arguments],
            input=os.fsencode(feed),
            capture_output=True,
            env={**git.environment(), **(env or {})},
        )
    except OSError as error:
        raise GitError(
            f"cannot run git: {error.strerror}", "check that it is installed and on PATH"
        ) from None
    if done.returncode:
        verb = next(word for word in arguments if word[0] != "-" and "=" not in word)
        raise GitError(f"git {verb} failed", *os.fsdecode(done.stderr or done.stdout).splitlines()[-10:])
    return os.fsdecode(done.stdout).removesuffix("\n")


def version(root: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", run(root, "version"))[:2]))


def line(root: str, *arguments: str) -> str | None:
    """A one-line answer; None if git has none."""
    return (git.ask(root, *arguments) or "").removesuffix("\n") or None


def commit(root: str, ref: str) -> str | None:
    return line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def contains(root: str, tip: str, ancestor: str) -> bool:
    return git.ask(root, "merge-base", "--is-ancestor", ancestor, tip) is not None


def status(worktree: Worktree) -> git.Status:
    found = git.status(worktree.root)
    if found is None:
        run(worktree.root, "--no-optional-locks", "status")  # Again, to hear the reason.
        raise GitError(f"git status failed in {worktree.root}", "run it there to see why")
    return found


def default_branches(worktree: Worktree) -> list[str]:
    """Each name that may be the default branch and exists here or on a remote, the likeliest first."""
    root = worktree.root
    heads = git.ask(root, "for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD") or ""
    pointers = sorted(
        (row.split(" ") for row in heads.splitlines()), key=lambda row: "/origin/" not in row[0]
    )
    names = [target.removeprefix(head.removesuffix("HEAD")) for head, target in pointers if target]
    names += [*USUAL_DEFAULTS, line(root, "config", "init.defaultBranch") or "trunk"]
    if found := [name for name in dict.fromkeys(names) if refs_of(root, name)]:
        return found
    first = line(worktree.repository.git_folder or root, "symbolic-ref", "--quiet", "HEAD")
    return [first.removeprefix("refs/heads/")] if first else []


def refs_of(root: str, branch: str) -> list[str]:
    """The local branch if there is one, then each remote's."""
    patterns = (f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
    listed = git.ask(root, "for-each-ref", "--format=%(refname)", *patterns) or ""
    return [ref for ref in listed.splitlines() if ref == patterns[0] or ref.split("/", 3)[3:] == [branch]]
