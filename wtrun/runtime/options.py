"""What the caller chose for a launch, over what the project's files say."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wtrun.runtime.databases import Databases


class Options(NamedTuple):
    handover: str | None = None
    uses: Mapping[str, str] = frozendict()  # A service or "database", and the worktree to borrow it from
    env: Mapping[str, str] = frozendict()  # Over everything else; may hold placeholders
    env_files: Sequence[str] | None = None  # Instead of .env
    exports_all: bool = False  # As Procfile runners do, whatever .env's siblings set
    databases: Databases | None = None  # Instead of the worktree's own
    migrates: bool = True
    grace: float = 5.0
    ready_timeout: float = 60.0
    share_queue: bool = False
