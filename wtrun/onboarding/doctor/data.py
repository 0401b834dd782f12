"""Whether each database can be reached, and whose it is."""

import os
from collections.abc import Iterator

from wtrun.onboarding.doctor import project
from wtrun.onboarding.doctor.finding import Finding, fine, from_failure, warning
from wtrun.runtime import database_use, garbage, migrations, report
from wtrun.runtime.databases import survey
from wtrun.runtime.environment import Environment
from wtrun.runtime.options import Options
from wtrun.runtime.placement import Placement
from wtrun.runtime.workspace import Workspace


def databases(workspace: Workspace) -> Iterator[Finding]:
    environment = Environment(workspace, Options(), lambda _: None, launching=False)
    found = [
        survey(environment.asked(folder)) for folder in project.folders(workspace) if os.path.isdir(folder)
    ]
    placements = {(p.store.variable, p.identity): p for databases in found for p in databases.placements}
    yield from (_placement(workspace, placement) for placement in placements.values())
    if not placements:
        yield fine("no setting names a database")
    if "migrations" in workspace.config.database and migrations.migration_files(workspace.config) is None:
        yield warning(
            "[database] migrations matches no file, so migrate runs at every launch",
            "correct the path, unless there are no migrations yet",
        )
    for entry in workspace.services():
        record = entry.record | database_use.observe(entry.record, report.processes(entry.record))
        yield from map(from_failure, database_use.warnings(record))
    if left := [entry.name for entry in garbage.abandoned_databases(workspace)]:
        yield warning(f"removed worktrees left databases: {', '.join(left)}", "wtrun gc --databases")


def _placement(workspace: Workspace, placement: Placement) -> Finding:
    variable, facts = placement.store.variable, placement.facts()
    if trouble := placement.trouble():
        return from_failure(trouble)
    if placement.shared and workspace.config.database.get("isolation") != "shared":
        fix = "use a server on this machine that wtrun can clone on, or name this one in [database] url"
        return warning(placement.note or f"{variable} is shared with every worktree", fix)
    if placement.note and not placement.engine:
        return warning(placement.note, "set its host, port and engine in .env")
    whose = "shared on purpose" if placement.shared else "this worktree's own"
    return fine(f"{variable}: " + (placement.note or f"{facts['identifier']}, {whose}"))
