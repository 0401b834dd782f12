"""Confining a one-off command's writes, with the system's own mechanism."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy from tempfile import TemporaryDirectory

from wtrun.errors import LaunchError
from wtrun.process.spawn import Command
from wtrun.project.worktree import Worktree
lazy from wtrun.runtime import enclosure
lazy from wtrun.runtime.sandbox import linux, macos, policy
lazy from wtrun.runtime.sandbox.mechanism import Mechanism, first_that_works
lazy from wtrun.runtime.sandbox.policy import Policy

MODES = ("read-only", "workspace-write")


@contextmanager
def confine(worktree: Worktree, mode: str) -> Iterator[Callable[[Command], Command]]:
    """Gives what turns a command into its confined form. The private folder lasts as long as the block."""
    with _prepared(worktree, mode) as (mechanism, rules):
        temporary = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), rules.temporary)
        yield lambda command: mechanism.wrap(rules, command._replace(env={**command.env, **temporary}))


def mechanism_name(worktree: Worktree) -> str:
    """What would confine a command here. Raises as `confine` does."""
    with _prepared(worktree, "read-only") as (mechanism, _):
        return mechanism.name


@contextmanager
def _prepared(worktree: Worktree, mode: str) -> Iterator[tuple[Mechanism, Policy]]:
    enclosure.require_own_processes()
    platform = macos if sys.platform == "darwin" else linux
    try:
        scratch = TemporaryDirectory(prefix="wtrun-sandbox-", ignore_cleanup_errors=True)
    except OSError:
        raise LaunchError("the sandbox needs a temporary folder", "set TMPDIR to a writable one") from None
    with scratch as folder:
        rules = policy.make(worktree, os.path.realpath(folder), may_write=mode == "workspace-write")
        yield first_that_works(platform.MECHANISMS, rules, platform.REMEDY), rules
