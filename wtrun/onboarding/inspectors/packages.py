"""The repository's Node packages, and how their scripts are run."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from wtrun.onboarding.sources import Sources, folder_of, table, texts

_MANAGERS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_MANAGERS |= {"bun.lock": "bun", "bun.lockb": "bun", "package-lock.json": "npm"}
_MAX_SCRIPT = 4096
_MAX_DEPTH_OUTSIDE_WORKSPACES = 2


class Package(NamedTuple):
    path: str
    name: str
    main: str
    scripts: dict[str, str]
    dependencies: set[str]
    manager: str
    is_member: bool  # Of the workspace at the top.

    @property
    def folder(self) -> str:
        return folder_of(self.path)

    def run(self, script: str, arguments: str = "") -> str:
        separator = " --" if arguments and self.manager == "npm" else ""
        return f"{self.manager} run {shlex.quote(script)}{separator} {arguments}".rstrip()


def find(sources: Sources) -> list[Package]:
    top = sources.json("package.json")
    declared = top.get("workspaces")
    patterns = texts(table(declared).get("packages", declared))
    patterns += texts(sources.yaml("pnpm-workspace.yaml").get("packages"))
    packages = []
    for path in sources.named("package.json"):
        is_member = _is_member(folder_of(path), patterns)
        if is_member or path.count("/") <= (0 if patterns else _MAX_DEPTH_OUTSIDE_WORKSPACES):
            manager = _manager(sources, "." if is_member else folder_of(path))
            packages.append(_package(path, sources.json(path), manager, is_member))
    return packages


def local_dependencies(package: Package, by_name: dict[str, Package]) -> list[str]:
    """The folders of the workspace's packages that it uses, directly or not."""
    seen, unvisited = {package.name}, [package]
    while unvisited:
        new = (unvisited.pop().dependencies & by_name.keys()) - seen
        seen |= new
        unvisited += [by_name[name] for name in new]
    return sorted(by_name[name].folder for name in seen - {package.name})


def _package(path: str, manifest: dict[str, Any], manager: str, is_member: bool) -> Package:
    scripts = {
        name: body
        for name, body in table(manifest.get("scripts")).items()
        if isinstance(body, str) and len(body) <= _MAX_SCRIPT and name.isprintable()
    }
    dependencies = {name for key in ("dependencies", "devDependencies") for name in table(manifest.get(key))}
    name, main = (str(manifest.get(key, "")) for key in ("name", "main"))
    return Package(path, name, main, scripts, dependencies, manager, is_member)


def _manager(sources: Sources, folder: str) -> str:
    declared = str(sources.json(f"{folder}/package.json".removeprefix("./")).get("packageManager"))
    if (name := declared.partition("@")[0]) in _MANAGERS.values():
        return name
    return next((manager for file, manager in _MANAGERS.items() if sources.first(folder, file)), "npm")


def _is_member(folder: str, patterns: list[str]) -> bool:
    matching = [pattern for pattern in patterns if _matches(folder, pattern.removeprefix("!"))]
    return folder != "." and bool(matching) and not any(pattern[0] == "!" for pattern in matching)


def _matches(folder: str, pattern: str) -> bool:
    pattern = re.sub(r"^\./|/$", "", pattern)
    if "**" in pattern:
        return fnmatchcase(folder, pattern) or fnmatchcase(f"{folder}/", pattern)
    return fnmatchcase(folder, pattern) and folder.count("/") == pattern.count("/")
