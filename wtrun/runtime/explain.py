"""What to tell the user about a service that is up, slow or dead."""

import re

from wtrun.errors import WtrunError
from wtrun.process import signals
from wtrun.project.service import Service
from wtrun.registry.record import Record
from wtrun.runtime.outcome import Outcome
lazy from wtrun.process.logfile import LogReader

_TAIL_LINES = 10
_MAX_LINE = 300
_LEASE_HINT = "if it needs sudo, a snap or a rootless container: --handover lease"


def up(record: Record) -> str:
    where = f"(worktree {record['worktreeName']})"
    if not record["url"]:
        return f"{record['service']} is running {where}"
    if not record["verified"]:
        return f"{record['service']} is running at {record['url']}; the listener is not verified {where}"
    return f"{record['service']} is ready at {record['url']} {where}"


def not_ready(record: Record, service: Service | None, seconds: float) -> list[str]:
    """What it is still waited for, then hints."""
    name = record["service"]
    if not record["pid"]:
        return [f"{name} has not started after {seconds:g} s"]
    if record["url"] or (service and not service.expects_listener):
        probes = " and ".join(service.ready) if service else "ready"
        return [f"{name} has not passed its {probes} probe after {seconds:g} s"]
    if record["handover"] == "inherit":
        return [
            f"{name} has accepted no connection on fd 3 after {seconds:g} s",
            "pass it the socket as {fd}",
        ]
    lines = [f"{name} is not listening on port {record['port']} after {seconds:g} s"]
    if others := record["otherPorts"]:
        return [
            *lines,
            f"it listens on {', '.join(map(str, others))}; if that is its own: --port {others[0]}",
        ]
    return [*lines, "if it is not a server: --no-listen, or `listens = false` in wtrun.toml"]


def timed_out(record: Record, service: Service | None, seconds: float) -> WtrunError:
    first, *hints = not_ready(record, service, seconds)
    return WtrunError(
        first, *_log_lines(record), *hints, "to wait longer: --ready-timeout SECONDS", status=125
    )


def ended(outcome: Outcome, service: Service, *, with_log: bool) -> list[str]:
    record = outcome.record
    if outcome.failure:
        return [outcome.failure]
    first = f"{record['service']} {signals.describe_end(outcome.status)}"
    log = _log_lines(record) if with_log else []
    if not outcome.never_listened or outcome.was_asked:
        return [first, *log]
    return [f"{first} before it listened", *log, *(_hints(record, service) if outcome.status > 0 else [])]


def failed(outcome: Outcome, service: Service) -> WtrunError:
    status = outcome.status if outcome.status > 0 else 125
    return WtrunError(*ended(outcome, service, with_log=True), status=status)


def _hints(record: Record, service: Service) -> list[str]:
    """Output that went straight to the terminal was not seen, so then nothing can be ruled out."""
    output = "\n".join(_tail(record, 60)) if record["log"] else None

    def may_show(pattern: str) -> bool:
        return output is None or bool(re.search(pattern, output, re.IGNORECASE))

    if record["handover"] == "intercept" and may_show(
        "privilege|setuid|newuidmap|snap-confine|not permitted"
    ):
        return [_LEASE_HINT]
    if record["handover"] == "lease" and not service.is_told_its_port and may_show("in ?use|10048|bind"):
        port = f"port {record['ownPort']}" if record["ownPort"] else "port"
        return [f"if its hard-coded {port} is taken, have it listen on $PORT, or pass it {{port}}"]
    return []


def _log_lines(record: Record) -> list[str]:
    tail = _tail(record, _TAIL_LINES)
    if not tail:
        return []
    shown = (
        [f"last output: {tail[0]}"] if len(tail) == 1 else ["last output:", *(f"  {line}" for line in tail)]
    )
    return [*shown, f"full log: wtrun logs {record['service']}"]


def _tail(record: Record, lines: int) -> list[str]:
    text = b""
    for chunk in LogReader(record["log"], lines, this_file_only=True).chunks() if record["log"] else ():
        text = (text + chunk)[-(1 << 16) :]
    kept = [line.rstrip().rpartition("\r")[2] for line in text.decode(errors="replace").split("\n")]
    return [line[:_MAX_LINE] for line in kept if line and not line.startswith("wtrun: ")]
