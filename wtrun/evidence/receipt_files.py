"""A receipt in a file of the user's choosing."""

import json
import os

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.evidence import receipt_text


def clear(path: str) -> None:
    """Before the run, so that one which is cut short leaves no older verdict in its place."""
    if _is_stream(path):
        return
    if os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK):
        raise ConfigError(
            f"cannot write the receipt to {path}", "name a file in a folder that you can write to"
        )
    storage.remove(path)


def write(path: str, receipt: storage.Document) -> None:
    """Markdown if the name ends in .md, else JSON. A link that the command left there is not followed."""
    if path.lower().endswith(".md"):
        text = receipt_text.markdown(receipt)
    else:
        text = json.dumps({"version": storage.FORMAT_VERSION, **receipt}, indent=2)
    clear(path)
    with open(path, "a" if _is_stream(path) else "x", encoding="utf-8") as file:
        file.write(f"{text}\n")


def _is_stream(path: str) -> bool:
    """Such as /dev/stdout, or the /dev/fd/63 that a shell's >(...) gives."""
    return os.path.dirname(os.path.abspath(path)) in ("/dev", "/dev/fd", "/proc/self/fd")
