"""Failures that the user can act on. Anything else that escapes is a bug."""

lazy from difflib import get_close_matches


class WtrunError(Exception):
    """What went wrong in one line, then lines that give the cause and the next step."""

    status = 1

    def __init__(self, message: str, *hints: str, status: int | None = None) -> None:
        super().__init__("\n  ".join((message, *hints)))
        if status is not None:
            self.status = status


class ConfigError(WtrunError):
    """The command line or a project file is wrong."""

    status = 2


class LaunchError(WtrunError):
    """wtrun itself could not start the command."""

    status = 125


def nearest(word: str, choices: list[str]) -> str:
    """The choice that a mistyped word most resembles."""
    return get_close_matches(word, choices, n=1, cutoff=0)[0]
