"""Database settings in a subfolder's .env, which a command run at a monorepo's top would use unseen."""

import os

from wtrun.data.variables import MONOREPO_FOLDERS, may_name_a_store
from wtrun.errors import ConfigError
from wtrun.project import envfiles
from wtrun.storage import list_folder
lazy from wtrun.data.settings import find_stores
lazy from wtrun.runtime.databases import Asked

USUAL_FOLDERS = ("prisma", "backend", "server", "api")


def include(asked: Asked) -> Asked:
    """With those settings beneath its own. A variable on which the subfolders disagree is left out."""
    found = below(asked, asked.folder or asked.workspace.config.folder)
    if not found:
        return asked
    merged = {key: value for env in found.values() for key, value in env.items() if key not in asked.env}
    named = {key for env in found.values() for store in find_stores(env, env) for key in store.spellings}
    for key in sorted(named & merged.keys()):
        if len({repr(_addresses(env, key)) for env in found.values() if key in env}) > 1:
            del merged[key]
            if not asked.workspace.worktree.is_main:
                asked.say(f"{key} differs between subfolders, so it stays shared; run wtrun in each of them")
    folder = next(iter(found)) if len(found) == 1 and named & merged.keys() else asked.folder
    return asked._replace(env={**merged, **asked.env}, declared={*merged, *asked.declared}, folder=folder)


def below(asked: Asked, top: str) -> dict[str, dict[str, str]]:
    """The values of each subfolder's .env that may name a database."""
    found = {}
    for folder in _subfolders(asked, top):
        try:
            values = envfiles.expand(envfiles.read_default(asked.workspace.worktree, folder), asked.env)
        except ConfigError as error:
            asked.say(f"cannot tell whether a subfolder names a database: {error}")
            continue
        if may_name_a_store(values):
            found[folder] = {key: asked.make_local(value) for key, value in values.items()}
    return found


def _subfolders(asked: Asked, top: str) -> list[str]:
    config = asked.workspace.config
    folders = [
        os.path.join(config.folder, service.cwd) for service in config.services.values() if service.cwd
    ]
    folders += [f"{top}/{name}" for name in USUAL_FOLDERS]
    folders += [
        f"{top}/{parent}/{name}" for parent in MONOREPO_FOLDERS for name in list_folder(f"{top}/{parent}")
    ]
    distinct = sorted(set(map(os.path.normpath, folders)))
    return [folder for folder in distinct if folder.startswith(f"{top}/") and os.path.isdir(folder)]


def _addresses(env: dict[str, str], key: str) -> list[object]:
    return [store.address for store in find_stores(env, env) if key in store.spellings]
