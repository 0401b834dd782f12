"""Moving the integration branch, together with any checkout of it."""

import os
import subprocess
from contextlib import suppress

from wtrun.errors import WtrunError
from wtrun.evidence import apart, repository
from wtrun.project import git, paths
from wtrun.project.worktree import Worktree, ancestors

_UNFINISHED = {
    "rebase-merge/head-name": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}


class Landing:
    def __init__(self, worktree: Worktree, branch: str) -> None:
        if repository.version(worktree.root) < (2, 34):  # Its update-ref does not flush, so _swap would hang.
            raise WtrunError("integrate needs git 2.34 or newer", "upgrade git")
        self._worktree = worktree
        self._branch = branch
        self.ref = f"refs/heads/{branch}"
        self.old = repository.commit(worktree.root, self.ref)

    def rehearse(self, new: str) -> list[Worktree]:
        """The checkouts that must follow the branch to `new`; an error if one cannot, or if it has moved."""
        if repository.commit(self._worktree.root, self.ref) != self.old:
            raise WtrunError(
                f"{self._branch} was moved by something else while the gates ran, so it is left as it is",
                "run wtrun integrate again, to test against its new commit",
            )
        checkouts = [each for each in self._worktree.repository.worktrees() if self._has_it_out(each)]
        for checkout in checkouts:
            self._check_can_follow(checkout, new)
        return checkouts

    def land(self, new: str, reason: str) -> None:
        """Compare and swap."""
        checkouts = self.rehearse(new)
        apart.finish(lambda: self._swap(new, reason, checkouts))

    def _swap(self, new: str, reason: str, checkouts: list[Worktree]) -> None:
        """git holds the branch's lock from `prepare` on, so nobody commits while the files are updated."""
        argv = ["git", "-C", self._worktree.root, "update-ref", "-m", reason, "--stdin"]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=git.environment()) as update:

            def step(name: str, *orders: str) -> None:
                assert update.stdin and update.stdout and update.stderr
                with suppress(BrokenPipeError):
                    os.write(update.stdin.fileno(), os.fsencode("\n".join((*orders, name, ""))))
                if not update.stdout.readline():
                    cause = os.fsdecode(update.stderr.read()).splitlines()
                    raise WtrunError(
                        f"git would not move {self._branch}", *cause, "run wtrun integrate again"
                    )

            step("start")
            step("prepare", f"update {self.ref} {new} {self.old or '0' * len(new)}")
            moved: list[Worktree] = []
            try:
                for checkout in checkouts:
                    _move_files(checkout, self.old, new)
                    moved.append(checkout)
                step("commit")
            except WtrunError:
                for checkout in moved:
                    _move_files(checkout, new, self.old)
                raise

    def _has_it_out(self, checkout: Worktree) -> bool:
        folder = checkout.admin_folder or checkout.repository.git_folder or checkout.root
        for file, work in _UNFINISHED.items():
            with suppress(OSError), open(f"{folder}/{file}", "rb") as named:
                if os.fsdecode(named.read()).strip() in (self.ref, self._branch):
                    raise WtrunError(
                        f"{checkout.root} is in the middle of a {work} of {self._branch}", "finish it"
                    )
        return repository.line(folder, "--git-dir=.", "symbolic-ref", "--quiet", "HEAD") == self.ref

    def _check_can_follow(self, checkout: Worktree, new: str) -> None:
        where = f"{self._branch} is checked out in {checkout.root}"
        if not checkout.locate():
            raise WtrunError(
                f"{where}, which is missing", "bring it back, or forget it with git worktree prune"
            )
        if edited := repository.status(checkout).edited:
            raise WtrunError(
                f"{where}, with uncommitted changes: {paths.summary(edited)}", "commit or stash them"
            )
        # git itself would overwrite an ignored file without a word.
        differences = git.differences(checkout.root, self.old, new) or {}
        arriving = [path for path, before in differences.items() if before is None]
        if blocked := [path for path in arriving if _is_blocked(checkout.root, path, differences)]:
            raise WtrunError(
                f"{where}, where the merge would overwrite untracked {paths.summary(blocked)}",
                "move them away",
            )


def _is_blocked(root: str, path: str, differences: dict[str, str | None]) -> bool:
    """Whether anything is in the way of a new file, other than tracked files that the merge removes."""
    place = f"{root}/{path}"
    found = [
        above
        for above in ancestors(place, root)[:-1]
        if os.path.islink(above) or (os.path.exists(above) and not os.path.isdir(above))
    ]
    # What lies beyond a link is not in the checkout, so only the outermost counts.
    found = found[-1:] or [f"{folder}/{name}" for folder, _, names in os.walk(place) for name in names]
    return any(differences.get(os.path.relpath(file, root)) is None for file in found)


def _move_files(checkout: Worktree, old: str | None, new: str | None) -> None:
    repository.run(checkout.root, "update-index", "-q", "--refresh")
    repository.run(checkout.root, "read-tree", "-m", "-u", *filter(None, (old, new)))
