from collections.abc import Sequence

import click

from wtrun.cli._dropping import confirm, describe, yes_option
from wtrun.cli.common import json_option, print_json, print_text, say
from wtrun.data.engine import engine_class
from wtrun.data.settings import with_engine
from wtrun.data.urls import compose
from wtrun.data.variables import MAIN_VARIABLE
from wtrun.errors import WtrunError
from wtrun.evidence.layout import aligned
from wtrun.runtime import databases
from wtrun.runtime.database_admin import Admin
from wtrun.runtime.environment import Environment
from wtrun.runtime.options import Options
from wtrun.runtime.placement import Placement
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

_COLUMNS = {
    "DATABASE": "identifier",
    "ENGINE": "engine",
    "SERVER": "server",
    "OWNER": "owner",
    "STATE": "state",
}
_NO_DATABASE = "no setting here names a database"
_HOW_TO_NAME = f"set {MAIN_VARIABLE} in .env"


@click.group(short_help="List, make and drop this worktree's databases.")
def command() -> None:
    """Each linked worktree gets a clone of the databases that .env names.

    \b
    Examples:
      wtrun db list
      psql "$(wtrun db url)"
      wtrun db reset --yes

    To launch a service that is called db: wtrun run db
    """


@command.command("list", short_help="List the databases of every worktree.")
@json_option
def list_(as_json: bool) -> None:
    """List this worktree's databases, marked *, then the clones of the others.

    \b
    Example:
      wtrun db list --json | jq '.databases[] | select(.current)'
    """
    _show(Admin(Workspace()).rows(), as_json)


@command.command(short_help="Print the database's URL.")
@click.argument("variable", required=False)
@json_option
def url(variable: str | None, as_json: bool) -> None:
    """Print the URL that commands get here, with its password. A missing clone is made first.

    \b
    Examples:
      psql "$(wtrun db url)"
      redis-cli -u "$(wtrun db url REDIS_URL)"
    """
    workspace = Workspace()
    found = databases.resolve(Environment(workspace, Options(), say).asked(workspace.cwd), create=True)
    value = found.urls.get(variable) if variable else found.url
    if value is None:
        split = [p for p in found.placements if not variable or variable in p.store.spellings]
        if not split:
            known = [key for placement in found.placements for key in placement.store.spellings]
            problem = f"{variable} names no database" if variable else _NO_DATABASE
            raise WtrunError(problem, f"those that do: {', '.join(known)}" if known else _HOW_TO_NAME)
        value = _composed_url(split[0])
    print_json(url=value) if as_json else print_text(value)


@command.command(short_help="Make and migrate what is missing.")
@json_option
def create(as_json: bool) -> None:
    """Make this worktree's clones and run the migrations that are due, as a launch would.

    \b
    Example:
      git worktree add ../shop-cart && cd ../shop-cart && wtrun db create
    """
    _create(Admin(Workspace()), as_json)


@command.command(short_help="Drop this worktree's clones and make them again.")
@click.argument("names", nargs=-1)
@yes_option
@json_option
def reset(names: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Replace this worktree's clones with new ones. NAMES are variables or databases; the default is all.

    \b
    Examples:
      wtrun db reset
      wtrun db reset REDIS_URL --yes
    """
    admin = Admin(Workspace())
    _drop(admin, names, yes)
    _create(admin, as_json)


@command.command(short_help="Drop this worktree's clones.")
@click.argument("names", nargs=-1)
@yes_option
@json_option
def drop(names: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Drop this worktree's clones. NAMES are variables or databases; the default is all.

    \b
    Example:
      wtrun db drop --yes
    """
    dropped = _drop(Admin(Workspace()), names, yes)
    if as_json:
        print_json(dropped=dropped)


def _composed_url(placement: Placement) -> str:
    """For split settings."""
    address = with_engine(placement.store).address
    if not engine_class(address.engine):
        raise WtrunError(f"the settings beside {placement.store.variable} make no URL", "see them: wtrun env")
    return compose(address._replace(database=placement.name))


def _create(admin: Admin, as_json: bool) -> None:
    if not admin.own_rows():
        raise WtrunError(_NO_DATABASE, _HOW_TO_NAME)
    admin.create()
    _show(admin.own_rows(), as_json)


def _drop(admin: Admin, names: Sequence[str], yes: bool) -> list[Document]:
    if admin.workspace.worktree.is_main:
        raise WtrunError(
            "the main checkout uses the base database, which wtrun never drops",
            "run this in a linked worktree; for removed ones: wtrun gc --databases",
        )
    entries = admin.own_entries(names)
    if not entries:
        say("there is nothing to drop: wtrun has made no database for this worktree")
    for entry in entries:
        admin.check_unused(entry)
    rows = [admin.row(entry) for entry in entries]
    confirm(rows, yes)
    kept = []
    for entry, row in zip(entries, rows, strict=True):
        if admin.drop(entry):
            say(f"dropped {describe(row)}")
        else:
            kept.append(describe(row))
    if kept:
        raise WtrunError(
            f"{', '.join(kept)} was not dropped, because something other than wtrun created it",
            "drop it yourself if you are sure; the next launch then makes a new clone",
        )
    return rows


def _show(rows: Sequence[Document], as_json: bool) -> None:
    if as_json:
        print_json(databases=rows)
        return
    cells = [["*" if row["current"] else "", *(row[key] or "-" for key in _COLUMNS.values())] for row in rows]
    table = [["", *_COLUMNS], *cells]
    print_text(aligned(table) if rows else f"{_NO_DATABASE}; {_HOW_TO_NAME}")
