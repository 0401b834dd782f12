"""Reading env files."""

import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple

lazy from dotenv.parser import parse_stream
lazy from dotenv.variables import parse_variables

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.project.worktree import Worktree

_MAX_VALUE = 120_000  # Linux refuses to exec with a longer variable.
_NOT_LOADED = {"example", "sample", "template", "dist", "defaults", "schema", "bak", "backup", "old", "orig"}
_NOT_LOADED |= {"vault", "keys", "me", "enc", "gpg", "swp", "tpl"}


class Assignment(NamedTuple):
    key: str
    value: str
    literal: bool  # In single quotes, so ${…} stays.


@cache
def _open_dotenv() -> None:
    """Only its parser is used. The rest of the package brings logging and pathlib: a fifth of a launch."""
    mode = sys.get_lazy_imports()
    sys.set_lazy_imports("all")
    try:
        import_module("dotenv")
    finally:
        sys.set_lazy_imports(mode)


def parse(text: str, path: str) -> list[Assignment]:
    _open_dotenv()
    assignments = []
    for key, value, original, failed in parse_stream(io.StringIO(text)):
        if failed:
            blank = original.string[: len(original.string) - len(original.string.lstrip())]
            raise ConfigError(
                f"{path}:{original.line + blank.count(chr(10))}: this line is not KEY=VALUE",
                "look for a quote that is not closed, or a missing =",
            )
        if key and value is not None:
            assignments.append(
                Assignment(key, value, original.string.partition("=")[2].lstrip().startswith("'"))
            )
    return assignments


def read(path: str) -> list[Assignment] | None:
    text = storage.read_text(path)
    return None if text is None else parse(text, path)


def read_default(worktree: Worktree, folder: str) -> list[Assignment]:
    """The folder's .env. git does not copy ignored files, so main's stands in for a missing one."""
    found = read(f"{folder}/.env")
    main_root = worktree.repository.main_root
    if found is None and main_root and not worktree.is_main:
        found = read(
            os.path.normpath(os.path.join(main_root, os.path.relpath(folder, worktree.root), ".env"))
        )
    return found or []


def read_local(folder: str) -> list[Assignment]:
    """.env.local is the app's own file, so one that wtrun cannot read is no error."""
    try:
        return read(f"{folder}/.env.local") or []
    except ConfigError:
        return []


def keys_in_siblings(folder: str) -> set[str]:
    """Keys that .env.local, .env.test and the like set. Those files are the app's to judge, not wtrun's."""
    keys = set()
    for name in storage.list_folder(folder):
        if name.startswith(".env.") and not _NOT_LOADED.intersection(name.split(".")):
            try:
                text = storage.read_text(f"{folder}/{name}") or ""
            except ConfigError:
                continue
            keys |= set(re.findall(r"(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=", text))
    return keys


def expand(assignments: Sequence[Assignment], above: Mapping[str, str]) -> dict[str, str]:
    """The files' values. In ${NAME}, what stands `above` the files wins over their own lines."""
    values: dict[str, str] = {}
    visible = dict(above)
    for key, value, literal in assignments:
        parts = [value]
        if "${" in value and not literal:
            parts = [part.resolve(visible) for part in parse_variables(value)]
        if sum(map(len, parts)) > _MAX_VALUE:
            raise ConfigError(f"{key} in the env file is longer than the limit of {_MAX_VALUE:,} characters")
        values[key] = "".join(parts)
        visible[key] = above.get(key, values[key])
    return values
