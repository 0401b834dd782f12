import sys

import click

from wtrun.cli.common import json_option, print_json, print_text, say
from wtrun.errors import WtrunError
from wtrun.project import paths
from wtrun.runtime.workspace import Workspace
lazy from wtrun.onboarding import hooks, include


@click.group(short_help="Serve a coding agent's hook events.", invoke_without_command=True)
@json_option
def command(as_json: bool) -> None:
    """Act on the Claude Code hook event on stdin. `wtrun init --agents` sets this up.

    SessionStart prints what runs in the session's worktree and how to launch the rest. WorktreeRemove
    stops that worktree's services. Other events are ignored.

    \b
    Examples:
      echo '{"hook_event_name": "SessionStart", "cwd": "/src/shop"}' | wtrun hook
      wtrun hook sync
    """
    context = click.get_current_context()
    if context.invoked_subcommand:
        context.default_map = {"sync": {"as_json": as_json}}
        return
    try:
        _serve(as_json)
    except WtrunError as error:
        error.status = 1  # To Claude Code, 2 means "block what is happening".
        raise


def _serve(as_json: bool) -> None:
    event = hooks.read_event(sys.stdin.buffer)
    name = event["hook_event_name"]
    if name == "SessionStart" and as_json:
        print_json(hookSpecificOutput={"hookEventName": name, "additionalContext": hooks.context(event)})
    elif name == "SessionStart":
        print_text(hooks.context(event))
    else:
        stopped = (
            [record["service"] for record in hooks.stop_services(event)] if name == "WorktreeRemove" else []
        )
        if stopped:
            say(f"stopped {', '.join(stopped)}")
        if as_json:
            print_json(stopped=stopped)


@command.command(short_help="Copy the ignored files in .worktreeinclude into a worktree.")
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@click.option("--from", "source", metavar="WORKTREE", help="Its name, branch or path (default: main).")
@click.option("--dry-run", is_flag=True, help="Only say what would be copied.")
@json_option
def sync(folder: str | None, source: str | None, dry_run: bool, as_json: bool) -> int:
    """Copy the ignored files that .worktreeinclude lists from the main checkout. None is overwritten.

    \b
    Examples:
      wtrun hook sync
      git worktree add ../shop-cart && wtrun hook sync ../shop-cart
    """
    workspace = Workspace(folder)
    root = workspace.find_worktree(source).root if source else include.main_checkout(workspace.worktree)
    outcome = include.sync(workspace.worktree, root, dry_run=dry_run)
    if outcome.copied:
        say(f"{'would copy' if dry_run else 'copied'} {paths.summary(outcome.copied, 20)}")
    if outcome.kept:
        say(f"here already, and kept: {paths.summary(outcome.kept, 20)}")
    for path, cause in outcome.failed.items():
        say(f"cannot copy {path}: {cause}")
    if not any(outcome):
        say(f"nothing to copy: {include.why_nothing(workspace.worktree, root)}")
    if as_json:
        print_json(**outcome._asdict())
    return 1 if outcome.failed else 0
