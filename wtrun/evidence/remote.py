"""The integration branch on a remote, whose fast-forward check is the lock between machines."""

from wtrun.errors import ConfigError
from wtrun.evidence import repository


class Remote:
    def __init__(self, root: str, branch: str) -> None:
        self._root = root
        self._ref = f"refs/heads/{branch}"
        self.name = _choose(root, branch)

    def default_branch(self) -> str | None:
        """Asked afresh: a clone's own note of it may be missing or old."""
        first = repository.run(self._root, "ls-remote", "--symref", "--", self.name, "HEAD").partition("\t")[
            0
        ]
        return first.removeprefix("ref: refs/heads/") if first.startswith("ref: ") else None

    def tip(self) -> str | None:
        listed = repository.run(self._root, "ls-remote", "--", self.name, self._ref)
        rows = (row.split("\t") for row in listed.splitlines())
        return next((sha for sha, ref in rows if ref == self._ref), None)

    def fetch(self) -> str | None:
        tip = self.tip()
        if tip and not repository.commit(self._root, tip):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            repository.run(self._root, "fetch", *options, "--", self.name, self._ref)
        return tip

    def push(self, new: str, fetched: str | None) -> bool:
        """Never forced. False if someone else has pushed since `fetched`."""
        try:
            repository.run(self._root, "push", "--no-follow-tags", "--", self.name, f"{new}:{self._ref}")
        except repository.GitError:
            tip = self.tip()
            if tip == fetched:
                raise
            return tip == new  # The answer may have been lost after the push was taken.
        return True


def _choose(root: str, branch: str) -> str:
    remotes = repository.run(root, "remote").splitlines()
    wanted = (repository.line(root, "config", f"branch.{branch}.remote"), "origin")
    name = next((name for name in wanted if name in remotes), remotes[0] if len(remotes) == 1 else None)
    if name is None:
        raise ConfigError(
            f"there is no remote to push {branch} to",
            f"add origin, or name one: git config branch.{branch}.remote NAME",
        )
    return name
