import os
import textwrap

import click

from wtrun.cli.common import json_option, print_json, print_text, say
from wtrun.errors import WtrunError
from wtrun.project import config
from wtrun.runtime.workspace import Workspace
lazy from wtrun.onboarding import agent_files, inspection, rendering, saving


@click.command(short_help="Inspect the repository and write wtrun.toml.")
@click.option("--dry-run", is_flag=True, help="Print the file, and write nothing.")
@click.option("--agents", is_flag=True, help="Also add Claude Code's hooks and a section of AGENTS.md.")
@json_option
def command(dry_run: bool, agents: bool, as_json: bool) -> None:
    """Write a wtrun.toml from the repository's own files, and say what worktrees can share.

    An existing wtrun.toml is never overwritten.

    \b
    Examples:
      wtrun init
      wtrun init --dry-run
      wtrun init --agents
    """
    workspace = Workspace()
    root = workspace.worktree.root
    path = os.path.join(config.find_folder(workspace.cwd, root), "wtrun.toml")
    is_new = not os.path.lexists(path)
    if not (is_new or agents or dry_run):
        raise WtrunError(f"{path} exists, and was left as it is", "to compare: wtrun init --dry-run")
    edits, remarks = agent_files.edits(root) if agents else ([], [])
    draft = inspection.inspect(workspace.worktree, os.path.dirname(path))
    toml, report = rendering.config(draft), rendering.report(draft)
    config.parse(toml, "the new wtrun.toml")
    changed = [path] * is_new + [edit.path for edit in edits]
    if not dry_run:
        if is_new:
            saving.create(path, toml)
        for edit in edits:
            saving.replace(edit.path, edit.text)
    if as_json:
        print_json(path=path, toml=toml, written=[] if dry_run else changed, **rendering.document(draft))
    elif dry_run:
        print_text(f"{toml}\n{textwrap.indent(report, '# ')}".rstrip())
    elif is_new and report:
        print_text(report)
    for line in [*remarks, _summary(changed, dry_run, can_start=is_new and bool(draft.services))]:
        say(line)


def _summary(changed: list[str], dry_run: bool, *, can_start: bool) -> str:
    files = ", ".join(map(os.path.relpath, changed))
    if not changed:
        return "nothing would be written" if dry_run else "everything is in place; nothing was changed"
    if dry_run:
        return f"would write {files}"
    next_step = ", and start the services: wtrun up -d" if can_start else ""
    return f"wrote {files}\n  commit that, so that every worktree has it{next_step}"
