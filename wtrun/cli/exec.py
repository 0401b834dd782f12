from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from wtrun.cli.common import handover_option, say, use_option
from wtrun.runtime import databases, one_off
from wtrun.runtime.environment import Environment
from wtrun.runtime.options import Options
from wtrun.runtime.sandbox import MODES, confine
from wtrun.runtime.workspace import Workspace
lazy from wtrun.evidence.check import exec_with_receipt


@click.command(
    short_help="Run a one-off command in this worktree's runtime.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@use_option
@handover_option
@click.option("--fresh-db", is_flag=True, help="Give it a throwaway clone of the database.")
@click.option("--sandbox", type=click.Choice(MODES), help="Confine what it may write.")
@click.option(
    "--receipt", metavar="FILE", help="Write what it ran against: Markdown to a .md file, else JSON."
)
def command(
    words: tuple[str, ...], fresh_db: bool, sandbox: str | None, receipt: str | None, **given: Any
) -> int:
    """Run a test, migration or shell with this worktree's addresses and database.

    \b
    Examples:
      wtrun exec -- npm test
      wtrun exec --fresh-db --receipt receipt.json -- pytest
      wtrun exec --sandbox read-only -- curl localhost:3000/health
    """
    workspace = Workspace()
    options = Options(**given, migrates=not sandbox)  # A branch's migrate command would run unconfined.
    with ExitStack() as scope:
        wrap = scope.enter_context(confine(workspace.worktree, sandbox)) if sandbox else None
        if fresh_db:
            asked = Environment(workspace, options, say).asked(workspace.cwd)
            options = options._replace(databases=scope.enter_context(databases.throwaway(asked)))
        run = partial(one_off.run, workspace, options, words, wrap=wrap)
        if not receipt:
            return run().status
        return exec_with_receipt(workspace, options, receipt, run)
