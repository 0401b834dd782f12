"""What `init --agents` adds to Claude Code's settings and to AGENTS.md. All else in them is kept."""

import json
import os
import re
from typing import Any, NamedTuple

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.onboarding.sources import parse_json

SETTINGS = ".claude/settings.json"
INSTRUCTIONS = "AGENTS.md"
HOOK_COMMAND = "wtrun hook"
_MARKER = "<!-- wtrun -->"
_SECTION = f"""\
{_MARKER}
## Running this project

Each git worktree has its own ports, processes and database, kept by wtrun.

- Start the services with `wtrun up -d`, and any other server with `wtrun NAME -d -- COMMAND`.
- Never assume a port: ask `wtrun url NAME`. `wtrun who PORT` says which worktree answers there.
- Run tests, migrations and scripts as `wtrun exec -- COMMAND`, so that they reach this worktree's
  services and database.
- Use `wtrun ps`, `wtrun logs NAME`, `wtrun restart NAME` and `wtrun down`. Never kill by port or by name:
  the process may be another worktree's.
- Before you report work as done, run `wtrun check`. A skipped gate is not a pass.
"""
_KEEPS_REMOVAL = (
    f"{SETTINGS} has a WorktreeCreate hook and no WorktreeRemove hook, so none was added: it would stop "
    f"Claude Code from deleting the folder. If you write one, call `{HOOK_COMMAND}` in it first"
)


class Edit(NamedTuple):
    path: str
    text: str


def edits(root: str) -> tuple[list[Edit], list[str]]:
    """The files that would change, and remarks for the user."""
    path = f"{root}/{SETTINGS}"
    before = storage.read_text(path) or ""
    settings = parse_json(before, path) if before.strip() else {}
    hooks = _hooks(settings, path)
    replaces_git = bool(hooks.get("WorktreeCreate") and not hooks.get("WorktreeRemove"))
    events = ["SessionStart"] if replaces_git else ["SessionStart", "WorktreeRemove"]
    found = []
    if missing := [
        event for event in events if not re.search(r"wtrun\W+hook\b(?! sync)", str(hooks.get(event)))
    ]:
        for event in missing:
            hooks.setdefault(event, []).append({"hooks": [{"type": "command", "command": HOOK_COMMAND}]})
        indent = re.search(r"(?m)^[ \t]+", before)
        text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        found.append(Edit(path, _in_style_of(_as_saved(path), text)))
    return found + _instructions(f"{root}/{INSTRUCTIONS}"), [_KEEPS_REMOVAL] * replaces_git


def _hooks(settings: Any, path: str) -> dict[str, list[Any]]:
    hooks = settings.setdefault("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(groups, list) for groups in hooks.values()):
        raise ConfigError(
            f"{path} is not in the form of Claude Code's settings", '"hooks" maps events to lists'
        )
    return hooks


def _instructions(path: str) -> list[Edit]:
    plain = storage.read_text(path) or ""
    if _MARKER in plain:
        return []
    gap = "" if not plain or plain.endswith("\n\n") else "\n" if plain.endswith("\n") else "\n\n"
    saved = _as_saved(path)
    return [Edit(path, saved + _in_style_of(saved, gap + _SECTION))]


def _as_saved(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8", newline="") as file:
        return file.read()


def _in_style_of(saved: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in saved else text
