"""What a supervisor is given: a name, ports, a record and a command, all claimed before it is forked."""

import os
import time
from collections.abc import Callable

from wtrun import storage
from wtrun.ports import handovers, locks
from wtrun.ports.assignments import Assignments
from wtrun.ports.own_port import OwnPort
from wtrun.ports.reservation import Reservation
from wtrun.process import system, tree
from wtrun.process.spawn import Command
from wtrun.project import placeholders
from wtrun.registry.record import Record
from wtrun.registry.registration import Registration, new_launch_id
from wtrun.runtime import enclosure, handover_choice, reserving
from wtrun.runtime.environment import Environment
from wtrun.runtime.instance import Instance
from wtrun.runtime.messages import Say
from wtrun.runtime.options import Options
from wtrun.runtime.workspace import Workspace


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def command_sum(workspace: Workspace, instance: Instance) -> int:
    return storage.checksum(instance.service.command_text, instance.folder(workspace))


class Launch:
    def __init__(self, workspace: Workspace, options: Options, instance: Instance, *, one_off: bool = False):
        enclosure.require_own_processes()
        self.workspace = workspace
        self.options = options
        self.instance = instance
        self.one_off = one_off
        self.id = new_launch_id(workspace.worktree.name)
        self.folder = instance.folder(workspace)
        self.handovers = handover_choice.candidates(
            workspace, options, instance.service, self.folder, one_off
        )
        self.reservation: Reservation | None = None
        self.extras: dict[str, Reservation] = {}
        self.own = OwnPort(declared=instance.service.port, may_guess=not one_off)
        self.knows_its_code = one_off
        self.wrap: Callable[[Command], Command] = lambda command: command

    @property
    def name(self) -> str:
        return self.instance.name

    @property
    def port(self) -> int | None:
        return self.reservation.port if self.reservation else None

    @property
    def record(self) -> Record:
        return self.registration.record

    @property
    def reservations(self) -> list[Reservation]:
        return [*filter(None, [self.reservation]), *self.extras.values()]

    @property
    def descriptors(self) -> list[int]:
        return [*self.registration.descriptors, *(d for held in self.reservations for d in held.descriptors)]

    def reserve(self, assignments: Assignments, say: Say) -> None:
        workspace, service, slot = self.workspace, self.instance.service, self.instance.slot
        loopback = handovers.load(self.handovers[0]).loopback_only
        if service.pin:
            port = service.pin + self.instance.number - 1
            self.reservation = reserving.pin(workspace, self.name, port, loopback)
        else:
            self.reservation = reserving.reserve(workspace, assignments, slot, loopback, say)
        for extra in service.ports.keys() - self.extras.keys():
            self.extras[extra] = reserving.reserve(workspace, assignments, f"{slot}:{extra}", False, say)
        known = assignments.services.get(service.name, {})
        self.own.port = service.port or assignments.own_port(workspace.worktree.name, service.name)
        self.own.side, self.own.uses_port = list(known.get("side", ())), known.get("usesPORT", False)
        if service.expects_listener:
            self.remember(assignments)

    def move(self, say: Say) -> None:
        """To a new port, as the one it had was taken."""
        assert self.reservation
        self.reservation.close()
        with self.workspace.editing() as assignments:
            loopback = handovers.load(self.handovers[0]).loopback_only
            self.reservation = reserving.move(self.workspace, assignments, self.instance.slot, loopback, say)
        self.sign_ports()
        self.registration.update({"port": self.port})

    def remember(self, assignments: Assignments) -> None:
        own = self.own
        assignments.learn(
            self.workspace.worktree.name, self.instance.service.name, own.port, own.side, own.uses_port
        )

    def publish(self, name_lock: int | None) -> None:
        self.registration = Registration(self.workspace.registry, self._first_record(), name_lock)
        self.sign_ports()

    def sign_ports(self) -> None:
        for reservation in self.reservations:
            locks.sign(reservation.lock, self.registration.entry.stem)

    def prepare(self, environment: Environment) -> None:
        """Work out the command and its environment. Nothing changes if that fails."""
        instance = None if self.one_off else self.instance
        prepared = environment.build(self.folder, instance, self.port)
        argv, variables = placeholders.command(self.instance.service.command or (), prepared.lookup)
        env = {**prepared.env, **variables, tree.MARK: self.id}
        if self.folder != os.path.realpath(env.get("PWD", self.folder)):
            env["PWD"] = self.folder
        self.command = self.wrap(Command(argv, env, self.folder))
        self.prepared = prepared
        self.own.in_env_file = environment.files(self.folder).port
        self.record.update({"database": prepared.databases.record, "uses": environment.borrowed.lenders})

    def prepare_afresh(self, say: Say) -> None:
        """From the project's files as they are now."""
        before = self.workspace, self.instance, self.folder
        try:
            self.workspace = before[0].afresh()
            self.instance = self.instance.afresh(before[0], self.workspace)
            self.folder = self.instance.folder(self.workspace)
            uses = {name: lender for name, lender in self.record["uses"].items() if name in self.options.uses}
            self.prepare(Environment(self.workspace, self.options._replace(uses=uses), say))
        except BaseException:
            self.workspace, self.instance, self.folder = before
            raise
        self.own.declared = self.instance.service.port
        self.own.port = self.own.declared or self.own.port
        self.registration.update(self._from_settings())

    def release_ports(self) -> None:
        for reservation in self.reservations:
            reservation.close()

    def _from_settings(self) -> Record:
        workspace, service = self.workspace, self.instance.service
        return {
            "worktree": workspace.worktree.root,
            "program": os.path.basename(next((w for w in service.command_text.split() if "=" not in w), "")),
            "commandSum": command_sum(workspace, self.instance),
            "cwd": self.folder,
            "paths": self.instance.paths(workspace),
            "needs": list(service.needs),
            "port": self.port,
            "ownPort": self.own.port,
            "ports": {name: reservation.port for name, reservation in self.extras.items()},
            "ownPorts": {name: port for name, port in service.ports.items() if name in self.extras},
        }

    def _first_record(self) -> Record:
        service = self.instance.service
        return {
            **self._from_settings(),
            "service": self.name,
            "group": service.name,
            "slot": self.instance.slot,
            "oneOff": self.one_off,
            "launch": self.id,
            "worktreeName": self.workspace.worktree.name,
            "state": "starting",
            "verified": False,
            "startedAt": timestamp(),
            "restarts": 0,
            "answered": [],
            "error": None,
            "branch": None,
            "sha": None,
            "dirty": None,
            "code": None,
            "pid": None,
            "log": None,
            "handover": None,
            "url": None,
            "namedUrl": None,
            "otherPorts": [],
            "listener": None,
            "database": None,
            "uses": {},
            "reached": [],
            "worker": service.worker,
            "queue": (service.queue or service.name) if service.worker else None,
            "stores": [],
            "namespace": system.namespace(),
            "network": enclosure.network(),
            "supervisor": list(tree.identify([os.getpid()])[0]),
            "tree": [],
            "grace": self.options.grace,
        }
