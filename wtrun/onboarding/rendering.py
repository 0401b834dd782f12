"""A draft as wtrun.toml, and as a report for people."""

import json
import textwrap
from typing import Any

from wtrun.onboarding.draft import Draft, Table

SHARING = {
    "isolate": "Needs isolation",
    "conditional": "Shareable under conditions",
    "shareable": "Shareable",
}
_WIDTH = 100
_HEADER = """\
# Written by `wtrun init`. Commit it, so that every worktree has it.
# `wtrun up -d` starts the services, and `wtrun check` runs the gates."""
_NO_SERVICES = """\
# [services.web]
# command = "./serve --port {port}"
# port = 3000"""
# In the order of the file. Each key is explained where it first appears.
_KEYS = {
    "command": "",
    "cwd": "",
    "port": "what it takes without wtrun; each worktree gets another",
    "listens": "whether to wait for it to listen",
    "worker": "starts only when asked for",
    "needs": "started first",
    "paths": "its code",
    "env": "",
    "fresh_db": "on a throwaway clone, because the tests would empty the database",
    "url": "the main checkout's; other worktrees get a clone",
    "migrations": "",
    "migrate": "runs before a launch, when the migrations have changed",
}


def config(draft: Draft) -> str:
    explained: set[str] = set()
    parts = [_HEADER] if draft.services else [_HEADER, _NO_SERVICES]
    if draft.keeps_procfile:
        parts.append(f"# The commands stay in {draft.procfile}, which is read while no service here has one.")
    for name, service in draft.services.items():
        values = {k: v for k, v in service.values.items() if k != "command" or not draft.keeps_procfile}
        parts.append(_table(f"services.{name}", Table(service.source, values), explained))
    if draft.database and draft.database.values:
        parts.append(_table("database", draft.database, explained))
    parts += [_table(f"gates.{name}", gate, explained) for name, gate in draft.gates.items()]
    return "\n\n".join(parts) + "\n"


def report(draft: Draft) -> str:
    sections = {
        title: [f"{r.name} ({r.source}): {r.reason}" for r in draft.resources if r.sharing == sharing]
        for sharing, title in SHARING.items()
    }
    sections["Not worked out"] = draft.unknowns
    return "\n".join(f"{title}:\n{''.join(map(_item, items))}" for title, items in sections.items() if items)


def document(draft: Draft) -> dict[str, Any]:
    return {
        "services": list(draft.services),
        "gates": list(draft.gates),
        "resources": [resource._asdict() for resource in draft.resources],
        "unknown": draft.unknowns,
    }


def _item(text: str) -> str:
    printable = "".join(character if character.isprintable() else "?" for character in text)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(printable, _WIDTH, initial_indent="  - ", subsequent_indent="    ", **options) + "\n"


def _table(name: str, table: Table, explained: set[str]) -> str:
    lines = [f"# From {table.source}", f"[{name}]"]
    for key in sorted(table.values, key=list(_KEYS).index):
        remark = f"  # {_KEYS[key]}" if _KEYS[key] and key not in explained else ""
        explained.add(key)
        lines.append(f"{key} = {_value(table.values[key])}{remark}")
    return "\n".join(lines)


def _value(value: Any) -> str:
    """JSON spells text, numbers, booleans and lists as TOML does, but for one control character."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
