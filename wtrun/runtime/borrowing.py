"""Using another worktree's service or database, which happens only when asked for."""

from collections.abc import Mapping
from typing import NamedTuple

from wtrun.errors import LaunchError
from wtrun.project.worktree import Worktree
from wtrun.registry.registry import Entry
from wtrun.runtime.workspace import Workspace

DATABASE = "database"


class Borrowed(NamedTuple):
    services: Mapping[str, Entry]
    database: Worktree | None

    @property
    def lenders(self) -> dict[str, str]:
        """The record's `uses`."""
        names = {name: entry.record["worktreeName"] for name, entry in self.services.items()}
        return names | ({DATABASE: self.database.name} if self.database else {})


def borrow(workspace: Workspace, uses: Mapping[str, str]) -> Borrowed:
    services, database = {}, None
    for name, text in uses.items():
        lender = workspace.find_worktree(text)
        live = [entry for entry in workspace.registry.services(lender.name) if entry.record["slot"] == name]
        if live and live[0].record["state"] != "stopping":
            services[name] = live[0]
        elif name != DATABASE:
            raise LaunchError(
                f"{name} is not running in {lender.name}, so it cannot be borrowed",
                f"start it in {lender.root}, or leave out --use to run it here",
            )
        if name == DATABASE:
            database = lender
    return Borrowed(services, database)


def borrowers(workspace: Workspace, lent: list[Entry]) -> list[str]:
    """A line for each live launch that borrows one of these."""
    lenders = {(entry.record["slot"], entry.record["worktreeName"]) for entry in lent}
    return [
        f"{record['service']} in {record['worktreeName']} was borrowing {name} from {lender}"
        for record in (entry.record for entry in workspace.registry.entries())
        for name, lender in record.get("uses", {}).items()
        if (name, lender) in lenders and (record["slot"], record["worktreeName"]) not in lenders
    ]
