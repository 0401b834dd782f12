"""Keeping a running service's record true: its state, its listener, and what has been learned of it."""

from collections.abc import Callable
from contextlib import suppress

from wtrun.errors import WtrunError
from wtrun.process.loop import Loop
from wtrun.process.tree import Tree
from wtrun.registry.record import Record, State
from wtrun.runtime.launch import Launch
from wtrun.runtime.listening import ListenerWatch
from wtrun.runtime.probes import Probes
lazy from wtrun.runtime import code

_SURVIVAL_SECONDS = 0.25  # With no listener to wait for, this catches a command that fails at once.


class Progress:
    """For one run of the command."""

    def __init__(
        self,
        launch: Launch,
        loop: Loop,
        tree: Tree,
        watch: ListenerWatch,
        probes: Probes,
        on_up: Callable[[], object],
    ) -> None:
        self.has_listened = False
        self.probes = probes
        self._launch, self._tree, self._watch, self._on_up = launch, tree, watch, on_up
        self._is_over = False
        self._has_survived = self._has_stored = False
        self._announced: str | None = ""
        self._server_since = 0
        self._timer = loop.call_later(_SURVIVAL_SECONDS, self._survive)

    def end(self) -> None:
        self._is_over = True
        self._timer.cancel()
        self.probes.cancel()

    @property
    def expects_listener(self) -> bool:
        service = self._launch.instance.service
        if self._watch.through_engine and service.listens is None:
            return (
                service.is_told_its_port or "http" in service.ready
            )  # Else its ports are the engine's affair.
        return service.expects_listener

    def refresh(self) -> None:
        if self._is_over:
            return
        launch, watch = self._launch, self._watch
        if watch.url or not self.expects_listener:
            self.probes.begin(watch.url)
        if watch.confirmed and not self.has_listened:
            self.has_listened = True
            self.learn()
        state = self._state()
        changes: Record = {**self._listener_facts(), "state": state, "tree": [*map(list, self._tree.seen)]}
        if state == launch.record["state"] == "starting" and self._has_stored and not self._has_survived:
            launch.record.update(changes)  # A write would delay the start, and one is about to follow.
        else:
            launch.registration.update(changes)
            self._has_stored = True
        if (
            state != "starting"
            and (watch.url or self._has_survived)
            and self._announced not in (watch.url, state)
        ):
            self._announced = watch.url or state
            self._on_up()

    def learn(self) -> None:
        launch = self._launch
        with suppress(OSError, WtrunError), launch.workspace.editing() as assignments:
            launch.remember(assignments)

    def _survive(self) -> None:
        self._has_survived = True
        self.refresh()

    def _state(self) -> State:
        if self.probes.pending or not self._launch.knows_its_code:
            return "starting"
        if self._watch.confirmed:
            return "ready"
        return "running" if self._watch.url or not self.expects_listener else "starting"

    def _listener_facts(self) -> Record:
        launch, watch = self._launch, self._watch
        listener, worktree = watch.facts(), launch.workspace.worktree
        changes: Record = {
            "listener": listener,
            "verified": bool(listener),
            "url": watch.url,
            "namedUrl": watch.url and worktree.named_url(launch.record["group"], launch.port),
            "ownPort": launch.own.port,
            "otherPorts": watch.other_ports,
        }
        if listener:
            # Start times are in ticks, and a wall time worked out from one wavers by microseconds.
            if (before := launch.record["listener"]) and before["started"] == listener["started"]:
                listener["since"] = before["since"]
            if self._server_since and listener["started"] > self._server_since:
                changes |= code.snapshot(worktree, since=listener["since"])
            self._server_since = max(self._server_since, listener["started"])
        return changes
