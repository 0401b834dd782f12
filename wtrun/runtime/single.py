"""`wtrun NAME`: one service, in front or detached."""

import os
from collections.abc import Callable

from wtrun.errors import LaunchError, WtrunError
from wtrun.process import tree
from wtrun.registry.record import Record
from wtrun.runtime.claims import Claims, claim
from wtrun.runtime.instance import Instance
from wtrun.runtime.launch import command_sum
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
lazy from wtrun.process.console import Console
lazy from wtrun.process.spawn import Command, become, callers_environment, cannot_run
lazy from wtrun.project import placeholders
lazy from wtrun.runtime import explain, stack
lazy from wtrun.runtime.foreground import Foreground


def start_detached(workspace: Workspace, options: Options, instance: Instance) -> Record:
    claims = claim(workspace, options, [instance])
    for record in (entry.record for entry in claims.kept):
        if record["commandSum"] != command_sum(workspace, instance):
            raise _already_running(record, " with another command")
        if instance.service.pin not in (None, record["port"]):
            raise _already_running(record, " on another port")
        if record["uses"].keys() != options.uses.keys():
            raise _already_running(record, " with another --use")
    records = stack.start_detached(claims, options)
    if claims.kept:
        say(explain.up(records[0]).replace(" is ", " is already ", 1))
    return records[0] if records else claims.launches[0].record


def run_in_front(
    workspace: Workspace, options: Options, instance: Instance, on_up: Callable[[Record], object]
) -> int:
    """Returns the status to exit with."""
    claims = claim(workspace, options, [instance])
    for record in (entry.record for entry in claims.kept):
        if record["launch"] == os.environ.get(tree.MARK):
            _run_as_part_of(record, instance)
        raise _already_running(record)
    if "log" in instance.service.ready:
        return _run_reading_output(claims, options, on_up)
    foreground = Foreground(claims.launches[0])
    foreground.on_up = on_up
    outcome = foreground.run()
    if outcome.failure:
        raise WtrunError(outcome.failure, status=outcome.status)
    if outcome.status > 0 and outcome.never_listened and not (outcome.was_asked or foreground.signalled):
        say("\n  ".join(explain.ended(outcome, instance.service, with_log=False)))
    return outcome.status


def _run_reading_output(claims: Claims, options: Options, on_up: Callable[[Record], object]) -> int:
    """A log probe has to see the output, so this runs as `wtrun up NAME` would."""
    running = stack.Stack(claims, options)
    running.on_all_up = lambda records: [on_up(record) for record in records]
    return running.run(Console([claims.launches[0].name], timestamps=False))


def _run_as_part_of(record: Record, instance: Instance) -> None:
    """`wtrun api -- npm run dev` whose script is `wtrun api -- vite` is one launch, not two."""
    values = {
        "port": str(record["port"]),
        "worktree": record["worktreeName"],
        "branch": record["branch"] or "",
    }
    argv, variables = placeholders.command(instance.service.command or (), values.get)
    try:
        become(Command(argv, callers_environment() | variables))
    except OSError as error:
        raise cannot_run(argv[0], error.errno or 0) from None


def _already_running(record: Record, difference: str = "") -> LaunchError:
    name, address = record["service"], f", at {record['url']}" if record["url"] else ""
    return LaunchError(
        f"{name} is already running in this worktree{difference} (pid {record['pid']}{address})",
        f"stop it first: wtrun down {name}",
    )
