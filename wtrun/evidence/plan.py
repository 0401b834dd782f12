"""What a change needs of each service, worker and the database, and which gates it calls for."""

from collections.abc import Collection, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from wtrun.evidence import gates
from wtrun.evidence.changes import Changes
from wtrun.evidence.reuse import Condition, Lenders
from wtrun.project.service import Service
from wtrun.runtime import borrowing, databases
from wtrun.runtime.environment import Environment
from wtrun.runtime.instance import Instance
from wtrun.runtime.messages import say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

RUN, REUSE, ISOLATE, NOT_NEEDED = "run", "reuse", "isolate", "not-needed"
_MAX_LISTED = 1000


class Step(NamedTuple):
    action: str
    reason: str
    files: Sequence[str] = ()
    lender: str | None = None
    conditions: Sequence[Condition] = ()

    def document(self) -> Document:
        checks = [condition._asdict() for condition in self.conditions]
        return {
            "action": self.action,
            "reason": self.reason,
            **_listed(self.files),
            "from": self.lender,
            "checks": checks,
        }


class Plan:
    def __init__(
        self, workspace: Workspace, options: Options, base: str | None = None, named: Collection[str] = ()
    ) -> None:
        """Services that are `named` run here whatever has changed."""
        self._workspace, self._options, self._named = workspace, options, named
        self._services = workspace.config.services
        self._changes = changes = Changes(workspace, base)
        self._calls = [(gate, gates.call_for(gate, changes)) for gate in gates.load(workspace)]
        folder = workspace.config.database.get("migrations")
        self._migrations = changes.under(changes.from_root([folder])) if folder else []
        self._own_changes = {name: self._changed_files(service) for name, service in self._services.items()}
        self._running = {entry.record["group"] for entry in workspace.services()}
        edited = [name for name, files in self._own_changes.items() if files and name not in options.uses]
        self._lenders = Lenders(workspace, options, changes, edited)
        self.steps: dict[str, Step] = {}
        graph = {name: service.needs for name, service in self._services.items()}
        order = list(TopologicalSorter(graph).static_order())
        for name in order:
            self.steps[name] = self._step(self._services[name])
        for name in reversed(order):
            self._run_if_needed(name)

    @property
    def uses(self) -> dict[str, str]:
        reused = {
            name: step.lender for name, step in self.steps.items() if step.action == REUSE and step.lender
        }
        return {**reused, **self._options.uses}

    def document(self) -> Document:
        rows = {name: {"name": name, **self.steps[name].document()} for name in self._services}
        changed = self._changes.files
        return {
            "worktree": self._workspace.worktree.root,
            "worktreeName": self._workspace.worktree.name,
            "base": self._changes.document(),
            "changed": changed and changed[:_MAX_LISTED],
            "changedCount": None if changed is None else len(changed),
            "services": [row for name, row in rows.items() if not self._services[name].worker],
            "database": self._database().document(),
            "workers": [row for name, row in rows.items() if self._services[name].worker],
            "gates": [
                {"name": gate.name, "applies": call.applies, "reason": call.reason, **_listed(call.files)}
                for gate, call in self._calls
            ],
        }

    def _changed_files(self, service: Service) -> list[str]:
        changes, procfile = self._changes, self._workspace.config.procfile
        within = [*Instance(service).paths(self._workspace), *changes.from_root(filter(None, [procfile]))]
        return changes.under(within) or changes.to_table("services", service.name)

    def _step(self, service: Service) -> Step:
        """What the service's own state calls for. Whether another needs it comes afterwards."""
        name = service.name
        if name in self._options.uses:
            lender = self._workspace.find_worktree(self._options.uses[name]).name
            return Step(REUSE, "asked for with --use", lender=lender)
        if name in self._named:
            return self._here(service, "asked for by name")
        if service.only_when_named:
            return Step(NOT_NEEDED, "it runs only when named")
        if files := self._own_changes[name]:
            return self._here(service, "its files changed", files)
        if name in self._running:
            return self._here(service, "it already runs here")
        if service.worker:
            return Step(NOT_NEEDED, "its files are unchanged")
        if self._uses_data(service) and self._migrations:
            return self._here(service, "it must run on the migrated database", self._migrations)
        if self._uses_data(service) and (worker := self._wanted_worker):
            return self._here(
                service, f"its jobs must reach this worktree's {worker}", self._own_changes[worker]
            )
        return self._reuse(service)

    def _reuse(self, service: Service) -> Step:
        needs = {need: self.steps[need] for need in service.needs if not self._services[need].worker}
        for need, step in needs.items():
            if not step.lender:
                return Step(NOT_NEEDED, f"another worktree's would not talk to this one's {need}", step.files)
        offer = self._lenders.offer(service, {need: step.lender or "" for need, step in needs.items()})
        if offer.obstacle or not offer.record:
            return Step(NOT_NEEDED, offer.obstacle or "", conditions=offer.conditions)
        lender = offer.record["worktreeName"]
        return Step(REUSE, f"unchanged here, and {lender} runs the same code", (), lender, offer.conditions)

    def _run_if_needed(self, name: str) -> None:
        """A service that cannot be reused runs here if anything needs it. Dependants are settled first."""
        step, service = self.steps[name], self._services[name]
        if step.action != NOT_NEEDED:
            return
        users = [f"gate {gate.name}" for gate, call in self._calls if call.applies and name in gate.needs]
        users += [
            other.name
            for other in self._services.values()
            if name in other.needs and self.steps[other.name].action in (RUN, ISOLATE)
        ]
        if users:
            here = self._here(service, f"{users[0]} needs it, and {step.reason}", step.files)
            self.steps[name] = here._replace(conditions=step.conditions)
        elif not service.only_when_named:
            self.steps[name] = step._replace(reason="it is unchanged, and nothing here needs it", files=())

    def _here(self, service: Service, reason: str, files: Sequence[str] = ()) -> Step:
        if not service.worker:
            return Step(RUN, reason, files)
        queues = [p for p in self._data.placements if p.identity in self._data.stores]
        if not queues:
            return Step(
                ISOLATE,
                f"{reason}; where its queue lives is not known, so stop other worktrees' first",
                files,
            )
        if any(placement.shared for placement in queues):
            return Step(ISOLATE, f"{reason}; its queue is shared, so stop other worktrees' first", files)
        return Step(ISOLATE, f"{reason}; it takes jobs from this worktree's own queue", files)

    def _uses_data(self, service: Service) -> bool:
        """All are taken to, except a front end: nothing needs it, and it needs a service that has code."""
        if "{database." in f"{service.command_text} {list(service.env.values())}":
            return True
        is_needed = any(service.name in other.needs and not other.worker for other in self._services.values())
        backends = [self._services[need] for need in service.needs]
        return service.worker or is_needed or not any((b.paths or b.cwd) and not b.worker for b in backends)

    @cached_property
    def _wanted_worker(self) -> str | None:
        workers = (name for name, service in self._services.items() if service.worker)
        worker = next((name for name in workers if self._own_changes[name] or name in self._named), None)
        return worker if worker and self._data.stores else None

    @cached_property
    def _data(self) -> databases.Databases:
        environment = Environment(self._workspace, self._options, say, launching=False)
        return databases.survey(environment.asked(self._workspace.config.folder))

    def _database(self) -> Step:
        placement = next(iter(self._data.placements), None)
        if placement is None:
            if self._migrations:
                return Step(
                    ISOLATE, "migrations changed, but no setting names the database", self._migrations
                )
            return Step(NOT_NEEDED, "no setting names one")
        if placement.shared:
            return self._shared_database(placement.note or "it is shared on purpose", placement.owner)
        if self._migrations:
            return Step(ISOLATE, "migrations changed", self._migrations)
        steps = {name: step for name, step in self.steps.items() if self._uses_data(self._services[name])}
        if here := [name for name, step in steps.items() if step.action in (RUN, ISOLATE)]:
            return Step(ISOLATE, f"{here[0]} runs here, on this worktree's own")
        if reused := [name for name, step in steps.items() if step.lender]:
            return Step(
                REUSE, f"it is reached through the reused {reused[0]}", lender=steps[reused[0]].lender
            )
        return Step(NOT_NEEDED, "no migration changed, and no service that uses it runs here")

    def _shared_database(self, why: str, owner: str | None) -> Step:
        if self._migrations:
            return Step(ISOLATE, f"migrations changed, and will not be run while {why}", self._migrations)
        return Step(REUSE, why, lender=owner)


