from typing import NamedTuple


class Status(NamedTuple):
    """What the system says of one live process."""

    name: str
    parent: int
    started: int  # With the pid, this tells a process from a later one that reuses its number.
    busy: bool
    has_own_program: bool = False  # Known to have called exec since it was forked
