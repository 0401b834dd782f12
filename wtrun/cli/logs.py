import os
import time
from functools import partial

import click

from wtrun.cli.common import json_option, names_argument, print_json
from wtrun.errors import ConfigError, WtrunError, nearest
from wtrun.process.logfile import LogReader
from wtrun.process.pipes import write_all
from wtrun.process.prefixes import Prefixer, wants_colour
from wtrun.runtime.workspace import Workspace

_FOLLOW_SECONDS = 0.05


@click.command(short_help="Show services' output.")
@names_argument()
@click.option("-f", "--follow", is_flag=True, help="Keep showing new output.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Only the last N lines of each.")
@json_option
def command(names: tuple[str, ...], follow: bool, lines: int | None, as_json: bool) -> None:
    """Show the output of services started with `up` or `-d`, running or not.

    \b
    Examples:
      wtrun logs api -n 50
      wtrun logs -f
    """
    if follow and as_json:
        raise ConfigError("--follow never ends, so it cannot print one document", "leave out one of the two")
    readers = {name: LogReader(path, lines) for name, path in _find(Workspace(), names).items()}
    if as_json:
        print_json(
            logs={name: b"".join(log.chunks()).decode(errors="replace") for name, log in readers.items()}
        )
        return
    write = partial(write_all, 1)
    prefixer = Prefixer(list(readers), write, colour=wants_colour(1), timestamps=False)
    is_plain = len(readers) == len(names) == 1
    while True:
        for name, reader in readers.items():
            for chunk in reader.chunks():
                write(chunk) if is_plain else prefixer.feed(name, chunk)
            prefixer.show_held() if follow else prefixer.show_held(0)
        if not follow:
            prefixer.end_line()
            return
        time.sleep(_FOLLOW_SECONDS)


def _find(workspace: Workspace, names: tuple[str, ...]) -> dict[str, str]:
    logs = workspace.registry.logs(workspace.worktree.name)
    live = {entry.record["service"]: entry.record for entry in workspace.services()}
    found = {} if names else dict(sorted(logs.items()))
    for name in names:
        if name in live and live[name]["pid"] and not live[name]["log"]:
            raise WtrunError(
                f"{name} writes to the terminal it was started in", "to keep a log, start it with -d"
            )
        matching = sorted(log for log in logs if name in (log, log.partition(".")[0]))
        matching = [log for log in matching if log in live] or matching
        if not matching:
            hints = [f"the nearest is {nearest(name, list(logs))}"] if logs else []
            raise WtrunError(f"{name} has no log in this worktree", *hints)
        found |= {log: logs[log] for log in matching if os.path.exists(logs[log])}
    if not found:
        raise WtrunError("there are no logs in this worktree", "services started with `up` or -d have one")
    return found
