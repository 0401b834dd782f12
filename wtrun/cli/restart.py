import click

from wtrun.cli.common import json_option, names_argument, print_json, ready_timeout_option, say
from wtrun.runtime import control, explain, report
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Restart services, on the same ports.")
@names_argument(required=True)
@ready_timeout_option
@json_option
def command(names: tuple[str, ...], ready_timeout: float, as_json: bool) -> None:
    """Restart services on the same ports, with the env files and wtrun.toml read again.

    \b
    Example:
      wtrun restart api web
    """
    workspace = Workspace()
    records = control.restart(control.require(workspace, names), ready_timeout)
    for record in records:
        say(explain.up(record))
    if as_json:
        print_json(services=[report.public(record) for record in records])
