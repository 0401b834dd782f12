"""The ways a reserved port reaches a child. Each module here is one, and its file name is its name."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Protocol

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.ports.events import Events
from wtrun.ports.own_port import OwnPort
from wtrun.ports.reservation import Reservation

REFUSE = -1


class UnavailableError(Exception):
    """This handover cannot work here; the message says why."""


class Host(Protocol):
    """What a handover may ask of the launch that it serves."""

    name: str
    events: Events
    own: OwnPort

    @property
    def reservation(self) -> Reservation | None:
        """A one-off command has none."""

    def extras(self) -> dict[int, Reservation]:
        """The service's other reservations, by the port that the child would bind."""

    def lend(self, port: int) -> Reservation | None:
        """A temporary reservation for a one-off command that starts a service's server itself."""

    def route(self, port: int, pid: int) -> int | None:
        """Where a loopback connection goes instead: a port, REFUSE, or None to leave it."""

    def is_outsider(self, pid: int) -> bool:
        """Whether this process's bind is none of the service's business."""

    def before_bind(self) -> None: ...
    def after_listen(self) -> None: ...
    def wrong_guess(self, port: int) -> None: ...


class Handover:
    """Hands over nothing. Subclasses override the steps that they need."""

    loopback_only = False
    reports_listens = False  # It calls `after_listen`, so nobody needs to poll.

    # Set if wtrun itself listens: says whether the child has taken a connection.
    has_accepted: Callable[[], bool] | None = None

    def __init__(self, host: Host) -> None:
        self.host = host

    def before_fork(self, *, for_probe: bool = False) -> None:
        pass

    def in_child(self) -> dict[str, str]:
        """Between fork and exec. Returns variables to set."""
        return {}

    def in_parent(self, pid: int) -> None:
        pass

    def after_stop(self) -> None:
        """The tree is empty, and may be started again."""

    def is_needed(self) -> bool:
        """Whether a process that outlives the service still depends on this one."""
        return False


def load(name: str) -> type[Handover]:
    handover: type[Handover] = getattr(import_module(f"{__name__}.{name}"), name.title())
    return handover


def choices() -> list[str]:
    return ["auto", *sorted(file[:-3] for file in storage.list_folder(__path__[0]) if file[0] != "_")]


def check_name(name: str, where: str) -> str:
    if name not in choices():
        raise ConfigError(f"{where}: there is no handover {name!r}", f"choose {', '.join(choices())}")
    return name


def reservations(host: Host) -> Sequence[Reservation]:
    return [*filter(None, [host.reservation]), *host.extras().values()]
