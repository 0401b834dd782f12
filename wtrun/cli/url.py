import click

from wtrun.cli.common import json_option, print_json, print_text, say, service_names
from wtrun.errors import WtrunError, nearest
from wtrun.runtime import enclosure, places, report
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Print a service's address in this worktree.")
@click.argument("name", shell_complete=service_names)
@click.option("--named", is_flag=True, help="The .localhost name, which keeps cookies apart.")
@json_option
def command(name: str, named: bool, as_json: bool) -> None:
    """Print a service's address in this worktree. It is known before the service starts.

    \b
    Examples:
      curl "$(wtrun url api)/health"
      open "$(wtrun url web --named)"
    """
    workspace = Workspace(procfile=True)
    record = next((entry.record for entry in workspace.services() if entry.is_called(name)), None)
    if record and (warning := enclosure.out_of_reach([record])):
        say(warning)
    port = (record and record["port"]) or _promised_port(workspace, name)
    url = (record and record["url"]) or f"http://127.0.0.1:{port}"
    named_url = workspace.worktree.named_url(record["group"] if record else name, port)
    if as_json:
        print_json(
            service=name, url=url, namedUrl=named_url, port=port, state=record and report.state(record)
        )
    else:
        print_text(named_url if named else url)


def _promised_port(workspace: Workspace, name: str) -> int:
    known = places.places(workspace, {})
    if name not in known:
        hint = (
            f"the nearest is {nearest(name, list(known))}" if known else f"start it: wtrun {name} -- COMMAND"
        )
        raise WtrunError(f"no service called {name} is known to listen in this repository", hint)
    return known[name].port
