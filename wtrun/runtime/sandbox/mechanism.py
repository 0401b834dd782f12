"""A way to confine a command, and finding out by trial whether it works here."""

import os
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wtrun.errors import LaunchError
from wtrun.process.spawn import Command
from wtrun.runtime.sandbox.policy import Policy


class Mechanism(NamedTuple):
    name: str
    wrap: Callable[[Policy, Command], Command]  # Raises FileNotFoundError if its program is missing.


def first_that_works(mechanisms: Sequence[Mechanism], policy: Policy, remedy: str) -> Mechanism:
    failures = []
    for mechanism in mechanisms:
        if (failure := _trial(mechanism, policy)) is None:
            return mechanism
        failures.append(f"{mechanism.name}: {failure}")
    raise LaunchError(
        "no sandbox is available here, and the command is not run without one", *failures, remedy
    )


def _trial(mechanism: Mechanism, policy: Policy) -> str | None:
    try:
        trial = mechanism.wrap(policy, Command(["/bin/sh", "-c", ":"], os.environ))
        done = subprocess.run(trial.argv, env=trial.env, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        return "it is not installed"
    if done.returncode == 0:
        return None
    said = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
    return said.removeprefix("wtrun: ") or f"it exited with status {done.returncode}"
