import click

from wtrun.cli.common import SECONDS, json_option, names_argument, print_json
from wtrun.runtime import control, report
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Wait until services are ready.")
@names_argument(required=True)
@click.option(
    "--timeout",
    "--ready-timeout",
    type=SECONDS,
    default=60.0,
    metavar="SECONDS",
    help="Give up after this (default 60).",
)
@json_option
def command(names: tuple[str, ...], timeout: float, as_json: bool) -> None:
    """Wait until this worktree's named services are ready. Exits 1 if one ends, or on timeout.

    \b
    Example:
      wtrun wait api web && npm test
    """
    records = control.wait(Workspace(), names, timeout)
    if as_json:
        print_json(services=[report.public(record) for record in records])
