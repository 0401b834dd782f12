"""Naming databases for people, and asking before any is dropped."""

import os
from collections.abc import Sequence

import click

from wtrun.cli.common import Function
from wtrun.errors import ConfigError, WtrunError
from wtrun.storage import Document


def yes_option[F: Function](function: F) -> F:
    return click.option("-y", "--yes", is_flag=True, help="Drop without asking.")(function)


def describe(row: Document) -> str:
    server = f" on {row['server']}" if row["server"] else ""
    return f"{row['engine']} database {row['identifier']}{server}"


def confirm(rows: Sequence[Document], yes: bool) -> None:
    if yes or not rows:
        return
    listing = [f"{describe(row)}, of {row['owner']}" for row in rows]
    if not os.isatty(0):
        raise ConfigError("this would drop, with all their data:", *listing, "to go ahead, add --yes")
    click.echo("\n".join(listing), err=True)
    if not click.confirm(f"Drop {'these' if rows[1:] else 'this'}, with all data?", err=True):
        raise WtrunError("nothing was dropped")
