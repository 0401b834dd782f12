"""Where a launch's loopback connections go: a service's own port leads to this worktree's instance."""

from functools import cached_property, lru_cache

from wtrun.ports import listeners
from wtrun.ports.handovers import REFUSE
from wtrun.ports.reservation import Reservation
from wtrun.process import system, tree
from wtrun.process.browsers import is_within_users_browser
from wtrun.process.loop import Loop
from wtrun.runtime import reserving
from wtrun.runtime.launch import Launch
from wtrun.runtime.messages import Say
lazy from wtrun.runtime.contacts import Contacts
lazy from wtrun.runtime.routes import Routes


class Router:
    def __init__(self, launch: Launch, loop: Loop, say: Say) -> None:
        """`say` drops repeats."""
        self.lent: dict[int, Reservation] = {}
        self.root = 0
        self._launch = launch
        self._loop = loop
        self._say = say
        self._mark_of = lru_cache(1024)(self._read_mark)

    @cached_property
    def contacts(self) -> Contacts:
        return Contacts(self._launch, self._loop, self._say)

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._launch)

    def flush(self) -> None:
        if "contacts" in vars(self):
            self.contacts.flush()

    def route(self, port: int, pid: int) -> int | None:
        launch, routes = self._launch, self._routes
        routes.refresh()
        if port in routes.slots_by_own_port or port == launch.own.port:
            mark = self._mark_of(pid)
            if mark == launch.id and (own := self._own_target(port)):
                return own
            if port in routes.slots_by_own_port and (mark == launch.id or mark in routes.launches_here):
                return self._service_target(port)
        if entry := routes.entries_by_port.get(port):
            if entry.record["launch"] != launch.id and self._mark_of(pid) and entry.is_live():
                self.contacts.reach_service(entry.record)
        elif port != launch.port and self._mark_of(pid):
            self.contacts.reach_port(port)
        return None

    def lend(self, port: int) -> Reservation | None:
        self._routes.refresh()
        if port not in self.lent and port in self._routes.slots_by_own_port:
            workspace = self._launch.workspace
            self.lent[port] = reserving.reserve_any(
                workspace, workspace.assignments(), self._launch.id, False
            )
        return self.lent.get(port)

    def is_outsider(self, pid: int) -> bool:
        """An inner wtrun's child, or the user's browser."""
        return self._read_mark(pid) != self._launch.id

    def _own_target(self, port: int) -> int | None:
        launch = self._launch
        if lent := self.lent.get(port):
            # A tool that only bound the port to see whether it was free wants the service after all.
            is_shadowing = any(slot in self._routes.targets for slot in self._routes.slots_by_own_port[port])
            return lent.port if not is_shadowing or listeners.is_listened_on(lent.port) else None
        extras = {own: launch.record["ports"][name] for name, own in launch.record["ownPorts"].items()}
        return launch.port if port == launch.own.port else extras.get(port)

    def _service_target(self, port: int) -> int:
        slots, name = self._routes.slots_by_own_port[port], self._launch.name
        if len(slots) > 1:
            self._say(
                f"refused {name}'s connection to port {port}, which could mean {' or '.join(sorted(slots))}; "
                "give each its own `port` in wtrun.toml, or use its <NAME>_URL"
            )
            return REFUSE
        entry, target = self._routes.targets.get(slots[0], (None, 0))
        if not entry or not entry.is_live():
            where = self._launch.record["uses"].get(slots[0], "this worktree")
            self._say(f"refused {name}'s connection to port {port}: {slots[0]} is not running in {where}")
            return REFUSE
        record = entry.record
        if record["handover"] == "lease" and not record["url"]:
            return REFUSE  # Until its listener is confirmed, someone else may have the port.
        self.contacts.reach_service(record)
        # Past any relay, which may itself be a process under this filter.
        return int(record["listener"]["port"]) if record["listener"] and target == record["port"] else target

    def _read_mark(self, pid: int) -> str | None:
        """The launch that a process belongs to; None for the user's browser."""
        if pid == self.root:
            return self._launch.id
        if is_within_users_browser(pid, below=self.root):
            return None
        return system.environment(pid).get(tree.MARK, self._launch.id)
