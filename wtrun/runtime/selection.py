"""Which of a project's services to start, and how many of each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple
lazy from graphlib import CycleError, TopologicalSorter

from wtrun.errors import ConfigError, nearest
from wtrun.project.config import Config
from wtrun.project.service import MAX_SERVICES, Service
from wtrun.runtime.instance import Instance
from wtrun.runtime.workspace import Workspace

ALL = "all"


class Selection(NamedTuple):
    instances: list[Instance]
    left_out: list[str]  # Workers that nobody asked for


def select(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    borrowed: Collection[str] = (),
    counts: Mapping[str, int] = frozendict(),
    workers: bool = False,
    base_port: int | None = None,
    folder: str | None = None,
) -> Selection:
    """The named services and what they need; with no names, all that need no asking."""
    config = workspace.config
    runnable = {name: service for name, service in config.services.items() if service.command}
    if not runnable:
        raise ConfigError(
            f"there is no wtrun.toml with a command, and no Procfile, in {config.folder}",
            "write one with: wtrun init",
        )
    for name in (*names, *(name for name in counts if name != ALL)):
        config.service(name)
    check_needs(config)

    def count(service: Service) -> int:
        return max(counts.get(service.name, counts.get(ALL, 1)), service.name in names)

    def is_allowed(service: Service) -> bool:
        is_named = service.name in names or service.name in counts
        return is_named or not (service.only_when_named or (service.worker and not workers))

    wanted = [name for name, service in runnable.items() if not names or (workers and service.worker)]
    reach = _with_needs(
        config, [*names, *wanted], lambda s: s.name not in borrowed and is_allowed(s) and count(s) > 0
    )
    chosen = [s for name, s in runnable.items() if name in reach and name not in borrowed and count(s)]
    if sum(map(count, chosen)) > MAX_SERVICES:
        raise ConfigError(f"that is {sum(map(count, chosen))} processes; the limit is {MAX_SERVICES}")
    instances = [
        Instance.declared(workspace, service.name, number, count(service), **given)
        for service in filter(is_allowed, chosen)
        for given in [_given(config, service, base_port, folder)]
        for number in range(1, count(service) + 1)
    ]
    return Selection(instances, [s.name for s in chosen if s.worker and not is_allowed(s)])


def check_needs(config: Config) -> None:
    for service in config.services.values():
        for need in service.needs:
            if need not in config.services:
                raise ConfigError(
                    f"{config.folder}/wtrun.toml: {service.name} needs {need}, which is not a service",
                    f"the nearest is {nearest(need, list(config.services))}",
                )
    try:
        TopologicalSorter({name: service.needs for name, service in config.services.items()}).prepare()
    except CycleError as error:
        cycle = " needs ".join(reversed(error.args[1]))
        raise ConfigError(f"{config.folder}/wtrun.toml: needs form a cycle: {cycle}", "remove one") from None


def _with_needs(config: Config, names: list[str], will_start: Callable[[Service], bool]) -> set[str]:
    found = set()
    while names:
        if (name := names.pop()) not in found:
            found.add(name)
            names += config.services[name].needs if will_start(config.services[name]) else []
    return found


def _given(config: Config, service: Service, base_port: int | None, folder: str | None) -> dict[str, Any]:
    pin = base_port and base_port + 100 * list(config.services).index(service.name)
    if pin and pin > 65535:
        raise ConfigError(f"{service.name} would get port {pin}", "choose a lower -p")
    return {"pin": pin, "cwd": None if service.cwd else folder}
