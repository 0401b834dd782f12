"""Starting a launch's processes under the first handover that works."""

import os
from collections.abc import Callable, Mapping

from wtrun.errors import LaunchError
from wtrun.ports import handovers
from wtrun.ports.handovers import Handover, Host, UnavailableError
from wtrun.process.spawn import Children, Command
from wtrun.process.stdio import Stdio, detach_standard_streams
from wtrun.runtime.launch import Launch


class Spawner:
    def __init__(self, launch: Launch, host: Host, children: Children, stdio: Stdio) -> None:
        self.handover: Handover | None = None
        self._launch, self._host, self._children, self._stdio = launch, host, children, stdio

    @property
    def handover_name(self) -> str:
        return self._launch.handovers[0]

    def start(self, on_exit: Callable[[int], object]) -> tuple[int, Handover]:
        names = self._launch.handovers
        while True:
            try:
                handover = self.handover = self.handover or handovers.load(names[0])(self._host)
                return self._spawn(self._launch.command, handover, self._stdio.in_child, on_exit), handover
            except UnavailableError as error:
                self.handover = None
                if len(names) == 1:
                    message = f"the {names[0]} handover cannot be used here: {error}"
                    raise LaunchError(message, "use --handover lease, or auto") from None
                del names[0]

    def start_probe(self, command: Command, on_exit: Callable[[int], object]) -> None:
        """It is routed as the service is, and its output is dropped."""
        assert self.handover
        try:
            self._spawn(command, self.handover, _out_of_sight, on_exit, for_probe=True)
        except LaunchError, UnavailableError, OSError:
            on_exit(125)

    def _spawn(
        self,
        command: Command,
        handover: Handover,
        arrange_streams: Callable[[], Mapping[str, str]],
        on_exit: Callable[[int], object],
        *,
        for_probe: bool = False,
    ) -> int:
        handover.before_fork(for_probe=for_probe)
        return self._children.spawn(
            command,
            in_child=lambda: {**arrange_streams(), **handover.in_child()},
            in_parent=handover.in_parent,
            on_exit=on_exit,
        )


def _out_of_sight() -> dict[str, str]:
    os.setpgid(0, 0)
    detach_standard_streams()
    return {}
