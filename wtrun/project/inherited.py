"""Noting what wtrun put in an environment, so that a wtrun started from it can take that back out."""

import json
from collections.abc import Mapping
from functools import cache

from wtrun.storage import checksum

_NOTE = "WTRUN_INJECTED"
_sum_of = cache(checksum)  # The services of a stack share nearly all their values.


def note(shell: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """The variable that lists each changed key with a checksum of its value, and what it replaced."""
    changed = {key: [_sum_of(value), shell.get(key)] for key, value in env.items() if shell.get(key) != value}
    return {_NOTE: json.dumps(changed, separators=(",", ":"))}


def undo(env: Mapping[str, str]) -> dict[str, str]:
    """The environment as it was before any wtrun. A value that the user has changed since is theirs."""
    shell = dict(env)
    try:
        for key, (injected, replaced) in json.loads(shell.pop(_NOTE, "{}")).items():
            if key in shell and checksum(shell[key]) == injected:
                del shell[key]
                if isinstance(replaced, str):
                    shell[key] = replaced
    except ValueError, TypeError, AttributeError:
        pass  # Not wtrun's note after all.
    return shell
