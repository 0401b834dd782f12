import os
import re
from typing import Any

import click
from click.core import ParameterSource

from wtrun.cli.common import PORT, launch_options, names_argument, print_json, say
from wtrun.errors import ConfigError
from wtrun.project import procfile
from wtrun.project.worktree import PROJECT_FILES
from wtrun.registry.record import Record
from wtrun.runtime import selection, stack
from wtrun.runtime.claims import claim
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
lazy from wtrun.evidence.plan import follow
lazy from wtrun.process.console import Console
lazy from wtrun.runtime import report

# The keys of .foreman, and the options that they stand in for.
_DEFAULTS = {"procfile": "file", "env": "env", "root": "root", "port": "base_port", "timeout": "grace"}
_DEFAULTS |= {"formation": "formation", "concurrency": "formation", "timestamp": "timestamp"}


def _counts(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, int]:
    parts = (
        [re.fullmatch(r"\s*([\w-]+)\s*=\s*([0-9]{1,9})\s*", part) for part in text.split(",")] if text else []
    )
    if not all(parts):
        raise click.BadParameter("write it as NAME=COUNT, such as web=2,worker=1")
    return {part[1]: int(part[2]) for part in parts if part}


@click.command(short_help="Start this worktree's services.")
@names_argument()
@click.option("-f", "--procfile", "file", metavar="FILE", help="The Procfile to read.")
@click.option("-e", "--env", metavar="A,B", help="Env files to read instead of .env.")
@click.option("-m", "--formation", callback=_counts, metavar="NAME=N,...", help="How many of each to run.")
@click.option(
    "-p", "--port", "base_port", type=PORT, metavar="N", help="Pin ports: N, then 100 more for each line."
)
@click.option("--root", metavar="FOLDER", help="Where commands run (default: beside the Procfile).")
@click.option("--timestamp/--no-timestamp", default=True, help="Show the time before each line.")
@click.option("--workers", is_flag=True, help="Start the workers too.")
@click.option("--reuse", is_flag=True, help="Borrow what `wtrun plan` says can be borrowed.")
@launch_options
def command(**given: Any) -> int:
    """Start the services in wtrun.toml, else Procfile.dev, else Procfile.

    Workers start only when asked for. Services that already run in this worktree are kept.

    \b
    Examples:
      wtrun up
      wtrun up -d web --use api=main
      wtrun up -m web=2,worker=1
    """
    given |= _foreman_defaults()
    names, detach, as_json, timestamp = (
        given.pop(key) for key in ("names", "detach", "as_json", "timestamp")
    )
    workspace, folder = _workspace(given.pop("file"), given.pop("root"))
    if env := given.pop("env"):
        given["env_files"] = [_find(path.strip(), folder) for path in env.split(",") if path.strip()]
    choice = {
        "counts": given.pop("formation"),
        "workers": given.pop("workers"),
        "base_port": given.pop("base_port"),
    }
    reuse = given.pop("reuse")
    options = Options(**given, exports_all=True)
    if reuse:
        names, options = follow(workspace, options, names, workers=choice["workers"])
        if not names:
            if as_json:
                print_json(services=[], leftOut=[])
            return 0
    chosen = selection.select(workspace, names, borrowed=options.uses, folder=folder, **choice)
    if chosen.left_out:
        workers = " ".join(chosen.left_out)
        say(f"left out, as workers are opt-in: {workers}; to start: wtrun up {workers} (or --workers)")
    claims = claim(workspace, options, chosen.instances)
    if claims.kept:
        say(f"already running: {', '.join(entry.record['service'] for entry in claims.kept)}")

    def show(records: list[Record]) -> None:
        if as_json:
            print_json(services=[report.public(record) for record in records], leftOut=chosen.left_out)

    if detach or not claims.launches:
        show(stack.start_detached(claims, options))
        return 0
    running = stack.Stack(claims, options)
    running.on_all_up = show
    return running.run(
        Console([one.name for one in claims.launches], timestamps=timestamp, stream=1 + as_json)
    )


def _foreman_defaults() -> dict[str, Any]:
    context = click.get_current_context()
    parameters = {parameter.name: parameter for parameter in context.command.params}
    values = {}
    for key, text in procfile.read_defaults(".foreman").items():
        if (name := _DEFAULTS.get(key)) and context.get_parameter_source(name) == ParameterSource.DEFAULT:
            try:
                values[name] = parameters[name].process_value(context, text)
            except click.BadParameter as error:
                raise ConfigError(f".foreman: {key}: {error.message}") from None
    return values


def _workspace(file: str | None, root: str | None) -> tuple[Workspace, str | None]:
    """Also where a Procfile's commands run, if the options say."""
    if root and not file:
        file = next((path for name in PROJECT_FILES[1:] if os.path.isfile(path := f"{root}/{name}")), None)
    if not file:
        return Workspace(root, procfile=True), None
    file = _find(file, root)
    if not os.path.isfile(file):
        raise ConfigError(f"there is no file {file}")
    workspace = Workspace(root or os.path.dirname(file), procfile=file)
    return workspace, workspace.cwd


def _find(path: str, root: str | None) -> str:
    """foreman starts from the current folder, and honcho from the root."""
    return os.path.abspath(path if os.path.exists(path) or not root else os.path.join(root, path))
