"""Whether wtrun.toml and the env files would let the services start."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
lazy from graphlib import CycleError, TopologicalSorter

from wtrun import storage
from wtrun.errors import ConfigError, nearest
from wtrun.onboarding import include
from wtrun.onboarding.doctor.finding import Finding, error, fine, from_failure, warning
from wtrun.onboarding.sources import ENV_EXAMPLES
from wtrun.project import envfiles, git, paths
from wtrun.project.service import Service
from wtrun.project.worktree import ancestors
from wtrun.runtime.workspace import Workspace

_SHELL_WORDS = {"cd", "exec", "export", "set", "source", ".", "if", "for", "while", "until", "case", "trap"}
_SHELL_WORDS |= {"eval", "ulimit", "umask", "unset", "command", "wait", "exit", "time"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}


def config(workspace: Workspace) -> Iterator[Finding]:
    settings = workspace.config
    path = f"{settings.folder}/wtrun.toml"
    if not (os.path.exists(path) or settings.procfile):
        yield _without_config(workspace)
        return
    yield fine(f"{settings.procfile or path} is valid; services: {', '.join(settings.services) or 'none'}")
    if git.ask(settings.folder, "ls-files", "--others", "--", "wtrun.toml"):
        yield warning(
            "wtrun.toml is not committed, so new worktrees lack it", "git add wtrun.toml, and commit"
        )
    for service in settings.services.values():
        yield from _service(workspace, service)
    yield from _needs(workspace)


def env_files(workspace: Workspace) -> Iterator[Finding]:
    for folder in folders(workspace):
        try:
            yield from _env_file(workspace, folder)
        except ConfigError as failure:
            yield from_failure(failure)
    worktree = workspace.worktree
    if source := worktree.repository.main_root:
        listed = include.listed(worktree, source)
        if missing := [path for path in listed if not os.path.lexists(f"{worktree.root}/{path}")]:
            yield warning(
                f"{include.FILE} lists files that are not here: {paths.summary(missing)}", "wtrun hook sync"
            )


def folders(workspace: Workspace) -> list[str]:
    """Those where commands run."""
    settings = workspace.config
    inside = [".", *(service.cwd or "." for service in settings.services.values())]
    return list(dict.fromkeys(os.path.normpath(os.path.join(settings.folder, folder)) for folder in inside))


def _without_config(workspace: Workspace) -> Finding:
    main_root = workspace.worktree.repository.main_root
    if main_root and os.path.exists(f"{main_root}/wtrun.toml"):
        return warning(
            "the main checkout has a wtrun.toml, and this worktree has none", "commit it, and merge"
        )
    return fine("there is no wtrun.toml; `wtrun NAME -- COMMAND` needs none, and `wtrun init` writes one")


def _service(workspace: Workspace, service: Service) -> Iterator[Finding]:
    folder = os.path.normpath(os.path.join(workspace.config.folder, service.cwd or "."))
    if not os.path.isdir(folder):
        yield error(f"the folder of {service.name}, {folder}, does not exist", "correct its cwd")
        return
    program = _program(service)
    has_own_path = "PATH" in service.env or "PATH" in workspace.config.env
    if (
        program
        and not has_own_path
        and not shutil.which(os.path.join(folder, program) if "/" in program else program)
    ):
        yield error(
            f"{service.name} runs {program}, which is not found", "install it, or correct the command"
        )
    elif program in _PACKAGE_MANAGERS and _lacks_packages(folder, workspace.worktree.root):
        yield warning(
            f"{service.name} has no node_modules in this worktree", f"{program} install, in {folder}"
        )


def _program(service: Service) -> str | None:
    """None if only a shell could tell."""
    try:
        words = shlex.split(service.command) if isinstance(service.command, str) else service.command or [""]
    except ValueError:
        return None
    first = words[0] if words else ""
    return first if re.fullmatch(r"[\w./+-]+", first) and first not in _SHELL_WORDS else None


def _lacks_packages(folder: str, root: str) -> bool:
    places = ancestors(folder, root)
    if any(os.path.exists(f"{place}/{name}") for place in places for name in ("node_modules", ".pnp.cjs")):
        return False
    return "ependencies" in (storage.read_text(f"{folder}/package.json") or "")


def _needs(workspace: Workspace) -> Iterator[Finding]:
    services, gates = workspace.config.services, workspace.config.gates
    needs = {name: service.needs for name, service in services.items()}
    known = [*services, *workspace.assignments().services]
    for name, wanted in (
        needs | {f"gate {name}": gate.get("needs", ()) for name, gate in gates.items()}
    ).items():
        for need in (need for need in wanted if need not in known):
            guess = f", or did you mean {nearest(need, known)}?" if known else ""
            yield error(f"{name} needs {need}, which is not a service", f"declare [services.{need}]{guess}")
    for name in (name for name, gate in gates.items() if "command" not in gate):
        yield error(f"gate {name} has no command", f"give [gates.{name}] one")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as cycle:
        yield error(f"services need each other: {' > '.join(cycle.args[1])}", "remove one of those needs")


def _env_file(workspace: Workspace, folder: str) -> Iterator[Finding]:
    worktree = workspace.worktree
    place = os.path.relpath(folder, worktree.root)
    name = os.path.normpath(f"{place}/.env")
    assignments = envfiles.read_default(worktree, folder)
    envfiles.expand(assignments, workspace.shell)
    example = next((file for file in ENV_EXAMPLES if os.path.isfile(f"{folder}/{file}")), None)
    if os.path.isfile(f"{folder}/.env"):
        yield fine(f"{name} is valid")
    elif assignments:
        yield fine(f"{name} is read from the main checkout")
    elif example:
        yield warning(f"{name} is missing", f"copy {example} to it, and fill it in")
    elif folder == workspace.config.folder:
        yield fine("there is no .env")
    main_local = f"{worktree.repository.main_root}/{place}/.env.local"
    if os.path.isfile(main_local) and not os.path.exists(f"{folder}/.env.local"):
        fix = f"list it in {include.FILE}, and run: wtrun hook sync"
        yield warning(f"the main checkout has {name}.local, and this worktree does not", fix)
