"""A command that is no service (a test, a migration, a shell), run in this worktree's runtime."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wtrun.errors import WtrunError
from wtrun.process.spawn import Command
from wtrun.project.service import Service
from wtrun.registry.record import Record
from wtrun.runtime.environment import Environment
from wtrun.runtime.foreground import Foreground
from wtrun.runtime.instance import Instance
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace


class Result(NamedTuple):
    status: int  # The exit code, or minus the signal that killed
    record: Record
    has_timed_out: bool
    signalled: int | None  # Set if this process was asked to end meanwhile


def run(
    workspace: Workspace,
    options: Options,
    command: str | Sequence[str],
    *,
    name: str = "exec",
    folder: str | None = None,
    streams: Mapping[int, int] | None = None,
    timeout: float | None = None,
    wrap: Callable[[Command], Command] | None = None,
) -> Result:
    """A string goes to the shell. Raises if the command cannot be started."""
    sweep(workspace.registry)
    workspace.worktree.keep_name()
    service = Service(name, command, cwd=folder or workspace.cwd, listens=False)
    launch = Launch(workspace, options, Instance(service), one_off=True)
    launch.wrap = wrap or launch.wrap
    environment = Environment(workspace, options, say)
    launch.publish(None)
    try:
        launch.prepare(environment)
    except BaseException:
        launch.registration.withdraw()
        raise
    foreground = Foreground(launch)
    outcome = foreground.run(streams=streams, timeout=timeout)
    if outcome.failure:
        raise WtrunError(outcome.failure, status=outcome.status)
    return Result(outcome.status, outcome.record, foreground.has_timed_out, foreground.signalled)
