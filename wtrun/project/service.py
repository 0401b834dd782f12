"""A service as declared, and what its name and command say about it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MAX_SERVICES = 500

_WORKER_WORDS = {"job", "clock", "resque", "queue", "cron", "clockwork", "beat"}
_WORKER_STARTS = ("worker", "celery", "sidekiq")
_WORKER_ENDS = ("worker", "consumer", "scheduler")
_WATCHER_WORDS = {"css", "js", "tailwind", "tailwindcss", "sass", "esbuild", "tsc", "watch", "watcher"}
_SERVER_WORDS = {"web", "api", "ui", "dashboard", "flower", "server"}


class Service(NamedTuple):
    name: str
    command: str | Sequence[str] | None = None  # A string goes to the shell.
    cwd: str | None = None
    port: int | None = None
    ports: Mapping[str, int] = frozendict()
    pin: int | None = None
    handover: str | None = None
    listens: bool | None = None
    ready: Mapping[str, str] = frozendict()
    needs: Sequence[str] = ()
    env: Mapping[str, str] = frozendict()
    paths: Sequence[str] = ()
    contract: str | None = None
    worker: bool = False
    queue: str | None = None
    restart: str = "never"
    can_exit: bool = False
    only_when_named: bool = False

    @property
    def command_text(self) -> str:
        return self.command if isinstance(self.command, str) else " ".join(self.command or ())

    @property
    def is_told_its_port(self) -> bool:
        text = self.command_text
        return "$PORT" in text or "${PORT" in text or "{port}" in text or "{fd}" in text

    @property
    def expects_listener(self) -> bool:
        if self.listens is not None:
            return self.listens
        if self.port or self.is_told_its_port or "http" in self.ready:
            return True
        return not (self.worker or self.can_exit)


def is_worker_name(name: str) -> bool:
    """worker, mail_worker, celerybeat, worker2; but not celery-flower, jobs-api or css-worker-watch."""
    words = _words(name)
    return not words & (_WATCHER_WORDS | _SERVER_WORDS) and any(
        word in _WORKER_WORDS or word.startswith(_WORKER_STARTS) or word.endswith(_WORKER_ENDS)
        for word in (word.removesuffix("s") for word in words)
    )


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
