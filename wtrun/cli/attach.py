import click

from wtrun.cli.common import say, service_names
from wtrun.errors import WtrunError
from wtrun.runtime import attachment, control
from wtrun.runtime.workspace import Workspace


@click.command(short_help="Type into a service, such as at a debugger's prompt.")
@click.argument("name", shell_complete=service_names)
def command(name: str) -> None:
    """Connect this terminal to a service started with `up` or `-d`. Ctrl-] detaches.

    Every other key goes to the service, Ctrl-C too.

    \b
    Example:
      wtrun attach api
    """
    entry = control.require(Workspace(), [name])[0]
    if not entry.record["log"]:
        raise WtrunError(f"{name} reads the terminal that it was started in", "type there")
    say(f"attached to {entry.record['service']}; Ctrl-] detaches")
    attachment.attach(entry, entry.record["log"])
    say("detached" if entry.is_live() else f"{name} has ended")
