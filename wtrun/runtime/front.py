"""The command that the user typed, which forks the supervisors and holds their lifelines."""

import gc
import os
from collections.abc import Callable
from functools import partial

from wtrun.ports import handovers
from wtrun.process import system
from wtrun.process.loop import Loop
from wtrun.process.pipes import Inbox, Outlet, close_all_but
from wtrun.process.spawn import Children
from wtrun.process.stdio import Stdio
from wtrun.registry.record import Record
from wtrun.runtime import messages, sweep
from wtrun.runtime.launch import Launch
from wtrun.runtime.outcome import Outcome
from wtrun.runtime.supervisor import Supervisor
from wtrun.storage import Document
lazy from wtrun.runtime import code


class Supervised:
    """A supervisor as the front process sees it."""

    def __init__(self, launch: Launch, pid: int, lifeline: Outlet) -> None:
        self.launch = launch
        self.pid = pid
        self.lifeline = lifeline
        self.record: Record = launch.record
        self.addresses = launch.prepared.addresses
        self.is_up = False
        self.is_reaped = False
        self.outcome: Outcome | None = None

    def order(self, order: str, **details: object) -> None:
        self.lifeline.send(order=order, **details)


class Front:
    def __init__(self) -> None:
        self.loop = Loop()
        self.supervised: list[Supervised] = []
        self.say: messages.Say = messages.say
        self.on_up: Callable[[Supervised], object] = lambda _: None
        self.on_end: Callable[[Supervised], object] = lambda _: None
        self._children = Children(self.loop)
        self._not_ours = set(system.children(os.getpid())) if system.ADOPTS_ORPHANS else set()
        self._inboxes: list[Inbox] = []

    @property
    def running(self) -> list[Supervised]:
        return [one for one in self.supervised if not one.outcome]

    def fork(
        self,
        launch: Launch,
        make_stdio: Callable[[Loop], Stdio],
        keep: set[int],
        *,
        at_once: bool,
        restarts: bool,
    ) -> Supervised:
        """The supervisor gets the launch's own descriptors, those to `keep`, and no others."""
        handovers.load(launch.handovers[0])  # Once here, not once in each supervisor.
        (lifeline, lifeline_end), (reports, reports_end) = os.pipe(), os.pipe()

        def supervise() -> int:
            close_all_but({lifeline, reports_end, *keep, *launch.descriptors})
            Supervisor(launch, lifeline, reports_end, make_stdio).run(at_once=at_once, restarts=restarts)
            return 0

        gc.freeze()  # Or a collection in the supervisor would copy every page that it shares with this one.
        pid = self._children.fork(supervise, lambda _: setattr(one, "is_reaped", True))
        os.close(lifeline)
        os.close(reports_end)
        launch.release_ports()
        launch.registration.let_go()
        one = Supervised(launch, pid, Outlet(self.loop, lifeline_end))
        self.supervised.append(one)
        self._inboxes.append(Inbox(self.loop, reports, partial(self._hear, one), partial(self._bury, one)))
        return one

    def send_code(self) -> None:
        """After the forks, so that no child waits for git."""
        facts = code.snapshot(self.supervised[0].launch.workspace.worktree)
        for one in self.supervised:
            one.order("code", facts=facts)

    def close(self) -> None:
        """The lifelines of those still running stay open."""
        is_late: list[bool] = []
        self.loop.call_later(0.5, partial(is_late.append, True))
        leaving = [one for one in self.supervised if one.outcome and not one.outcome.lingers]
        self.loop.run(until=lambda: is_late or all(one.is_reaped for one in leaving))
        for inbox in self._inboxes:
            inbox.close()
        for one in self.supervised:
            if one.outcome:
                one.lifeline.close(flush=False)
        self.loop.close()

    def _hear(self, one: Supervised, message: Document) -> None:
        if "say" in message:
            self.say(message["say"])
        elif "up" in message:
            one.record, one.addresses, one.is_up = message["up"], message["addresses"], True
            self.on_up(one)
        else:
            self._end(one, Outcome(*message["end"]))

    def _end(self, one: Supervised, outcome: Outcome) -> None:
        one.outcome, one.record = outcome, outcome.record
        self.on_end(one)

    def _bury(self, one: Supervised) -> None:
        """A supervisor that went without a word was killed, and its tree has fallen to this process."""
        if one.outcome:
            return
        entry = one.launch.registration.entry
        entry.record = (entry.read(entry.stem) or entry).record | {"grace": one.launch.options.grace}
        if not one.is_reaped:  # Its children change parent only after its descriptors have closed.
            self._children.collect(one.pid, otherwise=0)
            one.is_reaped = True
        supervisors = {other.pid for other in self.supervised}
        orphans = set(system.children(os.getpid())) - supervisors - self._not_ours
        sweep.clear([entry], orphans if system.ADOPTS_ORPHANS else ())
        self._children.reap()
        failure = f"the supervisor of {one.launch.name} was killed, so {one.launch.name} has been stopped"
        self._end(one, Outcome(125, one.record, failure))
