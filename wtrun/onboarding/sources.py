"""The project's files, as `init` reads them. Paths are relative to the folder that gets wtrun.toml."""

import json
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import translate
from functools import cached_property
from typing import Any

lazy import yaml

from wtrun import storage
from wtrun.errors import ConfigError
from wtrun.project import envfiles, git
from wtrun.project.worktree import Worktree

MAX_DEPTH = 5
MAX_FOLDERS = 50_000
ENV_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.dist")
_NOT_THE_APP = {"node_modules", "vendor", "venv", "site-packages", "__pycache__", "dist", "build", "tmp"}
_NOT_THE_APP |= {"example", "examples", "fixtures", "__fixtures__", "templates", "third_party"}


class Sources:
    """A file that cannot be read counts as empty, and `problems` says why."""

    def __init__(self, worktree: Worktree, folder: str) -> None:
        self.worktree = worktree
        self.folder = folder
        self.problems: list[str] = []
        self._named: dict[tuple[str, ...], list[str]] = {}

    @cached_property
    def files(self) -> list[str]:
        """Shallowest first."""
        return sorted(self._walk(), key=lambda path: (path.count("/"), path))

    def named(self, *patterns: str) -> list[str]:
        if patterns not in self._named:
            matches = re.compile("|".join(map(translate, patterns))).match
            self._named[patterns] = [path for path in self.files if matches(path.rpartition("/")[2])]
        return self._named[patterns]

    def has(self, path: str) -> bool:
        return os.path.exists(os.path.join(self.folder, path))

    def first(self, folder: str, *names: str) -> str | None:
        return next((path for name in names if self.has(path := join(folder, name))), None)

    def text(self, path: str) -> str:
        return self.parsed(path, str) or ""

    def parsed[T](self, path: str, parse: Callable[[str], T]) -> T | None:
        whole = os.path.join(self.folder, path)
        try:
            text = storage.read_text(whole) if os.path.isfile(whole) else None
            return None if text is None else parse(text)
        except ConfigError as error:
            self.problems.append(str(error).replace(f"{self.folder}/", "").replace("\n  ", "; "))
        except RecursionError:
            self.problems.append(f"{path} is nested too deeply to read")
        return None

    def json(self, path: str) -> dict[str, Any]:
        return table(self.parsed(path, lambda text: parse_json(text, path)))

    def yaml(self, path: str) -> dict[str, Any]:
        return table(self.parsed(path, lambda text: _parse_yaml(text, path)))

    def env(self, path: str) -> dict[str, str]:
        return self.parsed(path, lambda text: envfiles.expand(envfiles.parse(text, path), {})) or {}

    def dotenv(self, folder: str) -> dict[str, str]:
        """The .env that a launch there would get, which may be the main checkout's."""
        main_root = self.worktree.repository.main_root
        if self.has(path := join(folder, ".env")) or not main_root:
            return self.env(path)
        return self.env(join(main_root, os.path.relpath(self.folder, self.worktree.root), path))

    def _walk(self) -> Iterator[str]:
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = set((git.ask(self.folder, *listing) or "").split("\0"))
        for count, (parent, folders, files) in enumerate(os.walk(self.folder)):
            if count == MAX_FOLDERS:
                self.problems.append(f"only the first {MAX_FOLDERS:,} folders were inspected")
                return
            place = os.path.relpath(parent, self.folder)
            yield from (join(place, name) for name in files if name.isprintable())
            paths = {name: join(place, name) for name in sorted(folders)}
            folders[:] = [name for name, path in paths.items() if self._is_app(path, ignored)]

    def _is_app(self, folder: str, ignored: set[str]) -> bool:
        name = os.path.basename(folder)
        if name[0] == "." or name in _NOT_THE_APP or not name.isprintable() or f"{folder}/" in ignored:
            return False
        return folder.count("/") < MAX_DEPTH and not self.has(f"{folder}/.git")


def join(*parts: str) -> str:
    return os.path.normpath(os.path.join(*parts))


def folder_of(path: str) -> str:
    return os.path.dirname(path) or "."


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def texts(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def parse_json(text: str, path: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ConfigError(f"{path} is not valid JSON: {error}") from None


def _parse_yaml(text: str, path: str) -> Any:
    """Every value stays text, so `22:22` is no number, and tags such as `!reset` do no harm."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:  # Its own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{path}{f':{mark.line + 1}' if mark else ''} is not valid YAML") from None
