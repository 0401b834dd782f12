"""Which branch an integration may move, and where a new one starts."""

from wtrun.errors import ConfigError
from wtrun.evidence import repository
from wtrun.project import git
from wtrun.project.worktree import Worktree

USUAL_NAME = "release"


def check(worktree: Worktree, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    if branch.startswith("-") or branch == "HEAD" or git.ask(worktree.root, "check-ref-format", ref) is None:
        raise ConfigError(f"{branch!r} cannot name a branch", "correct --into, or branch under [integration]")
    leads_to = repository.line(worktree.root, "symbolic-ref", "--quiet", ref) or ref
    real = leads_to.removeprefix("refs/heads/")
    refuse_among(real, [*repository.USUAL_DEFAULTS, *repository.default_branches(worktree)])
    if real != branch:
        raise ConfigError(f"{branch} is only another name for {real}", f"use --into {real}")


def refuse_among(branch: str, defaults: list[str]) -> None:
    """Without regard to case: on macOS, Main and main are one file."""
    if branch.casefold() in map(str.casefold, defaults):
        raise ConfigError(
            f"wtrun never merges into {branch}: main, master and the default branch stay yours",
            "integrate into another branch, and merge that yourself",
        )


def first_commit(worktree: Worktree, branch: str, *, create: bool, from_remotes: bool) -> str:
    """For a branch that does not exist here. It is made only when the merge lands."""
    root = worktree.root
    refs = repository.refs_of(root, branch) if from_remotes else []
    if not refs and not create:
        raise ConfigError(
            f"there is no branch {branch}", "to make it from the default branch: wtrun integrate --create"
        )
    refs += [ref for name in repository.default_branches(worktree) for ref in repository.refs_of(root, name)]
    commit = repository.commit(root, refs[0]) if refs else None
    if not commit:
        raise ConfigError(f"there is no default branch to start {branch} from", f"run: git branch {branch}")
    return commit
