"""Options and output that several commands share. A command may return the status to exit with."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from wtrun.errors import WtrunError
from wtrun.runtime.messages import say
lazy from wtrun.ports import handovers
lazy from wtrun.runtime.workspace import Workspace

__all__ = ["say"]

type Function = Callable[..., Any]

SECONDS = click.FloatRange(0, 1e7)
PORT = click.IntRange(1, 65535)
_printed_json = False


def print_json(**fields: object) -> None:
    """Only the first counts: a command that printed its document and then failed adds no second one."""
    global _printed_json
    if not _printed_json:
        _printed_json = True
        click.echo(json.dumps({"version": 1, **fields}))


def print_text(text: str) -> None:
    """As bytes, since a path need not be valid in the locale's encoding."""
    click.echo(os.fsencode(text))


def service_names(_: click.Context, __: click.Parameter | None, start: str) -> list[str]:
    """For shell completion."""
    try:
        workspace = Workspace(procfile=True)
        known = {*workspace.config.services, *workspace.assignments().services}
        known |= {entry.record["service"] for entry in workspace.services()}
    except WtrunError, OSError:
        return []
    return sorted(name for name in known if name.startswith(start))


def _handover_names(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [name for name in handovers.choices() if name.startswith(start)]


def _things_to_borrow(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    try:
        workspace = Workspace()
        live = {(e.record["service"], e.record["worktreeName"]) for e in workspace.registry.services()}
        live |= {("database", worktree.name) for worktree in workspace.worktree.repository.worktrees()}
    except WtrunError, OSError:
        return []
    offers = (f"{name}={lender}" for name, lender in live if lender != workspace.worktree.name)
    return sorted(offer for offer in offers if offer.startswith(start))


def _uses(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(name and worktree for name, worktree in pairs):
        raise click.BadParameter("write it as NAME=WORKTREE, such as api=main")
    return dict(pairs)


def json_option[F: Function](function: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")(function)


def use_option[F: Function](function: F) -> F:
    text = "Borrow a service, or the database, from another worktree: its name, branch or path."
    return click.option(
        "--use",
        "uses",
        multiple=True,
        metavar="NAME=WORKTREE",
        callback=_uses,
        shell_complete=_things_to_borrow,
        help=text,
    )(function)


def handover_option[F: Function](function: F) -> F:
    text = "How the port reaches the command: auto, intercept, lease or inherit."
    return click.option("--handover", metavar="KIND", shell_complete=_handover_names, help=text)(function)


def ready_timeout_option[F: Function](function: F) -> F:
    text = "How long to wait until ready (default 60)."
    return click.option("--ready-timeout", type=SECONDS, default=60.0, metavar="SECONDS", help=text)(function)


def launch_options[F: Function](function: F) -> F:
    """What `run` and `up` share. All but `detach` and `as_json` are fields of `Options`."""
    grace_text = "How long a service gets between TERM and KILL (default 5)."
    for option in (
        json_option,
        click.option(
            "--share-queue", is_flag=True, help="Let a worker share its queue with another worktree."
        ),
        click.option(
            "-t", "--timeout", "grace", type=SECONDS, default=5.0, metavar="SECONDS", help=grace_text
        ),
        ready_timeout_option,
        handover_option,
        use_option,
        click.option("-d", "--detach", is_flag=True, help="Return once ready, and leave it running."),
    ):
        function = option(function)
    return function


def names_argument[F: Function](*, required: bool = False) -> Callable[[F], F]:
    return click.argument("names", nargs=-1, required=required, shell_complete=service_names)
