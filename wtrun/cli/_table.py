"""The table that `ps` shows."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from wtrun.evidence.layout import printable
from wtrun.process import system
from wtrun.registry.record import Record
from wtrun.runtime import database_use, report, staleness
from wtrun.storage import Document

_HEADINGS = ("SERVICE", "STATE", "URL", "PID", "UP", "MEMORY", "DATABASE")
_STATE_COLOURS = {"ready": "green", "running": "green", "starting": "yellow", "stopping": "red"}


def render(records: Sequence[Record], here: str, *, colour: bool) -> str:
    if not records:
        return "no services are running; start one with: wtrun NAME -- COMMAND"
    shown = report.describe(records)
    rows = [_row(record, fields) for record, fields in zip(records, shown, strict=True)]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    lines, worktree = [click.style(_aligned(_HEADINGS, widths), dim=True)], None
    for record, fields, row in zip(records, shown, rows, strict=True):
        if record["worktreeName"] != worktree:
            worktree = record["worktreeName"]
            lines.append(click.style(_heading(record, here), bold=True))
        lines.append(_aligned(row, widths))
        lines += [" " * (widths[0] + 4) + note for note in _notes(record, fields, records)]
    return "\n".join(lines if colour else map(click.unstyle, lines))


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
    if row[1] in _STATE_COLOURS:
        cells[1] = click.style(cells[1], fg=_STATE_COLOURS[row[1]])
    return "  " + "  ".join(cells).rstrip()


def _heading(record: Record, here: str) -> str:
    branch = record["branch"] or (record["sha"] or "")[:10]
    parts = (record["worktreeName"], branch and f"[{branch}]", record["worktree"])
    return printable(" ".join(filter(None, parts))) + (" (here)" if record["worktreeName"] == here else "")


def _row(record: Record, fields: Document) -> tuple[str, ...]:
    memory = sum(map(system.memory, report.processes(record)))
    facts = record["database"]
    database = printable(os.path.basename(database_use.label(facts))) if facts else "-"
    return (
        *(record["service"], fields["state"], record["url"] or "-", str(record["pid"] or "-")),
        _uptime(record["startedAt"]),
        f"{memory / 2**20:.0f} MiB" if memory else "-",
        database + (" (shared)" if facts and facts.get("shared") else ""),
    )


def _notes(record: Record, fields: Document, everyone: Sequence[Record]) -> list[str]:
    lent_to = {
        other["worktreeName"]
        for other in everyone
        if other["uses"].get(record["slot"]) == record["worktreeName"]
    }
    extras = [f"{name} {port}" for name, port in record["ports"].items()] + list(
        map(str, record["otherPorts"])
    )
    notes = [
        record["namedUrl"],
        extras and f"other ports: {', '.join(extras)}",
        record["url"] and not record["verified"] and "listener not verified",
        record["worker"] and f"worker on queue {record['queue']}",
        *(f"borrows {name} from {lender}" for name, lender in record["uses"].items()),
        lent_to and f"borrowed by {', '.join(sorted(lent_to))}",
        (changes := staleness.describe(fields)) and f"stale: {changes}",
        *(warning.partition("\n")[0] for warning in database_use.warnings(record)),
    ]
    return [printable(note) for note in notes if note and isinstance(note, str)]


def _uptime(started: str) -> str:
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(started)).total_seconds()))
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
