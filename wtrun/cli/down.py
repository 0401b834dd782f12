import click

from wtrun.cli.common import json_option, names_argument, print_json, say
from wtrun.runtime import borrowing, control, report
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Stop this worktree's services.")
@names_argument()
@click.option("--all", "everywhere", is_flag=True, help="In every worktree of this repository.")
@json_option
def command(names: tuple[str, ...], everywhere: bool, as_json: bool) -> None:
    """Stop the named services, or all of this worktree's. Borrowed ones are left running.

    \b
    Examples:
      wtrun down
      wtrun down api
      wtrun down --all
    """
    workspace = Workspace()
    entries = control.select(workspace, names, everywhere=everywhere)
    stopped = [report.public(entry.record) for entry in entries]
    borrowers = borrowing.borrowers(workspace, entries) if entries else []
    control.stop(workspace, entries)
    for record in stopped:
        say(f"stopped {record['service']} (worktree {record['worktreeName']})")
    for name in names:
        if not any(entry.is_called(name) for entry in entries):
            say(f"{name} was not running")
    for line in borrowers if entries or names else ["nothing was running"]:
        say(line)
    if as_json:
        print_json(stopped=stopped, borrowers=borrowers)