def plan(workspace: Workspace, base: str | None = None) -> Document:
    return Plan(workspace, Options(), base).document()


def follow(
    workspace: Workspace, options: Options, named: Sequence[str], *, workers: bool = False
) -> tuple[list[str], Options]:
    """For `up --reuse`: the services to start, which may be none, and options that borrow the rest."""
    asked = [
        *named,
        *(s.name for s in workspace.config.services.values() if workers and s.worker and s.command),
    ]
    for name in asked:
        workspace.config.service(name)
    borrowing.borrow(workspace, options.uses)  # Before any contract runs, it fails if one is not live.
    made = Plan(workspace, options, named=asked)
    planned = [name for name, step in made.steps.items() if step.action == RUN and not named]
    starting = [*asked, *(name for name in planned if workspace.config.services[name].command)]
    for name, step in made.steps.items():
        if step.action == REUSE and name not in options.uses:
            say(f"reusing {step.lender}'s {name}")
        elif step.action == ISOLATE and not named and name not in starting:
            say(f"the plan calls for {name}, but workers are opt-in; to start it: wtrun up {name}")
        elif step.action == NOT_NEEDED and not named:
            say(f"left out {name}: {step.reason}")
    if not starting:
        say("the plan runs no service here; to start one all the same: wtrun up --reuse NAME")
    return starting, options._replace(uses=made.uses)


def _listed(files: Sequence[str]) -> dict[str, Any]:
    return {"files": list(files[:_MAX_LISTED]), "fileCount": len(files)}
