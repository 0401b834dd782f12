"""A repository's worktrees, what should be running in them, and the check that it is."""

import signal
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

import psutil

from tests.support.machine import PYTHON, SERVER_LINE, Checkout
from tests.support.ports import fixed_port
from tests.support.waiting import ask, is_alive, until, until_gone

NAMES = ("api", "web")


class Service(NamedTuple):
    checkout: Checkout
    record: dict
    server: int  # The process that answers, a child of the launched shell
    front: Popen | None

    @property
    def name(self):
        return self.record["service"]

    @property
    def key(self):
        return self.record["worktree"], self.name

    @property
    def pids(self):
        return [self.record["supervisorPid"], self.record["pid"], self.server]


class World:
    def __init__(self, machine, handover, worktrees):
        self.machine = machine
        self.services = {}
        own_ports = {name: fixed_port() for name in NAMES}
        config = ""
        for name, own in own_ports.items():
            port = {"intercept": own, "inherit": "fd"}.get(handover, "$PORT")
            config += f"[services.{name}]\ncommand = '{SERVER_LINE} {port}; exit'\nport = {own}\n"
        self.main = machine.repository(files={"wtrun.toml": config})
        self.state = self.main.path / ".git/wtrun"
        self.checkouts = [self.main, *(self.main.worktree(f"w{n}") for n in range(1, worktrees))]
        # One of them holds a port from wtrun's range, and the others the services' own ports.
        held = [machine.env["WTRUN_PORT_RANGE"].partition("-")[0], *own_ports.values()]
        self.bystanders = [self.main.start(PYTHON, Path(__file__).with_name("bystander.py"), p) for p in held]
        for bystander in self.bystanders:
            bystander.out.expect("listening")

    def expect(self, checkout, record, front=None):
        """From now on, this must stay as it is until an operation changes it."""
        service = Service(checkout, record, ask(record["url"])["pid"], front)
        self.services[service.key] = service
        return service

    def expect_gone(self, service):
        del self.services[service.key]
        until_gone(*service.pids)
        if service.front:
            service.front.finish()
            assert "Traceback" not in service.front.err.text, service.front.err.text

    def here(self, checkout):
        return [service for service in self.services.values() if service.checkout is checkout]

    def record_file(self, service):
        return self.state / "live" / f"{psutil.Process(service.server).environ()['WTRUN_LAUNCH']}.json"

    def check(self):
        records = self.main.ps()
        listed = sorted((record["worktree"], record["service"]) for record in records)
        assert listed == sorted(self.services), f"ps differs in {set(listed) ^ self.services.keys()}"
        assert len({record["port"] for record in records}) == len(records), "two services share a port"
        for record in records:
            service = self.services[record["worktree"], record["service"]]
            facts = ("state", "pid", "port", "supervisorPid")
            assert all(record[fact] == service.record[fact] for fact in facts), (record, service.record)
            answer = ask(record["url"])
            assert (answer["pid"], answer["cwd"]) == (service.server, record["worktree"]), record
            assert psutil.Process(service.server).ppid() == record["pid"], f"not its own tree: {record}"
        for bystander in self.bystanders:
            is_untouched = is_alive(bystander.pid) and psutil.Process(bystander.pid).status() != "stopped"
            assert is_untouched, f"a bystander was signalled: {bystander.err.text}"
        try:
            until(lambda: not self._strays())
        except AssertionError:
            raise AssertionError(f"left running: {[stray.cmdline() for stray in self._strays()]}") from None
        self.machine.release_ended()

    def end(self):
        self.main.wtrun("down", "--all")
        for service in list(self.services.values()):
            self.expect_gone(service)
        self.check()
        left = [*self.state.glob("live/*.json"), *self.state.glob("orders/*")]
        assert not left, f"left in the registry: {left}"

    def _strays(self):
        known = {pid for service in self.services.values() for pid in service.pids}
        known |= {service.front.pid for service in self.services.values() if service.front}
        known |= {bystander.pid for bystander in self.bystanders}
        return [process for process in self.machine.processes() if process.pid not in known]


def send(pids, number=signal.SIGKILL):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).send_signal(number)
