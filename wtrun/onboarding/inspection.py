"""Inspecting a repository. No file of the project is run."""

from wtrun.onboarding.draft import Draft
from wtrun.onboarding.inspectors import compose, django, migrations, node, procfile, rails, stores
from wtrun.onboarding.sources import Sources
from wtrun.project.service import MAX_SERVICES
from wtrun.project.worktree import Worktree

# In order: the Procfile has the first word on services, and the env files on the database.
_INSPECTORS = (procfile, stores, django, rails, node, compose, migrations)
_OTHER_STACKS = (
    "go.mod",
    "Cargo.toml",
    "pom.xml",
    "build.gradle*",
    "mix.exs",
    "composer.json",
    "*.csproj",
    "pyproject.toml",
    "requirements.txt",
    "Gemfile",
)


def inspect(worktree: Worktree, folder: str) -> Draft:
    sources, draft = Sources(worktree, folder), Draft()
    for inspector in _INSPECTORS:
        inspector.inspect(sources, draft)
    for name in list(draft.services)[MAX_SERVICES:]:
        del draft.services[name]
        draft.unknowns.append(f"services past the first {MAX_SERVICES} were left out")
    _note_services(draft)
    _note_other_stacks(sources, draft)
    draft.unknowns = list(dict.fromkeys(sources.problems + draft.unknowns))
    return draft


def _note_services(draft: Draft) -> None:
    for name, (source, values) in draft.services.items():
        if values.get("worker"):
            reason = (
                "it would take other worktrees' jobs from a shared queue, so it starts only when asked for"
            )
            draft.note(f"worker {name}", "isolate", source, reason)
        elif "port" in values:
            draft.note(f"port {values['port']} of {name}", "isolate", source, "each worktree gets its own")
    needers = {need: name for name, table in draft.services.items() for need in table.values.get("needs", ())}
    for name, needer in needers.items():
        reason = f"{needer} may borrow it while a branch leaves its code alone: --use {name}=main"
        draft.note(f"service {name}", "conditional", draft.services[name].source, reason)
    if not draft.services:
        draft.unknowns.append("no service was found; declare one, or launch it as: wtrun NAME -- COMMAND")


def _note_other_stacks(sources: Sources, draft: Draft) -> None:
    cited = [table.source for table in (*draft.services.values(), *draft.gates.values())]
    covered = {source.rpartition("/")[0] for source in cited if not source.endswith("package.json")}
    for path in sources.named(*_OTHER_STACKS):
        folder = path.rpartition("/")[0]
        if path.count("/") <= 2 and folder not in covered:
            covered.add(folder)
            draft.unknowns.append(f"{path}: init cannot tell how this is started or tested")
