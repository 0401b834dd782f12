"""The gates in wtrun.toml, and which of them a change calls for."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wtrun.errors import ConfigError, nearest
from wtrun.evidence.changes import Changes
from wtrun.runtime import selection
from wtrun.runtime.workspace import Workspace


class Gate(NamedTuple):
    name: str
    command: str = ""
    cwd: str = "."
    env: Mapping[str, str] = frozendict()
    needs: Sequence[str] = ()
    paths: Sequence[str] = ()
    requires: str | None = None
    fresh_db: bool = False
    timeout: float | None = None

    def folder(self, workspace: Workspace) -> str:
        return os.path.normpath(os.path.join(workspace.config.folder, self.cwd))


class Call(NamedTuple):
    """Whether a gate is to run, and why."""

    applies: bool
    reason: str
    files: Sequence[str] = ()


def load(workspace: Workspace) -> list[Gate]:
    config = workspace.config
    selection.check_needs(config)
    gates = [Gate(name, **table) for name, table in config.gates.items()]
    services = [*config.services, *workspace.assignments().services]
    for gate in gates:
        where = f"{config.folder}/wtrun.toml: gates.{gate.name}"
        if not gate.command:
            raise ConfigError(f"{where} has no command", 'add one, such as command = "npm test"')
        for need in gate.needs:
            if need not in services:
                hints = [f"the nearest is {nearest(need, services)}"] if services else []
                raise ConfigError(f"{where} needs {need}, which is not a service", *hints)
    return gates


def require(workspace: Workspace, names: Sequence[str] = ()) -> list[Gate]:
    """All of them; an error if there are none, or if a name is not among them."""
    gates = load(workspace)
    known = [gate.name for gate in gates]
    if not gates:
        raise ConfigError(
            f"there are no gates in {workspace.config.folder}/wtrun.toml, so nothing can be proved",
            'add one: [gates.unit] with command = "npm test"',
        )
    for name in names:
        if name not in known:
            raise ConfigError(f"there is no gate called {name}", f"the nearest is {nearest(name, known)}")
    return gates


def call_for(gate: Gate, changes: Changes) -> Call:
    if not gate.paths:
        return Call(True, "it has no paths, so it always applies")
    if changes.files is None:
        return Call(True, "outside git, what has changed is not known")
    if files := changes.under(changes.from_root(gate.paths)):
        return Call(True, "its paths changed", files)
    if files := changes.to_table("gates", gate.name):
        return Call(True, "its settings changed", files)
    return Call(False, f"nothing changed under {', '.join(gate.paths)}")
