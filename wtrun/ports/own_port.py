"""Working out which of the ports that a child binds is the service itself."""

from collections.abc import Iterable

# Debuggers (Node, JDWP, debugpy, Delve, Chrome, Xdebug, rdbg, EPMD), metrics, and live reload.
WELL_KNOWN = {*range(9229, 9240), 5858, 5005, 5678, 2345, 9222, 9003, 12345, 4369, 6060}
WELL_KNOWN |= {9090, 9091, 9100, 9394, 9464, 35729, 24678}

NOT_IT, GUESS, REMEMBERED, CERTAIN = range(4)


class OwnPort:
    def __init__(
        self,
        *,
        declared: int | None = None,
        remembered: int | None = None,
        side: Iterable[int] = (),
        uses_port: bool = False,
        in_env_file: int | None = None,
        may_guess: bool = True,
    ) -> None:
        self.declared = declared
        self.port = declared or remembered
        self.side = list(side)
        self.uses_port = uses_port  # It binds $PORT.
        self.in_env_file = in_env_file
        self.may_guess = may_guess
        self.is_fresh_guess = False

    def rank(self, port: int, promised: int) -> int:
        """How surely a bind of `port` is the service's own."""
        if port in (promised, self.declared):
            return CERTAIN
        if port == self.port:
            return REMEMBERED
        return GUESS if self.may_guess and not self.declared and not self.is_aside(port) else NOT_IT

    def is_aside(self, port: int) -> bool:
        return port != self.port and (port in WELL_KNOWN or port in self.side)

    def take(self, port: int, promised: int) -> None:
        """The service is what listens on `port`."""
        self.uses_port = port == promised
        self.is_fresh_guess = not self.uses_port and (self.is_fresh_guess or port != self.port)
        self.port = self.declared or (self.in_env_file if self.uses_port else port)

    def set_aside(self, port: int) -> None:
        if port not in self.side and port not in WELL_KNOWN and port != self.port:
            self.side.append(port)

    def correct(self, wrong: int, right: int, promised: int) -> None:
        self.take(right, promised)
        self.set_aside(wrong)
        self.may_guess = self.is_fresh_guess = False
