"""A receipt for people: on a terminal, or as Markdown for a pull request."""

import re
from collections.abc import Iterator
from typing import Any

from wtrun.evidence import layout
from wtrun.project import paths
from wtrun.runtime import database_use, staleness
from wtrun.storage import Document


def plain(receipt: Document) -> str:
    if not receipt["gates"]:
        return layout.printable(_integration(receipt["integration"]))
    sections = [row for title, lines in _sections(receipt) for row in _titled(title, lines)]
    return "\n\n".join(
        [layout.columns(_gates(receipt)), layout.columns(sections), layout.columns(_verdict(receipt))]
    )


def markdown(receipt: Document) -> str:
    if not receipt["gates"]:
        return _escaped(_integration(receipt["integration"]))
    lines = [f"### wtrun: {receipt['verdict']}", ""]
    lines += [line for doubt in receipt["doubts"] for line in (f"> {_escaped(doubt)}", "")]
    lines += ["| Gate | Status | |", "|---|---|---|"]
    lines += [f"| {' | '.join(map(_escaped, row))} |" for row in _gates(receipt)]
    lines.append("")
    for title, items in _sections(receipt):
        lines += (
            [f"- **{title.capitalize()}**", *(f"  - {_escaped(item)}" for item in items)] if items else []
        )
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Branches and files are named by anyone, and must not become links, mentions or markup."""
    text = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", layout.printable(text))
    return re.sub(r"(?<!\S)\S*[@#]\S*", lambda found: re.sub("[@#]", r"\g<0>&#8203;", found[0]), text)


def _titled(title: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if position else title, line) for position, line in enumerate(lines)]


def _gates(receipt: Document) -> list[tuple[str, ...]]:
    return [
        (gate["name"], gate["status"], gate["reason"] or f"{gate['seconds']:.1f} s")
        for gate in receipt["gates"]
    ]


def _verdict(receipt: Document) -> list[tuple[str, str]]:
    has_run = any(gate["status"] != "not-run" for gate in receipt["gates"])
    remarks = (
        receipt["doubts"] if has_run else ["no gate applied, so nothing was tested; --all runs them all"]
    )
    return _titled("verdict", [receipt["verdict"], *remarks])


def _sections(receipt: Document) -> list[tuple[str, list[str]]]:
    data = receipt["data"]
    none = (
        "none observed"
        if receipt["servicesBasis"] == "observed"
        else "none declared; connections were not observed"
    )
    return [
        ("code", list(_code(receipt["code"]))),
        ("services", [line for row in receipt["services"] for line in _service(row)] or [none]),
        ("data", [_database(facts) for facts in data["databases"]] or ["no database is configured"]),
        ("workers", [_worker(row) for row in data["workers"]] or ["none of wtrun's was consuming"]),
        (
            "left out",
            [f"{row['name']}: {row['reason']}" for row in receipt["leftOut"] if row["kind"] != "gate"],
        ),
        ("integration", [_integration(receipt["integration"])]),
    ]


def _code(code: Document) -> Iterator[str]:
    if code["tree"]:
        commit = f"at {code['sha'][:10]}" if code["sha"] else "with no commit"
        yield f"{code['branch'] or 'detached'} {commit} in {code['worktreeName']}, tree {code['tree'][:10]}"
    else:
        yield f"{code['worktree']}, which is not in git"
    if code["dirty"]:
        yield f"uncommitted: {paths.summary(code['dirtyFiles'], count=code['dirtyCount'])}"
    if code["changedDuringRun"]:
        yield f"CHANGED DURING THE RUN: {paths.summary(code['changedFiles'])}"
    if code["rewrittenFiles"]:
        yield f"rewritten during the run, to the same content: {paths.summary(code['rewrittenFiles'])}"


def _service(row: Document) -> Iterator[str]:
    marks: list[Any] = [
        "observed" if row["observed"] else "declared, not observed",
        row["borrowed"] and "borrowed",
        row["foreign"] and "NOT BORROWED",
        row["stale"] is None and "staleness not known",
        row["url"] and not row["verified"] and "listener not verified",
    ]
    yield f"{_process(row)}, for {', '.join(row['gates'])} ({', '.join(filter(None, marks))})"
    if row["stale"]:
        yield f"  {staleness.describe(row)}"
    if row["differs"]:
        yield f"  differs from this worktree in {paths.summary(row['differs'])}"


def _process(row: Document) -> str:
    name = row["service"] or f"a server on port {row['port']}"
    commit = f" at {row['sha'][:10]}{' with edits' * bool(row['dirty'])}" if row["sha"] else ""
    since = f", pid {row['pid']} since {row['startedAt']}" if row["pid"] else ""
    return f"{name} of {row['worktreeName']}{commit}{since}"


def _worker(row: Document) -> str:
    queue = f"queue {row['queue']}" + " of an unknown store" * ("unknown" in row["stores"])
    return "; ".join(filter(None, (f"{_process(row)}, on {queue}", staleness.describe(row))))


def _database(facts: Document) -> str:
    owner = f"{facts['owner']}'s" if facts.get("owner") else "shared"
    whose = "a throwaway" if facts.get("throwaway") else owner
    state = " ".join(facts.get("migrationState", "").split())
    migrations = f", migrations: {state if len(state) <= 80 else '...' + state[-77:]}" if state else ""
    return f"{database_use.label(facts)} ({whose}){migrations}, given to {', '.join(facts['givenTo'])}"


def _integration(facts: Document) -> str:
    if facts["status"] == "not-run":
        return f"not run: {facts['reason']}"
    source, branch = facts["source"], facts["branch"]
    if facts["status"] == "up-to-date":
        return f"{branch} already has {source}"
    if facts["status"] != "merged":
        return f"{source} was turned away, and {branch} has not moved: {facts['reason']}"
    pushed = f", pushed to {facts['pushedTo']}" if facts["pushedTo"] else ""
    return f"{source} is merged into {branch}, now at {facts['after'][:10]}{pushed}"
