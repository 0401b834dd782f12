"""A receipt in a file of the user's choosing."""

import json
import os

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.evidence import receipt_text


def clear(path: str) -> None:
    """Before the run, so that one which is cut short leaves no older verdict in its place."""
    place = path if os.path.exists(path) else os.path.dirname(path) or "."
    if os.path.isdir(path) or not os.access(place, os.W_OK):
        raise ConfigError(
            f"cannot write the receipt to {path}", "name a file in a folder that you can write to"
        )
    if os.path.isfile(path) and not os.path.islink(path):
        storage.remove(path)


def write(path: str, receipt: storage.Document) -> None:
    """Markdown if the name ends in .md, else JSON."""
    if path.lower().endswith(".md"):
        text = receipt_text.markdown(receipt)
    else:
        text = json.dumps({"version": storage.FORMAT_VERSION, **receipt}, indent=2)
    with open(path, "w", encoding="utf-8") as file:
        file.write(f"{text}\n")
