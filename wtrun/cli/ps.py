import os
import time

import click

from wtrun.cli.common import json_option, print_json, print_text, say
from wtrun.errors import ConfigError
from wtrun.process.prefixes import wants_colour
from wtrun.runtime import enclosure, report
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace
lazy from wtrun.cli._table import render

_REFRESH_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


@click.command(short_help="List the services of every worktree.")
@click.option("--watch", is_flag=True, help="Keep the table up to date.")
@json_option
def command(watch: bool, as_json: bool) -> None:
    """List every service of every worktree of this repository.

    \b
    Examples:
      wtrun ps
      wtrun ps --json | jq '.services[].url'
    """
    if watch and as_json:
        raise ConfigError("--watch shows a table", "leave out --json, or run that in a loop")
    workspace = Workspace()
    while True:
        sweep(workspace.registry)
        records = [entry.record for entry in workspace.registry.services()]
        if not watch and (warning := enclosure.out_of_reach(records)):
            say(warning)
        if as_json:
            print_json(services=report.describe(records))
            return
        clear = _CLEAR_SCREEN if watch and os.isatty(1) else ""
        print_text(clear + render(records, workspace.worktree.name, colour=wants_colour(1)))
        if not watch:
            return
        if not clear:
            print_text("")
        time.sleep(_REFRESH_SECONDS)
