"""What a launch needs of databases: the variables to set, the migrations run, and the facts to record."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from wtrun.data.names import clone_name
from wtrun.data.variables import NO_SERVER, may_name_a_store
from wtrun.errors import ConfigError
from wtrun.project import names
from wtrun.project.placeholders import Lookup
from wtrun.project.worktree import Worktree
from wtrun.runtime import nested_settings
from wtrun.runtime.workspace import Workspace
lazy from wtrun.data.address import Address, Spelling
lazy from wtrun.data.settings import Store
lazy from wtrun.runtime.migrations import Migrations, forget_applied
lazy from wtrun.runtime.placement import Placement, after_overrides
lazy from wtrun.runtime.placer import Placer
lazy from wtrun.runtime.unwinding import unwinding_on_signals

NAME_VARIABLE = "DB_NAME"
type LazyPlacement = Placement  # A NamedTuple evaluates its annotations, which would do the import.


class Asked(NamedTuple):
    workspace: Workspace
    env: Mapping[str, str]  # Env files under the shell, with services' addresses already made local.
    declared: Collection[str]  # The keys that the project's env files set.
    service_ports: Collection[int]
    borrowed: Worktree | None
    say: Callable[[str], None]
    folder: str | None = None  # The service's, where a relative SQLite path starts.
    make_local: Callable[[str], str] = str  # What was done to the values of `env`.


class Databases(NamedTuple):
    env: Mapping[str, str]
    name: str
    url: str | None = None
    record: dict[str, Any] | None = None
    stores: Sequence[str] = ()  # Where a worker's queue lives; empty if that is not known.
    urls: Mapping[str, str] = {}  # By variable
    placements: Sequence[LazyPlacement] = ()  # The app's main database comes first.

    @property
    def service_port(self) -> int | None:
        """The port of this worktree's service that is the database server. `prepare` needs it running."""
        first = self.placements[0] if self.placements else None
        return first.store.address.port if first and first.on_service else None


def resolve(asked: Asked, *, create: bool) -> Databases:
    """Without `create`, a clone that is missing is only named."""
    asked = nested_settings.include(asked)
    if not _may_have_database(asked):
        return _databases(asked, [])
    placer = Placer(asked)
    # Redis has nothing to copy, and a number that was only named might go to another worktree.
    placements = [placer.place(store, create=create or store.holds_jobs) for store in placer.stores]
    return _announced(asked, placements)


def survey(asked: Asked) -> Databases:
    """What a launch would get. Nothing is made and nothing is said; each placement's `note` has that."""
    placer = Placer(asked := nested_settings.include(asked))
    return _databases(asked, [placer.place(store, create=False) for store in placer.stores])


def prepare(asked: Asked, databases: Databases, env: Mapping[str, str], lookup: Lookup) -> Databases:
    """Migrate if that is due, and ask for the migration state. `env` is the complete environment."""
    given = {**asked.env, **databases.env}
    changed = {key: value for key, value in env.items() if given.get(key) != value}
    if may_name_a_store(changed):
        asked = nested_settings.include(asked)
        placements = after_overrides(asked, databases.placements, {**asked.env, **env}, changed)
        databases = _databases(asked, placements)._replace(env=databases.env)
    if not asked.workspace.config.database.keys() & {"migrate", "migration_state"}:
        return databases
    migrations = Migrations(asked, databases, env, lookup)
    if migrations.belong_to_a_sibling():
        return databases
    migrations.apply_if_due()
    record = databases.record or _name_only(databases.name)
    return databases._replace(record={**record, "migrationState": migrations.state()})


@contextmanager
def throwaway(asked: Asked) -> Iterator[Databases]:
    """New clones of the bases, for the length of the block."""
    placer = Placer(asked := nested_settings.include(asked))
    if not placer.stores:
        raise ConfigError("there is no database to clone", "set DATABASE_URL in .env")
    with unwinding_on_signals(), ExitStack() as stack:
        placements = [stack.enter_context(placer.throwaway(store)) for store in placer.stores]
        for placement in placements:
            if placement.is_throwaway:
                stack.callback(forget_applied, placer.ledger, placement.identity)
        yield _announced(asked, placements)


def _name_only(name: str) -> dict[str, Any]:
    """With no setting to read, all that wtrun knows is the DB_NAME that it set."""
    store = Store(Address(NO_SERVER, name), {NAME_VARIABLE: Spelling()})
    return {**Placement(store, name, None).facts(), "others": []}


def _may_have_database(asked: Asked) -> bool:
    return "url" in asked.workspace.config.database or may_name_a_store(asked.env)


def _announced(asked: Asked, placements: Sequence[Placement]) -> Databases:
    for placement in placements:
        if placement.note:
            asked.say(placement.note)
    return _databases(asked, placements)


def _databases(asked: Asked, placements: Sequence[Placement]) -> Databases:
    env = {key: value for placement in placements for key, value in placement.env.items()}
    name = _name(asked.workspace.worktree, placements)
    if not any(NAME_VARIABLE in placement.store.spellings for placement in placements):
        env[NAME_VARIABLE] = name
    if not placements:
        return Databases(env, name)
    first, *others = placements
    settings = {**asked.env, **env}
    urls = {key: settings[key] for p in placements for key in p.store.url_variables if key in settings}
    url = next((urls[key] for key in first.store.spellings if key in urls), None)
    record = {**first.facts(), "migrationState": "unknown", "others": [other.facts() for other in others]}
    queues = [placement for placement in placements if placement.store.holds_jobs] or [first]
    stores = [placement.identity for placement in queues if placement.identity]
    env.setdefault(NAME_VARIABLE, settings.get(NAME_VARIABLE, name))
    return Databases(env, name, url, record, stores, urls, placements)


def _name(worktree: Worktree, placements: Sequence[Placement]) -> str:
    """A path or a number would not serve as a name, so SQLite and Redis get one from the repository's."""
    for placement in placements:
        if placement.name and not placement.store.holds_jobs and placement.store.address.engine != "sqlite":
            return placement.name
    base = names.slug(worktree.repository.name).replace("-", "_") or "app"
    return base if worktree.is_main else clone_name(base, worktree.name)
