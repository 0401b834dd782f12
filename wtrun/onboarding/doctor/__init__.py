"""Checks of the machine and the project. They start no service and make no database."""

from collections.abc import Iterator

from wtrun.errors import WtrunError
from wtrun.onboarding.doctor import data, machine, project, running
from wtrun.onboarding.doctor.finding import Finding, error, from_failure
from wtrun.runtime.workspace import Workspace

_CHECKS = {
    "handover": machine.handover,
    "ports": machine.ports,
    "sandbox": machine.sandbox,
    "config": project.config,
    "env": project.env_files,
    "database": data.databases,
    "registry": running.registry,
    "servers": running.unmanaged_servers,
}


def examine(workspace: Workspace) -> list[tuple[str, Finding]]:
    """Each finding with its topic. A fault that stops several checks is reported once."""
    topics: dict[Finding, str] = {}
    for topic in sorted(_CHECKS, key=lambda topic: topic not in ("config", "env")):
        for finding in _findings(topic, workspace):
            topics.setdefault(finding, topic)
    return [(topic, finding) for topic in _CHECKS for finding in topics if topics[finding] == topic]


def _findings(topic: str, workspace: Workspace) -> Iterator[Finding]:
    try:
        yield from _CHECKS[topic](workspace)
    except WtrunError as failure:
        yield from_failure(failure)
    except OSError as failure:
        yield error(f"{failure.filename or topic}: {failure.strerror}", "check its permissions")
