"""The program that confines itself and then becomes the command, keeping its pid and its signals."""

import json
import os
import sys
from collections.abc import Mapping
from typing import NoReturn, TypedDict

from wtrun.errors import LaunchError
from wtrun.process import signals, spawn, tree
from wtrun.runtime.sandbox import kernel_linux, landlock_linux, mounts_linux

_PACKED = "WTRUN_CONFINED_"


class Steps(TypedDict):
    mounts: list[mounts_linux.Mount]  # Empty if bubblewrap has made them.
    landlock: list[str]  # The folders that it leaves writable; empty to do without it.
    ignored: list[int]  # The signals that wtrun's own caller ignores.


def pack(env: Mapping[str, str]) -> dict[str, str]:
    """Under their own names, variables such as a project's LD_PRELOAD would act before the confinement."""
    packed = {f"{_PACKED}{number}": f"{key}={value}" for number, (key, value) in enumerate(env.items())}
    return packed | {key: value for key, value in env.items() if key == tree.MARK}


def main() -> NoReturn:
    steps, argv = json.loads(sys.argv[1]), sys.argv[2:]
    env = dict(entry.partition("=")[::2] for key, entry in os.environ.items() if key.startswith(_PACKED))
    try:
        _confine(steps)
    except OSError as error:
        _fail(LaunchError(f"{error.filename}: {error.strerror}"))
    signals.IGNORED_AT_START.intersection_update(steps["ignored"])
    try:
        spawn.become(spawn.Command(argv, env))
    except OSError as error:
        _fail(spawn.cannot_run(argv[0], error.errno or 0))


def _confine(steps: Steps) -> None:
    if steps["mounts"]:
        mounts_linux.enter_read_only_view(steps["mounts"])
    kernel_linux.forbid_new_privileges()
    kernel_linux.forbid_typing_into_the_terminal()
    if steps["landlock"]:
        landlock_linux.restrict(steps["landlock"])


def _fail(error: LaunchError) -> NoReturn:
    print(f"wtrun: {error}", file=sys.stderr)
    sys.exit(error.status)
