"""Clearing up after launches whose supervisor was killed."""

from collections.abc import Iterable

from wtrun.process import system, tree
from wtrun.registry.record import Record
from wtrun.registry.registry import Entry, Registry
from wtrun.runtime import enclosure
lazy from wtrun.runtime import report


def sweep(registry: Registry) -> list[Record]:
    """Stop what dead launches left running and drop their records, which are returned."""
    dead = [entry for entry in registry.entries(live=False) if _may_sweep(entry.record)]
    clear(dead)
    return [entry.record for entry in dead]


def clear(dead: list[Entry], orphans: Iterable[int] = ()) -> None:
    trees = [tree.Tree(entry.record["launch"], seen=_seen(entry.record)) for entry in dead]
    trees += [tree.Tree("none", seen=adopted)] if (adopted := tree.identify(orphans)) else []
    tree.stop_all(
        trees, max((entry.record.get("grace", 0) for entry in dead), default=0) or tree.DEFAULT_GRACE
    )
    for entry in dead:
        entry.remove()


def _may_sweep(record: Record) -> bool:
    """A sandbox cannot see the orphans outside it, so it leaves their record to someone who can."""
    return enclosure.sees_own_processes() and (
        "namespace" not in record or system.can_see(record["namespace"])
    )


def _seen(record: Record) -> list[list[int]]:
    return record["tree"] if report.is_in_reach(record) else []
