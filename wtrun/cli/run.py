from typing import Any

import click

from wtrun.cli.common import PORT, launch_options, print_json, service_names
from wtrun.errors import ConfigError, nearest
from wtrun.project.names import check_service_name
from wtrun.registry.record import Record
from wtrun.runtime import single
from wtrun.runtime.instance import Instance
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
lazy from wtrun.runtime import report


@click.command(short_help="Launch one service; `wtrun NAME -- CMD` is short for this.")
@click.argument("name", shell_complete=service_names)
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--port", type=PORT, metavar="N", help="The port that it would use without wtrun.")
@click.option("--pin", type=PORT, metavar="N", help="Use exactly this port, or fail.")
@click.option("--worker", is_flag=True, default=None, help="It takes jobs from a queue.")
@click.option("--queue", metavar="NAME", help="The worker's queue (default: its name).")
@click.option("--no-listen", is_flag=True, help="It is not a server: wait for no listener.")
@launch_options
def command(
    name: str, words: tuple[str, ...], detach: bool, as_json: bool, no_listen: bool, **given: Any
) -> int:
    """Launch one service on this worktree's own port.

    Without a COMMAND, the one in wtrun.toml or the Procfile runs. PORT is set, and {port} in the
    command is replaced.

    \b
    Examples:
      wtrun api -- npm run dev
      wtrun web -d -- python manage.py runserver
      wtrun api -- uvicorn app:app --fd {fd}
      wtrun web --use api=main -- npm run dev
    """
    workspace = Workspace(procfile=not words)
    _catch_mistyped_command(workspace, name)
    overrides = {key: given.pop(key) for key in ("port", "pin", "worker", "queue")}
    overrides |= {"command": words, "cwd": workspace.cwd} if words else {}
    overrides |= {"listens": False} if no_listen else {}
    overrides |= {"worker": True} if overrides["queue"] else {}
    instance = Instance.declared(workspace, check_service_name(name), **overrides)
    options = Options(**given)

    def show(record: Record) -> None:
        if as_json:
            print_json(service=(shown := report.public(record)), services=[shown])

    if not detach:
        return single.run_in_front(workspace, options, instance, show)
    show(single.start_detached(workspace, options, instance))
    return 0


def _catch_mistyped_command(workspace: Workspace, name: str) -> None:
    commands = click.get_current_context().meta.get("commands")
    if commands and name not in workspace.config.services:
        raise ConfigError(
            f"{name} is neither a command nor a configured service",
            f"did you mean: wtrun {nearest(name, [*commands, *workspace.config.services])}",
            f"to launch a service of that name: wtrun {name} -- COMMAND",
        )
