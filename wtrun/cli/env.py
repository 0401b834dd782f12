import re
from shlex import quote

import click

from wtrun.cli.common import json_option, print_json, print_text, say, service_names, use_option
from wtrun.runtime.exports import exports
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Print this worktree's environment as shell exports.")
@click.argument("name", required=False, shell_complete=service_names)
@use_option
@json_option
def command(name: str | None, uses: dict[str, str], as_json: bool) -> None:
    """Print what wtrun adds to the environment: for `exec`, or for the named service.

    \b
    Examples:
      eval "$(wtrun env)"
      wtrun env api --json
    """
    added, dropped = exports(Workspace(procfile=bool(name)), Options(uses=uses), name, say)
    if as_json:
        print_json(env=added)
        return
    lines = [f"unset {key}" for key in dropped if _is_shell_name(key)]
    lines += [f"export {key}={quote(value)}" for key, value in added.items() if _is_shell_name(key)]
    print_text("\n".join(lines))


def _is_shell_name(key: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key))
