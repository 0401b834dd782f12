"""Noticing that wtrun itself runs inside an agent's sandbox, and naming the setting to change."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from wtrun.errors import LaunchError
from wtrun.process import system
from wtrun.registry.record import Record

WAY_OUT = (
    "run wtrun outside the sandbox, or use its MCP server",
    '(Claude Code: sandbox.excludedCommands; Codex: a prefix_rule that allows ["wtrun"])',
)
_FIRST_PROCESSES = ("codex-linux-sandbox", "apply-seccomp")  # Of Codex's sandbox, and of Claude Code's.


def network() -> str:
    """Each network namespace has a localhost of its own."""
    with suppress(OSError):
        return os.readlink("/proc/self/ns/net")
    return ""


def shares_network(record: Record) -> bool:
    theirs = record.get("network")
    return not theirs or network() in (theirs, "")


def sees_own_processes() -> bool:
    """False in a PID namespace that was given its parent's /proc, where each pid means another process."""
    with suppress(OSError):
        return sys.platform != "linux" or os.readlink("/proc/self") == str(os.getpid())
    return False


def require_own_processes() -> None:
    if not sees_own_processes():
        raise LaunchError(
            "this sandbox has no /proc of its own, so wtrun could not tell which processes it started",
            "mount one (bubblewrap: --proc /proc), or",
            *WAY_OUT,
        )


def short_life() -> str | None:
    """A warning, if every process here is killed when the sandbox's command ends."""
    first = system.command_line(1) or [""]
    program = os.path.basename(first[0])
    if program in _FIRST_PROCESSES or (program == "bwrap" and "--die-with-parent" in first):
        return _with_way_out("this is a sandbox, and services started in it end when its command does")
    return None


def out_of_reach(records: Iterable[Record]) -> str | None:
    """A warning, if any of these services listens on a localhost other than this one."""
    names = [record["service"] for record in records if record["url"] and not shares_network(record)]
    if not (listed := ", ".join(dict.fromkeys(names))):
        return None
    return _with_way_out(f"{listed} cannot be reached from here: a sandbox has a network of its own")


def _with_way_out(line: str) -> str:
    return "\n  ".join((line, *WAY_OUT))
