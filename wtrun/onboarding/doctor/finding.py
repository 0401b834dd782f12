from typing import Literal, NamedTuple

from wtrun.errors import WtrunError


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    message: str
    fix: str | None = None  # Every warning and error has one.


def fine(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, fix: str) -> Finding:
    return Finding("warning", message, fix)


def error(message: str, fix: str) -> Finding:
    return Finding("error", message, fix)


def from_failure(failure: WtrunError | str) -> Finding:
    """wtrun's errors give the cause in their first line, and the next step after it."""
    message, *hints = str(failure).split("\n  ")
    return error(message, "\n".join(hints) or "correct that, and run `wtrun doctor` again")
