"""Confinement on Linux: read-only mounts, made by wtrun or by bubblewrap, and Landlock over them.

Neither is enough alone. Landlock cannot exempt a path inside a writable folder and ignores chmod and
touch; a read-only mount still lets a FIFO or a device be written.
"""

import json
import os
import shutil
import sys

import wtrun
from wtrun.process import signals
from wtrun.process.spawn import Command
from wtrun.runtime.sandbox import entry_linux, landlock_linux, mounts_linux
from wtrun.runtime.sandbox.mechanism import Mechanism
from wtrun.runtime.sandbox.policy import Policy, is_within

REMEDY = "install bubblewrap, and allow it user namespaces (in a container, that is the container's setting)"

_ENTER = f"import sys; sys.path.append(sys.argv.pop(1)); from {entry_linux.__name__} import main; main()"
# bubblewrap waits beside the command. A Ctrl-C that the command handles must not end it.
_DEAF = ["/bin/sh", "-c", "trap '' INT QUIT TERM HUP USR1 USR2 ALRM; exec \"$@\"", "sh"]


def _with_landlock(policy: Policy, command: Command) -> Command:
    return _through_entry(policy, command, mounts=_mounts(policy), landlock=True)


def _with_bubblewrap(policy: Policy, command: Command) -> Command:
    argv = [_find_bubblewrap(policy), "--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for source, target, writable in _mounts(policy):
        argv += ["--bind" if writable else "--ro-bind", source, target]
    inner = _through_entry(policy, command, mounts=[], landlock=landlock_linux.is_available())
    return inner._replace(argv=[*_DEAF, *argv, "--", *inner.argv])


def _find_bubblewrap(policy: Policy) -> str:
    """Not one in the worktree, where an earlier confined command could have put it."""
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    trusted = [folder for folder in folders if not is_within(os.path.realpath(folder), policy.root)]
    if found := shutil.which("bwrap", path=os.pathsep.join(trusted)):
        return found
    raise FileNotFoundError


def _mounts(policy: Policy) -> list[mounts_linux.Mount]:
    """In order: each may lie within an earlier one."""
    mounts = [(path, path, True) for path in policy.writable + policy.pinned]
    mounts += [(path, path, False) for path in policy.protected]
    mounts += [(policy.closed, path, False) for path in policy.hidden]
    in_use = any(is_within(path, "/dev/shm") for path in (policy.root, policy.temporary))
    return mounts + [(policy.shared_memory, "/dev/shm", True)] * (os.path.isdir("/dev/shm") and not in_use)


def _through_entry(
    policy: Policy, command: Command, *, mounts: list[mounts_linux.Mount], landlock: bool
) -> Command:
    steps: entry_linux.Steps = {
        "mounts": mounts,
        "landlock": [target for _, target, writable in _mounts(policy) if writable] if landlock else [],
        "ignored": sorted(signals.IGNORED_AT_START),
    }
    python = [sys.executable, "-I", "-S", "-c", _ENTER, os.path.dirname(wtrun.__path__[0])]
    argv = [*python, json.dumps(steps), *command.argv]
    return Command(argv, {**os.environ, **entry_linux.pack(command.env)}, command.cwd)


MECHANISMS = (Mechanism("Landlock", _with_landlock), Mechanism("bubblewrap", _with_bubblewrap))
