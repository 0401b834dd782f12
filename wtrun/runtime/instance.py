"""One process to run of a service: `web`, or `web.2` where there are several."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from wtrun.errors import ConfigError
from wtrun.project.service import Service
from wtrun.runtime.workspace import Workspace


class Instance(NamedTuple):
    service: Service
    number: int = 1
    of: int = 1
    overrides: Mapping[str, Any] = frozendict()  # From the command line, so they outlast a change of config.

    @classmethod
    def declared(
        cls, workspace: Workspace, name: str, number: int = 1, of: int = 1, **given: Any
    ) -> Instance:
        overrides = {key: value for key, value in given.items() if value is not None}
        config = workspace.config
        service = config.services.get(name, Service(name)) if "command" in overrides else config.service(name)
        return cls(service._replace(**overrides), number, of, overrides)

    @property
    def name(self) -> str:
        return self.service.name if self.of == 1 else f"{self.service.name}.{self.number}"

    @property
    def slot(self) -> str:
        """What its port and its name lock go by. The first instance keeps the service's."""
        return self.service.name if self.number == 1 else self.name

    def folder(self, workspace: Workspace) -> str:
        folder = os.path.normpath(os.path.join(workspace.config.folder, self.service.cwd or "."))
        if not os.path.isdir(folder):
            raise ConfigError(f"the folder of {self.name}, {folder}, does not exist", "correct its cwd")
        return folder

    def paths(self, workspace: Workspace) -> list[str]:
        """Its code, relative to the worktree's root."""
        in_config = workspace.config.services.get(self.service.name, self.service)
        paths = self.service.paths or [in_config.cwd or self.service.cwd or "."]
        return [
            os.path.relpath(os.path.join(workspace.config.folder, p), workspace.worktree.root) for p in paths
        ]

    def afresh(self, old: Workspace, new: Workspace) -> Instance:
        overrides = dict(self.overrides)
        if "cwd" in overrides:
            overrides["cwd"] = old.moved(overrides["cwd"])
        return Instance.declared(new, self.service.name, self.number, self.of, **overrides)
