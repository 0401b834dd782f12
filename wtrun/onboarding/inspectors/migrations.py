"""Migration folders, and the command that applies them."""

import os
import re
from glob import escape

from wtrun.onboarding.draft import Draft
from wtrun.onboarding.inspectors import packages
from wtrun.onboarding.inspectors.commands import in_folder, python_for
from wtrun.onboarding.sources import Sources, folder_of

_FOLDER = r"(.*?(?:^|/)(?:migrations?|db/migrate|alembic/versions|drizzle))/"
_SCRIPTS = (
    "db:migrate:deploy",
    "migrate:deploy",
    "db:deploy",
    "db:migrate",
    "migrate",
    "migrate:latest",
    "migrate:up",
    "migration:run",
)
_ASKS_OR_ERASES = r"migrate dev|reset|fresh|push|generate|\bdrop\b"
_EXECUTORS = {"npm": "npx --no", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}


def inspect(sources: Sources, draft: Draft) -> None:
    folders = list(dict.fromkeys(found[1] for path in sources.files if (found := re.match(_FOLDER, path))))
    if not folders:
        return
    draft.note("schema", "isolate", folders[0], "a branch's migration must change its own database only")
    if not draft.database:
        draft.unknowns.append(
            f"{folders[0]}: no migrate command is set, since no .env names a database to clone"
        )
    elif "migrate" not in draft.database.values:
        _configure(sources, draft, folders)


def _configure(sources: Sources, draft: Draft, folders: list[str]) -> None:
    assert draft.database
    nearest_first = packages.find(sources)[::-1]
    commands = {folder: _command(sources, folder, nearest_first) for folder in folders}
    folder = next(filter(commands.get, folders), folders[0])
    draft.database.values["migrations"] = escape(folder)
    if commands[folder]:
        draft.database.values["migrate"] = commands[folder]
    else:
        draft.unknowns.append(
            f"{folder}: the command that applies these was not found; set [database] migrate"
        )
    for other in folders:
        if other != folder:
            draft.unknowns.append(f"{other} holds migrations too, but only {folder} is watched")


def _command(sources: Sources, folder: str, candidates: list[packages.Package]) -> str | None:
    for path in sources.named("alembic.ini"):
        if _holds(home := folder_of(path), folder):
            if os.path.basename(home) == "migrations":  # Flask-Migrate keeps the file inside.
                return in_folder(
                    folder_of(home), f"{python_for(sources, folder_of(home))} -m flask db upgrade"
                )
            return in_folder(home, f"{python_for(sources, home)} -m alembic upgrade head")
    for package in candidates:
        if not _holds(package.folder, folder):
            continue
        for script in filter(package.scripts.__contains__, _SCRIPTS):
            if not re.search(_ASKS_OR_ERASES, package.scripts[script]):
                return in_folder(package.folder, package.run(script))
        if "prisma" in package.dependencies:
            return in_folder(package.folder, f"{_EXECUTORS[package.manager]} prisma migrate deploy")
    return None


def _holds(parent: str, folder: str) -> bool:
    return parent == "." or f"{folder}/".startswith(f"{parent}/")
