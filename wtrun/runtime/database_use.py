"""Which database a service really uses. An app that loads .env with override undoes the URL it was given."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

lazy import psutil

from wtrun.process import system
from wtrun.project import names
from wtrun.registry.record import Record
lazy from wtrun.data.engine import DatabaseError, Site, open_engine
lazy from wtrun.data.settings import Store, find_stores, with_engine

Facts = Mapping[str, Any]

OPEN_STATES = ("ESTABLISHED", "NONE")  # The latter is a Unix socket's.
SETTLING_SECONDS = 0.2  # A new client of Redis shows in database 0 until it has chosen its own.


def is_unsettled(record: Record) -> bool:
    """Whether it was given a clone, and has not yet been seen on that or on the base."""
    return any(facts.get("base") and not facts.get("verified") for facts in _each(record))


def observe(record: Record, pids: Collection[int], env: Mapping[str, str] | None = None) -> Record:
    """The changes to the record that its connections show. `env` is what it was started with."""
    given = _each(record)
    if not any(facts.get("base") for facts in given):
        return {}
    seen = [_observed(facts, pids, env) if facts.get("base") else facts for facts in given]
    if seen == given:
        return {}
    moved = {identity(before): identity(after) for before, after in zip(given, seen, strict=True)}
    stores = [moved.get(store, store) for store in record.get("stores", [])]
    return {"database": {**seen[0], "others": seen[1:]}, "stores": stores}


def label(facts: Mapping[str, Any]) -> str:
    """The database for people. Redis's number would say nothing alone."""
    name: str = facts["identifier"]
    return f"{facts['engine']} {name}" if name.isdigit() else name


def warnings(record: Record) -> list[str]:
    return [
        f"{record['service']} uses main's database {facts['identifier']}, not {facts['expected']}\n"
        f"  it ignores the {facts['variables'][0]} that wtrun sets: look for a .env loaded with override"
        for facts in _each(record)
        if facts.get("expected")
    ]


def identity(facts: Facts) -> str:
    """The same in every worktree that uses this database."""
    return "/".join(filter(None, (facts.get("server"), facts["identifier"])))


def identities(record: Record) -> set[str]:
    return {identity(facts) for facts in _each(record)}


def _each(record: Record) -> list[Facts]:
    first = record.get("database")
    return [first, *first.get("others", ())] if first else []


def _observed(facts: Facts, pids: Collection[int], env: Mapping[str, str] | None) -> Facts:
    name = _in_use(facts, pids, env)
    if name == facts["identifier"]:
        return {**facts, "verified": True}
    if name is None:
        return facts
    time.sleep(SETTLING_SECONDS)
    if _in_use(facts, pids, env) != name:
        return facts
    unknown = {"migrationState": "unknown"} if "migrationState" in facts else {}
    base = {"identifier": name, "owner": names.MAIN, "shared": True, "clonedFrom": None, "throwaway": False}
    return {**facts, **base, **unknown, "base": None, "verified": True, "expected": facts["identifier"]}


def _in_use(facts: Facts, pids: Collection[int], env: Mapping[str, str] | None) -> str | None:
    """The base or the clone; None if nothing shows."""
    base, clone = facts["base"], facts["identifier"]
    if facts["engine"] == "sqlite":
        paths = {file.path for file in _from_each(pids, "open_files")}
        used = {name for name in (base, clone) if os.path.realpath(name) in paths}
    else:
        used = _on_server(facts, pids, env)
    # Publish and subscribe ignore the database, so clients that only do that often stay in the base.
    order = (clone, base) if facts["engine"] == "redis" else (base, clone)
    return next((name for name in order if name in used), None)


def _on_server(facts: Facts, pids: Collection[int], env: Mapping[str, str] | None) -> set[str]:
    connections = [c for c in _from_each(pids, "net_connections", "all") if c.status in OPEN_STATES]
    with suppress(DatabaseError):
        if connections and (store := next(_stores(facts, pids, env), None)):
            ports = {c.laddr.port for c in connections if c.raddr and c.raddr[-1] == store.address.port}
            if ports or facts.get("label"):
                sessions = open_engine(store.address, Site("", "", "")).sessions()
                own = {
                    s.database for s in sessions if s.client_port in ports or s.label == facts.get("label")
                }
                return own or (_by_elimination(facts, {s.database for s in sessions}) if ports else set())
    return set()


def _by_elimination(facts: Facts, in_use: set[str]) -> set[str]:
    """Behind a container's proxy, the server sees other ports than the client's."""
    own_suffix = facts["owner"].rpartition("-")[2]
    others_clones = {
        name for name in in_use if name.startswith(f"{facts['base']}_") and own_suffix not in name
    }
    candidates = in_use - (others_clones - {facts["identifier"]})
    return candidates if candidates == {facts["base"]} else set()


def _stores(facts: Facts, pids: Collection[int], env: Mapping[str, str] | None) -> Iterator[Store]:
    """No record holds the password, but the service's own environment does."""
    for candidate in [env] if env else map(system.environment, sorted(pids)):
        for store in find_stores(candidate, facts["variables"]):
            if store.variable in facts["variables"] and store.address.database == facts["identifier"]:
                yield with_engine(store)


def _from_each(pids: Collection[int], question: str, *arguments: str) -> list[Any]:
    found = []
    for pid in pids:
        with suppress(psutil.Error, OSError):
            found += getattr(psutil.Process(pid), question)(*arguments)
    return found
