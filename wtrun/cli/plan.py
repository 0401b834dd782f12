import click

from wtrun.cli.common import json_option, print_json, print_text
from wtrun.runtime.workspace import Workspace
lazy from wtrun.evidence import plan, plan_text


@click.command(short_help="Say what this worktree's changes need run, reused or isolated.")
@click.option("--base", metavar="REF", help="What to compare with (default: the default branch).")
@json_option
def command(base: str | None, as_json: bool) -> None:
    """Say what to do with each service, worker and the database, and which gates apply.

    It starts no service and makes no database. It does run a service's contract command before it calls
    another worktree's instance reusable. `wtrun up --reuse` follows the plan.

    \b
    Examples:
      wtrun plan
      wtrun plan --base release --json
    """
    document = plan.plan(Workspace(procfile=True), base)
    if as_json:
        print_json(**document)
    else:
        print_text(plan_text.plain(document))
