from collections.abc import Iterator, Sequence

import click

from wtrun.cli._dropping import confirm, describe, yes_option
from wtrun.cli.common import json_option, print_json, print_text, say, service_names
from wtrun.data.ledger import Entry
from wtrun.errors import WtrunError
from wtrun.runtime import garbage
from wtrun.runtime.database_admin import Admin
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document


@click.command(short_help="Clear what removed worktrees left behind.")
@click.option("--databases", "drops", is_flag=True, help="Also drop the databases of removed worktrees.")
@click.option(
    "--forget",
    multiple=True,
    metavar="NAME",
    shell_complete=service_names,
    help="Forget a service's learned port and its route.",
)
@yes_option
@json_option
def command(drops: bool, forget: tuple[str, ...], yes: bool, as_json: bool) -> int:
    """Clear stale records, and the logs and ports of removed worktrees. List the databases that they left.

    \b
    Examples:
      wtrun gc
      wtrun gc --databases --yes
      wtrun gc --forget api
    """
    workspace = Workspace()
    cleared = garbage.clear(workspace)
    for name in forget:
        garbage.forget_service(workspace, name)
    admin, entries = Admin(workspace), garbage.abandoned_databases(workspace)
    rows = [admin.row(entry) | {"state": "abandoned"} for entry in entries]
    if drops:
        confirm(rows, yes)
        rows = [row | {"state": _drop(admin, entry)} for entry, row in zip(entries, rows, strict=True)]
    missing = garbage.missing_worktrees(workspace)
    if as_json:
        print_json(**cleared._asdict(), forgotten=forget, databases=rows, missingWorktrees=missing)
    else:
        print_text("\n".join(_lines(cleared, forget, rows, missing)) or "nothing to clear")
    return int(any(row["state"] == "failed" for row in rows))


def _drop(admin: Admin, entry: Entry) -> str:
    """One server that is down does not keep the others' databases."""
    try:
        if admin.drop(entry):
            return "dropped"
    except WtrunError as error:
        say(str(error))
        return "failed"
    admin.ledger.forget(entry)
    return "not wtrun's"


def _lines(
    cleared: garbage.Cleared, forgotten: Sequence[str], rows: Sequence[Document], missing: Sequence[str]
) -> Iterator[str]:
    for kind, names in cleared._asdict().items():
        if names:
            yield f"cleared the {kind} of {', '.join(names)}"
    yield from (f"forgot {name}" for name in forgotten)
    yield from (f"{row['state']}: {describe(row)}, of {row['owner']}" for row in rows)
    if any(row["state"] == "abandoned" for row in rows):
        yield "to drop what is abandoned: wtrun gc --databases"
    for path in missing:
        yield f"kept all of {path}, which is missing; if it is gone for good: git worktree prune"
