"""A plan for people."""

from collections.abc import Iterator

from wtrun.evidence import layout
from wtrun.project import paths
from wtrun.storage import Document

_ACTIONS = {"run": "run here", "isolate": "isolate", "not-needed": "not needed", "reuse": "reuse"}


def plain(plan: Document) -> str:
    steps = [*plan["services"], {**plan["database"], "name": "database"}, *plan["workers"]]
    rows = [row for step in steps for row in _step(step)]
    rows += [
        (f"gate {gate['name']}", "applies" if gate["applies"] else "not needed", _reason(gate))
        for gate in plan["gates"]
    ]
    return f"{layout.printable(_heading(plan))}\n\n{layout.columns(rows)}"


def _heading(plan: Document) -> str:
    count, base = plan["changedCount"], plan["base"]
    if count is None:
        return "outside git, anything may have changed"
    since = (
        f"since {base['ref']} ({base['sha'][:10]})" if base["sha"] else "(there is no base to compare with)"
    )
    files = f": {paths.summary(plan['changed'], count=count)}" if count else ""
    return f"{count} file{'s' * (count != 1)} changed {since}{files}"


def _step(step: Document) -> Iterator[tuple[str, str, str]]:
    action = _ACTIONS[step["action"]] + (f" {step['from']}'s" if step["from"] else "")
    yield step["name"], action, _reason(step)
    for check in step["checks"] if step["action"] != "not-needed" else ():
        yield "", "", f"  {check['name']} {check['status'].replace('-', ' ')}: {check['detail']}"


def _reason(row: Document) -> str:
    files = f" ({paths.summary(row['files'], count=row['fileCount'])})" if row["files"] else ""
    return f"{row['reason']}{files}"
