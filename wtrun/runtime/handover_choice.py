"""Which handovers to try for a command, best first."""

import json
import os
import re

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.ports import handovers
from wtrun.project.service import Service
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace

_ENGINES = {"docker", "docker-compose", "podman", "podman-compose", "nerdctl"}
# The filter sets no_new_privs, which these cannot run under.
_PRIVILEGED = {"sudo", "doas", "su", "pkexec", "snap", "flatpak"}
_SCRIPT_RUNNERS = {"npm", "pnpm", "yarn", "bun"}


def candidates(
    workspace: Workspace, options: Options, service: Service, folder: str, one_off: bool = False
) -> list[str]:
    asked = _first_set(
        {"--handover": options.handover, f"services.{service.name}.handover": service.handover}
    )
    if "{fd}" in service.command_text and not one_off:
        if asked not in (None, "auto", "inherit"):
            raise ConfigError(f"{{fd}} needs the inherit handover, not {asked}", "use {port} instead")
        return ["inherit"]
    usual = {"WTRUN_HANDOVER": workspace.shell.get("WTRUN_HANDOVER"), "handover": workspace.config.handover}
    chosen = asked or _first_set(usual) or "auto"
    if chosen != "auto" and not (one_off and chosen == "inherit"):  # A one-off command has no socket.
        return [chosen]
    words = _words(service, folder)
    is_snap = any(_is_snap(word, workspace.shell.get("PATH", "")) for word in words[:1])
    return ["lease"] if is_snap or _programs(words) & (_ENGINES | _PRIVILEGED) else ["intercept", "lease"]


def listens_through_engine(service: Service, folder: str) -> bool:
    """Whether its port would be held by a container engine, outside its own tree."""
    return bool(_programs(_words(service, folder)) & _ENGINES)


def _first_set(choices: dict[str, str | None]) -> str | None:
    return next((handovers.check_name(name, where) for where, name in choices.items() if name), None)


def _programs(words: list[str]) -> set[str]:
    return {os.path.basename(word) for word in words}


def _words(service: Service, folder: str) -> list[str]:
    """Those that start a command, in it and in any package.json script that it names."""
    text = service.command_text
    if _SCRIPT_RUNNERS & _programs(text.split()):
        scripts = _scripts(folder)
        text = ";".join([text, *(str(scripts[word]) for word in text.split() if word in scripts)])
    return re.findall(
        r"""(?:^|[;&|(]|\s-\w{0,3}c\s)[\s"']{0,9}(?:(?:exec|env|\w+=\S*)\s+)*([\w./-]+)""", text
    )


def _scripts(folder: str) -> dict[str, object]:
    try:
        return dict(json.loads(storage.read_text(f"{folder}/package.json") or "{}").get("scripts", {}))
    except ValueError, TypeError, AttributeError, ConfigError:
        return {}  # npm will say what is wrong with it.


def _is_snap(program: str, path: str) -> bool:
    found = (os.path.join(folder, program) for folder in path.split(":"))
    return "/snap/" in path + program and "/snap/" in next(filter(os.path.exists, found), "")
