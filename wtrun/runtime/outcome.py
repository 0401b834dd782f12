"""How a launch ended."""

from typing import NamedTuple

from wtrun.registry.record import Record


class Outcome(NamedTuple):
    status: int  # The exit code, or minus the signal that killed
    record: Record
    failure: str | None = None  # Set if it is wtrun that failed
    was_asked: bool = False  # It was told to stop.
    never_listened: bool = False  # Though it was expected to
    lingers: bool = False  # Its supervisor stays to serve the user's browser.
