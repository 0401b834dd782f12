from functools import partial
from typing import Any

import click

from wtrun.cli._receipts import deliver, receipt_options
from wtrun.cli.common import handover_option, ready_timeout_option, use_option
from wtrun.errors import WtrunError
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
lazy from wtrun.evidence.check import check


def _gate_names(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    try:
        return [name for name in Workspace().config.gates if name.startswith(start)]
    except WtrunError, OSError:
        return []


@click.command(short_help="Run the gates, and give a receipt of what they ran against.")
@click.argument("names", nargs=-1, metavar="[GATE]...", shell_complete=_gate_names)
@click.option("--all", "every", is_flag=True, help="Run every gate, whatever has changed.")
@click.option("--base", metavar="REF", help="What to compare with (default: the default branch).")
@click.option("--reuse", is_flag=True, help="Borrow what `wtrun plan` says can be borrowed.")
@click.option("--fail-fast", is_flag=True, help="Run no gate after one has failed.")
@use_option
@handover_option
@ready_timeout_option
@receipt_options
def command(names: tuple[str, ...], path: str | None, as_json: bool, markdown: bool, **given: Any) -> int:
    """Run the gates in wtrun.toml, in order: those named, else those whose paths changed.

    Services that a gate needs are started for it and stopped afterwards. The gates' output goes to
    stderr, and the receipt to stdout. Exit status: 0 passed, 1 failed, 3 incomplete.

    \b
    Examples:
      wtrun check
      wtrun check unit e2e --json
      wtrun check --all --markdown | gh pr comment --body-file -
    """
    options = Options(**{key: given.pop(key) for key in ("uses", "handover", "ready_timeout")})
    run = partial(check, Workspace(procfile=True), options, names, **given)
    return deliver(run, path, as_json=as_json, markdown=markdown)
