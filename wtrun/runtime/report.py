"""Records as users see them, checked against what is true now."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from wtrun.ports.listener import Listener
from wtrun.process import system
from wtrun.process.tree import Tree
from wtrun.registry.record import Record, State
from wtrun.runtime import enclosure
from wtrun.storage import Document
lazy from wtrun.ports import listeners
lazy from wtrun.runtime import staleness

_PUBLIC = (
    *("service", "worktree", "worktreeName", "branch", "sha", "dirty", "pid", "program", "cwd", "startedAt"),
    *(
        "state",
        "verified",
        "restarts",
        "handover",
        "port",
        "url",
        "namedUrl",
        "ownPort",
        "ports",
        "otherPorts",
    ),
    *("database", "uses", "worker", "queue", "log"),
)
_namespace = cache(system.namespace)


def is_in_reach(record: Record) -> bool:
    """Whether its pids mean here what they meant to its supervisor."""
    return record.get("namespace") == _namespace()


def is_listening(record: Record) -> bool:
    found = record["listener"]
    if not (found and is_in_reach(record) and enclosure.shares_network(record)):
        return bool(found)
    return listeners.is_open(
        Listener(found["host"], found["port"], found["inode"], found["pid"], found["fd"])
    )


def state(record: Record) -> State:
    """The supervisor takes up to a second to notice a closed listener, so readers look for themselves."""
    return "starting" if record["state"] == "ready" and not is_listening(record) else record["state"]


def is_up(record: Record) -> bool:
    return state(record) in ("ready", "running")


def processes(record: Record) -> set[int]:
    if not is_in_reach(record):
        return set()
    return Tree(record["launch"], seen=record["tree"]).members()


def public(record: Record) -> Document:
    fields: dict[str, Any] = dict(record)
    supervisor = record["supervisor"][0] if record["supervisor"] else None
    return {key: fields[key] for key in _PUBLIC} | {"state": state(record), "supervisorPid": supervisor}


def describe(records: Sequence[Record]) -> list[Document]:
    """With staleness, as `ps` and `who` show them."""
    if not records:
        return []
    return [
        public(record) | extra for record, extra in zip(records, staleness.annotate(records), strict=True)
    ]
