"""Claude Code's hook events. The worktree comes from the event: CLAUDE_PROJECT_DIR stays on main."""

import json
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from wtrun.errors import WtrunError
from wtrun.project import git, paths
from wtrun.project.worktree import ancestors
from wtrun.registry.record import Record
from wtrun.runtime import control, report
from wtrun.runtime.workspace import Workspace

MAX_EVENT_BYTES = 16 << 20
_MAX_LISTED = 8
_ADVICE = (
    "Run tests and scripts as `wtrun exec -- COMMAND`. Get addresses from `wtrun url NAME`; never assume a "
    "port. Stop with `wtrun down`; never kill by port, which may be another worktree's."
)

Event = dict[str, Any]


def read_event(stream: BinaryIO) -> Event:
    raw = b"" if stream.isatty() else stream.read(MAX_EVENT_BYTES)
    try:
        event: Event = json.loads(raw)
        is_event = isinstance(event["hook_event_name"], str)
    except ValueError, TypeError, KeyError, RecursionError:
        is_event = False
    if not is_event:
        raise WtrunError(
            "stdin must hold a hook event: JSON with hook_event_name, under 16 MiB",
            "to have Claude Code send them: wtrun init --agents",
        )
    return event


def context(event: Event) -> str:
    """For SessionStart."""
    workspace = Workspace(_path(event, "cwd"), procfile=True)
    worktree, branch = workspace.worktree, git.branch(workspace.worktree)
    where = f"{worktree.root}, branch {branch}" if branch else worktree.root
    running = [entry.record for entry in workspace.services()]
    lines = [
        f"wtrun gives this worktree ({worktree.name}: {where}) its own ports, processes and database.",
        f"Running here: {_listed([_describe(record) for record in running]) or 'nothing'}.",
        _how_to_start(workspace, {record["group"] for record in running}),
        _ADVICE,
    ]
    return "\n".join(lines)


def stop_services(event: Event) -> list[Record]:
    """For WorktreeRemove. A folder that is gone must not be taken for the checkout around it."""
    path = _path(event, "worktree_path")
    nearby = [next(filter(os.path.isdir, ancestors(path)))]
    nearby += [cwd] if isinstance(cwd := event.get("cwd"), str) and os.path.isdir(cwd) else []
    stopped = []
    for workspace in map(Workspace, nearby):
        names = {
            w.name for w in workspace.worktree.repository.worktrees() if os.path.realpath(w.root) == path
        }
        entries = [
            entry
            for entry in workspace.registry.services()
            if entry.record["worktreeName"] in names or (not names and entry.record["worktree"] == path)
        ]
        stopped += [entry.record for entry in entries]
        control.stop(workspace, entries)
    return stopped


def _path(event: Event, key: str) -> str:
    path = event.get(key)
    if not (isinstance(path, str) and os.path.isabs(path) and "\0" not in path):
        raise WtrunError(f"the event has no absolute path in {key}", "wtrun does not guess the worktree")
    return os.path.realpath(path)


def _describe(record: Record) -> str:
    address = f" at {record['url']}" if record["url"] else ""
    return f"{record['service']} ({report.state(record)}{address})"


def _how_to_start(workspace: Workspace, running: set[str]) -> str:
    other = "Start any other server as `wtrun NAME -d -- COMMAND`."
    try:
        declared = [service for service in workspace.config.services.values() if service.command]
    except WtrunError as error:
        return f"The config must be corrected first: {' '.join(str(error).split())[:300]}"
    idle = [service for service in declared if service.name not in running and not service.only_when_named]
    servers, workers = ([s.name for s in idle if s.worker == is_worker] for is_worker in (False, True))
    sentences = [f"`wtrun up -d` starts {_listed(servers)}."] if servers else []
    sentences += [f"Workers start only by name (`wtrun up -d NAME`): {_listed(workers)}."] if workers else []
    return " ".join([*sentences, other])


def _listed(items: Sequence[str]) -> str:
    return paths.summary(items, _MAX_LISTED)
