"""Several services' output on one stream, each line under its own name, bytes unchanged."""

import os
import time
from collections.abc import Callable, Sequence

_COLOURS = (36, 33, 32, 35, 34, 96, 93, 92, 95, 94)
_MAX_HELD = 1 << 16
HOLD_SECONDS = 0.05


def wants_colour(descriptor: int) -> bool:
    return os.isatty(descriptor) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class Prefixer:
    """An unfinished line is held for a moment, in case its end is coming, then shown: it may be a prompt."""

    def __init__(
        self, names: Sequence[str], write: Callable[[bytes], object], *, colour: bool, timestamps: bool
    ) -> None:
        self._write = write
        self._timestamps = timestamps
        width = max(map(len, names), default=0)
        self._templates = {name: f"%s{name:<{width}} | " for name in names}
        self.width = width + 3 + 9 * timestamps
        if colour:
            for index, name in enumerate(names):
                self._templates[name] = (
                    f"\x1b[{_COLOURS[index % len(_COLOURS)]}m{self._templates[name]}\x1b[0m"
                )
        self._held: dict[str, tuple[float, bytes]] = {}
        self._mid_line: str | None = None

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def feed(self, name: str, data: bytes) -> None:
        since, held = self._held.pop(name, (time.monotonic(), b""))
        data = held + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _MAX_HELD:
            end = len(data)
        if end < len(data):
            self._held[name] = (time.monotonic() if end else since, data[end:])
        if end:
            self._show(name, data[:end])

    def show_held(self, older_than: float = HOLD_SECONDS) -> None:
        for name, (since, data) in list(self._held.items()):
            if time.monotonic() - since >= older_than:
                del self._held[name]
                self._show(name, data)

    def end_line(self) -> None:
        if self._mid_line:
            self._mid_line = None
            self._write(b"\n")

    def _show(self, name: str, data: bytes) -> None:
        prefix = (self._templates[name] % (time.strftime("%H:%M:%S ") if self._timestamps else "")).encode()
        if self._mid_line != name:
            self.end_line()
        start = b"" if self._mid_line else prefix
        self._mid_line = None if data.endswith(b"\n") else name
        self._write(start + data[:-1].replace(b"\n", b"\n" + prefix) + data[-1:])
