import textwrap

import click

from wtrun.cli.common import json_option, print_json, print_text
from wtrun.process.prefixes import wants_colour
from wtrun.runtime.workspace import Workspace
lazy from wtrun.onboarding.doctor import examine

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command(short_help="Check this machine and project, and say what to fix.")
@json_option
def command(as_json: bool) -> int:
    """Check the handover, config, env files, database and registry.

    It also lists the servers in this repository's worktrees that wtrun did not start.
    It starts no service. Exits 1 if it finds an error.

    \b
    Examples:
      wtrun doctor
      wtrun doctor --json | jq '.findings[] | select(.level != "ok")'
    """
    findings = examine(Workspace(procfile=True))
    if as_json:
        print_json(findings=[{"topic": topic, **finding._asdict()} for topic, finding in findings])
    for topic, (level, message, fix) in [] if as_json else findings:
        mark = click.style(f"{level:<8}", _COLOURS[level]) if wants_colour(1) else f"{level:<8}"
        print_text(f"{mark}{topic:<9} {message}")
        if fix:
            print_text(textwrap.indent(f"fix: {fix}", " " * 18))
    return int(any(finding.level == "error" for _, finding in findings))
