"""Small projects, and ways to read what wtrun says of them."""

import json
import shlex

from tests.support.machine import PYTHON, SERVER_LINE

GET = shlex.join([PYTHON, "-S", "-c", "import sys, urllib.request as u; u.urlopen(sys.argv[1]).read()"])


def toml(**tables):
    """`gates_unit={...}` is [gates.unit]."""
    lines = []
    for name, table in tables.items():
        lines.append(f"[{name.replace('_', '.', 1)}]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    return "\n".join(lines) + "\n"


def two_tier(machine, **tables):
    """An api, and a web that needs it."""
    api = {"command": SERVER_LINE, "paths": ["api"], **tables.pop("services_api", {})}
    web = {"command": SERVER_LINE, "paths": ["web"], "needs": ["api"], **tables.pop("services_web", {})}
    settings = toml(services_api=api, services_web=web, **tables)
    return machine.repository(files={"wtrun.toml": settings, "api/code": "1", "web/code": "1"})


def append(checkout, name, text="\n"):
    with open(checkout.path / name, "a") as file:
        file.write(text)


def statuses(receipt):
    return {gate["name"]: gate["status"] for gate in receipt["gates"]}


def by_name(rows):
    return {row.get("name") or row["service"]: row for row in rows}


def actions(plan):
    steps = {**by_name(plan["services"] + plan["workers"]), "database": plan["database"]}
    return {name: step["action"] for name, step in steps.items()}


def applying(plan):
    return [gate["name"] for gate in plan["gates"] if gate["applies"]]


def held_gate(machine):
    """A command that says it has begun, then waits; and the files that show the one and end the other."""
    begun, go = machine.folder / "begun", machine.folder / "go"
    return f"touch {begun}; until [ -e {go} ]; do sleep 0.02; done", begun, go
