"""wtrun's own lines. They go to stderr, and losing one is never a reason to fail."""

import os
from collections.abc import Callable
from contextlib import suppress

Say = Callable[[str], None]


def signed(line: str) -> str:
    return f"wtrun: {line}"


def say(line: str) -> None:
    with suppress(OSError):
        os.write(2, signed(line).encode(errors="backslashreplace") + b"\n")


def once(say_line: Say) -> Say:
    said: set[str] = set()

    def say_if_new(line: str) -> None:
        if line not in said:
            said.add(line)
            say_line(line)

    return say_if_new
