"""The services that gates need: started for them, kept while the next gate needs them too, then stopped."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from wtrun.errors import LaunchError
from wtrun.evidence import turns
from wtrun.evidence.gates import Gate
from wtrun.project.worktree import Worktree
from wtrun.runtime import borrowing, databases, selection, stack
from wtrun.runtime.environment import Environment
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace

_TWIN_ENDING = "-fresh"


class Setting(NamedTuple):
    """Where a gate runs."""

    workspace: Workspace
    options: Options
    needs: Sequence[str] = ()  # With what they need in turn


class Stage(ExitStack):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        super().__init__()
        self.started: set[str] = set()  # Launches, including those stopped since
        self._workspace, self._options = workspace, options
        self._current: Setting | None = None

    def set_for(self, gate: Gate) -> Setting:
        if self._current and not self._carries_over(self._current, gate):
            self.close()
        if not self._current and (gate.needs or gate.fresh_db):
            self._take_turn()
        setting = self._fresh(gate) if gate.fresh_db else self._ordinary(gate)
        if gate.needs or gate.fresh_db:
            self._current = setting
            self._start(setting)
        return setting

    def _take_turn(self) -> None:
        """Or the check that ends first would stop services that another is using."""
        folder = self._workspace.registry.subfolder("checks", self._workspace.worktree.name)
        self.enter_context(turns.take(folder, "another check", self._workspace.worktree.root))
        self.callback(setattr, self, "_current", None)

    def _carries_over(self, current: Setting, gate: Gate) -> bool:
        if gate.fresh_db or current.options.databases:
            return False
        following = self._ordinary(gate)
        return current.options.uses == following.options.uses and set(current.needs) <= set(following.needs)

    def _ordinary(self, gate: Gate) -> Setting:
        """What a service that already runs here borrows, the gate borrows with it.

        Not its database, though: tests empty tables, and nobody asked for that in another worktree.
        """
        uses = dict(self._options.uses)
        needs = self._with_needs(gate, uses)
        for record in (entry.record for entry in self._workspace.services()):
            if record["group"] in needs and record["group"] not in uses:
                lent = {name: owner for name, owner in record["uses"].items() if name != borrowing.DATABASE}
                uses = {**lent, **uses}
        return Setting(self._workspace, self._options._replace(uses=uses), self._with_needs(gate, uses))

    def _fresh(self, gate: Gate) -> Setting:
        """Nothing that can run here is borrowed, as it would write to its own database."""
        workspace = self._workspace
        own = {borrowing.DATABASE, *(name for name, s in workspace.config.services.items() if s.command)}
        uses = {name: lender for name, lender in self._options.uses.items() if name not in own}
        options = self._options._replace(uses=uses)
        asked = Environment(workspace, options, say).asked(gate.folder(workspace))
        options = options._replace(databases=self.enter_context(databases.throwaway(asked)))
        runtime = _TwinWorkspace(workspace) if workspace.services() else workspace
        return Setting(runtime, options, self._with_needs(gate, uses))

    def _with_needs(self, gate: Gate, uses: dict[str, str]) -> list[str]:
        """A worker counts only if the gate itself names it."""
        services, found = self._workspace.config.services, list(gate.needs)
        for name in found:
            if name in services and name not in uses:
                found += [
                    need for need in services[name].needs if need not in found and not services[need].worker
                ]
        return found

    def _start(self, setting: Setting) -> None:
        workspace, options = setting.workspace, setting.options._replace(exports_all=True)
        before = [entry.record for entry in workspace.services()]
        at_hand = {*options.uses, *(record["group"] for record in before)}
        runnable = {name for name, service in workspace.config.services.items() if service.command}
        for name in setting.needs:
            if name not in at_hand | runnable:
                raise LaunchError(
                    f"{name} is not running, and wtrun.toml has no command for it",
                    f"start it first: wtrun {name} -d -- COMMAND",
                )
        if names := [name for name in setting.needs if name in runnable and name not in options.uses]:
            elsewhere = {*options.uses, *(at_hand - runnable)}
            instances = selection.select(workspace, names, borrowed=elsewhere).instances
            records = self.enter_context(stack.running(workspace, options, instances))
            self.started |= {record["launch"] for record in records} - {record["launch"] for record in before}


class _Twin(Worktree):
    """The same files under a second name, which brings its own ports and its own instances."""

    def locate(self) -> Worktree | None:
        found = Worktree(self.name.removesuffix(_TWIN_ENDING), *self[1:]).locate()
        return found and self._replace(root=found.root)


class _TwinWorkspace(Workspace):
    """Lets a gate have services on a throwaway database while the worktree's own keep running."""

    def __init__(self, original: Workspace) -> None:
        super().__init__(original.cwd, procfile=True)
        original.worktree.keep_name()
        self.worktree = _Twin(original.worktree.name + _TWIN_ENDING, *original.worktree[1:])
        self._original = original

    def afresh(self) -> Workspace:
        return _TwinWorkspace(self._original.afresh())
