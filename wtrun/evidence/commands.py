"""Running the project's gates and other commands in a worktree's runtime, with nobody at the keyboard."""

import os

from wtrun.errors import WtrunError
from wtrun.process.signals import describe_end
from wtrun.runtime import databases, one_off
from wtrun.runtime.environment import Environment
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace

_STDERR = 2


class InterruptedRunError(WtrunError):
    """wtrun was told to end, so what was running proves nothing."""


def run(
    workspace: Workspace,
    options: Options,
    name: str,
    command: str,
    folder: str,
    *,
    timeout: float | None = None,
    output: int = _STDERR,
) -> one_off.Result:
    """Its output never goes to stdout, which is the report's."""
    with open(os.devnull, "rb") as nothing:
        streams = {0: nothing.fileno(), 1: output, 2: output}
        result = one_off.run(
            workspace, options, command, name=name, folder=folder, streams=streams, timeout=timeout
        )
    if result.signalled:
        raise InterruptedRunError(f"interrupted during {name}", status=-result.signalled)
    return result


def making_nothing(workspace: Workspace, options: Options, folder: str) -> Options:
    """For a command that only asks a question: no database is cloned or migrated for it."""
    asked = Environment(workspace, options, say, launching=False).asked(folder)
    return options._replace(databases=databases.survey(asked), migrates=False)


def failure(result: one_off.Result) -> str | None:
    """A command that was stopped for taking too long has failed, even if it then exits with 0."""
    if result.has_timed_out:
        return "timed out"
    return describe_end(result.status) if result.status else None
