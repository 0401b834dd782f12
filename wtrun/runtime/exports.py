"""The environment that a launch would get, as changes to the caller's own."""

import os

from wtrun.errors import WtrunError, nearest
from wtrun.project.service import Service
from wtrun.runtime.environment import Environment
from wtrun.runtime.instance import Instance
from wtrun.runtime.messages import Say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace


def exports(
    workspace: Workspace, options: Options, name: str | None, say: Say
) -> tuple[dict[str, str], list[str]]:
    """The variables to set, and those of another worktree's to unset."""
    environment = Environment(workspace, options, say, launching=False)
    folder, instance, port = workspace.cwd, None, None
    if name:
        instance, port = _find(environment, name)
        folder = instance.folder(workspace) if instance.service.command else folder
    env = environment.build(folder, instance, port).env
    added = {
        key: env[key]
        for key in sorted(env)
        if env[key] != workspace.shell.get(key) or env[key] != os.environ.get(key)
    }
    return added, sorted(os.environ.keys() - env.keys() - {"LC_CTYPE"})


def _find(environment: Environment, name: str) -> tuple[Instance, int | None]:
    workspace = environment.workspace
    declared = workspace.config.services
    for record in (entry.record for entry in workspace.services() if entry.is_called(name)):
        return Instance(declared.get(record["group"], Service(record["group"]))), record["port"]
    if name not in declared and name not in environment.places:
        known = [*declared, *environment.places]
        hint = f"the nearest is {nearest(name, known)}" if known else f"start it: wtrun {name} -- COMMAND"
        raise WtrunError(f"no service called {name} is known in this repository", hint)
    place = environment.places.get(name)
    return Instance(declared.get(name, Service(name))), place.port if place else None
