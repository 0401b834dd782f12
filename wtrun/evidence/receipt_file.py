"""A receipt in a file of the user's choosing."""

import json
import os

from wtrun import storage
from wtrun.errors import ConfigError, WtrunError
from wtrun.evidence import receipt_text


class ReceiptFile:
    """Made before the run, so that one which is cut short leaves no older verdict in its place."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._folder = self._find_folder()
        self._clear()

    def write(self, receipt: storage.Document) -> None:
        """Markdown if the name ends in .md, else JSON. A link that the command left is not followed."""
        if self._find_folder() != self._folder:  # Or a sandboxed command could aim this write anywhere.
            raise WtrunError(
                f"the folder of {self._path} was linked to another place during the run",
                "no receipt was written: name a file in a folder that the command leaves alone",
            )
        if self._path.lower().endswith(".md"):
            text = receipt_text.markdown(receipt)
        else:
            text = json.dumps({"version": storage.FORMAT_VERSION, **receipt}, indent=2)
        self._clear()
        with open(self._path, "a" if self._is_stream() else "x", encoding="utf-8") as file:
            file.write(f"{text}\n")

    def _find_folder(self) -> str:
        return os.path.realpath(os.path.dirname(self._path))

    def _clear(self) -> None:
        if self._is_stream():
            return
        if os.path.isdir(self._path) or not os.access(self._folder, os.W_OK):
            raise ConfigError(
                f"cannot write the receipt to {self._path}", "name a file in a folder that you can write to"
            )
        storage.remove(self._path)

    def _is_stream(self) -> bool:
        """Such as /dev/stdout, or the /dev/fd/63 that a shell's >(...) gives."""
        return os.path.dirname(os.path.abspath(self._path)) in ("/dev", "/dev/fd", "/proc/self/fd")
