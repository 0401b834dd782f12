from functools import partial
from typing import Any

import click

from wtrun.cli._receipts import deliver, receipt_options
from wtrun.cli.common import handover_option, ready_timeout_option
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
lazy from wtrun.evidence.integrate import Request, integrate


@click.command(short_help="Merge this branch into the integration branch, if the merge passes the gates.")
@click.option(
    "--into", metavar="BRANCH", help="The integration branch (default: wtrun.toml's, else release)."
)
@click.option("--create", is_flag=True, help="If it does not exist, make it from the default branch.")
@click.option("--push", is_flag=True, help="Merge into the remote's branch, and push the result.")
@click.option("--wait/--no-wait", default=True, help="Whether to wait while another integration runs.")
@handover_option
@ready_timeout_option
@receipt_options
def command(path: str | None, as_json: bool, markdown: bool, **given: Any) -> int:
    """Merge in a scratch worktree, run every gate there, and move the branch only if they pass.

    Integrations run one at a time. main, master and the default branch are refused. Exit status: 0 merged,
    1 failed or in conflict, 3 incomplete.

    \b
    Examples:
      wtrun integrate --create
      wtrun integrate --push --receipt receipt.md
    """
    options = Options(**{key: given.pop(key) for key in ("handover", "ready_timeout")})
    run = partial(integrate, Workspace(), options, Request(**given))
    return deliver(run, path, as_json=as_json, markdown=markdown)
