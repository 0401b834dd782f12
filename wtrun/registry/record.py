"""What is stored about one launch. docs/registry.md describes the fields that users rely on."""

from typing import Any, Literal, TypedDict

State = Literal["starting", "ready", "running", "stopping"]


class Record(TypedDict, total=False):
    service: str  # With the instance, as in web.2
    group: str  # Without it
    slot: str  # What its port and name lock go by: web.1 shares web's
    oneOff: bool
    launch: str
    state: State
    verified: bool
    startedAt: str
    restarts: int
    answered: list[str]  # The latest orders that it has dealt with
    error: str | None  # Why the last restart was refused

    worktree: str
    worktreeName: str
    branch: str | None
    sha: str | None
    dirty: bool | None
    code: dict[str, Any] | None

    pid: int | None
    program: str
    commandSum: int  # The command itself may hold a password.
    cwd: str
    paths: list[str]
    log: str | None

    handover: str | None
    port: int | None
    url: str | None
    namedUrl: str | None
    ownPort: int | None
    ports: dict[str, int]
    ownPorts: dict[str, int]
    otherPorts: list[int]
    listener: dict[str, Any] | None

    database: dict[str, Any] | None
    needs: list[str]
    uses: dict[str, str]  # What it borrows, and from which worktree
    reached: list[dict[str, Any]]
    worker: bool
    queue: str | None
    stores: list[str]

    namespace: str
    network: str
    supervisor: list[int]
    tree: list[list[int]]
    grace: float
