"""What a supervisor checks as time passes: the worktree, the record, the listener and the database."""

import json
import os
from collections.abc import Callable

from wtrun.process import signals
from wtrun.process.loop import Loop
from wtrun.process.pipes import Inbox, close_all_but
from wtrun.process.spawn import Children
from wtrun.process.tree import Tree
from wtrun.runtime import database_use
from wtrun.runtime.launch import Launch
from wtrun.runtime.listening import ListenerWatch
from wtrun.runtime.messages import Say
from wtrun.storage import Document

_TICK_SECONDS = 1.0
_LONGEST_DATABASE_PAUSE = 300.0


class Upkeep:
    def __init__(
        self, launch: Launch, loop: Loop, watch: ListenerWatch, on_removed: Callable[[], object]
    ) -> None:
        self._launch, self._loop, self._watch, self._on_removed = launch, loop, watch, on_removed
        self._was_missing = False
        self._timer = loop.call_later(_TICK_SECONDS, self._tick)

    def end(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)
        launch = self._launch
        now = launch.workspace.worktree.locate()
        if now and now.root != launch.record["worktree"]:
            launch.registration.update({"worktree": now.root, "cwd": launch.workspace.moved(launch.folder)})
        # A worktree that is being moved is missing for a moment. A one-off command may remove its own.
        if not now and self._was_missing and not launch.one_off:
            self._on_removed()
        self._was_missing = not now
        launch.registration.repair()
        self._watch.check()


class DatabaseWatch:
    """Asks, less and less often, until the server shows which database the service is on."""

    def __init__(self, launch: Launch, loop: Loop, children: Children, tree: Tree, say: Say) -> None:
        self._launch, self._loop, self._children, self._tree = launch, loop, children, tree
        self._say = say
        self._pause = 0.5
        self._timer = loop.call_later(0, self._ask)
        self._is_over = False

    def end(self) -> None:
        self._is_over = True
        self._timer.cancel()

    def _ask(self) -> None:
        if not database_use.is_unsettled(self._launch.record):
            return
        pids, (answer, answer_end) = self._tree.members(), os.pipe()

        def observe() -> int:
            close_all_but({answer_end})
            signals.restore_inherited()
            changes = database_use.observe(self._launch.record, pids, self._launch.command.env)
            os.write(answer_end, json.dumps(changes).encode() + b"\n")
            return 0

        self._children.fork(observe, lambda _: None)
        os.close(answer_end)
        Inbox(self._loop, answer, self._hear, self._wait)

    def _hear(self, changes: Document) -> None:
        if changes and not self._is_over:
            self._launch.registration.update({"database": changes["database"], "stores": changes["stores"]})
            for line in database_use.warnings(self._launch.record):
                self._say(line)

    def _wait(self) -> None:
        self._pause = min(self._pause * 2, _LONGEST_DATABASE_PAUSE)
        if not self._is_over:
            self._timer = self._loop.call_later(self._pause, self._ask)
