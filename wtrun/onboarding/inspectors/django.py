"""Django projects: the development server, Celery, the database and the tests."""

import os
import re
from glob import escape

from wtrun.data.variables import MAIN_VARIABLE
from wtrun.onboarding.draft import Draft, Table, name_for
from wtrun.onboarding.inspectors.commands import in_folder, python_for
from wtrun.onboarding.sources import Sources, folder_of, join

_PORT = 8000
_READS_URL = r"dj_database_url|env\.(dj_)?db"
_READS_ENVIRONMENT = rf"{_READS_URL}|DATABASE_(URL|NAME)|DB_(NAME|DATABASE)|POSTGRES_DB|PGDATABASE|MYSQL_D"
_SQLITE_FILE = r"""["']NAME["']\s*:\s*(?:BASE_DIR\s*/|os\.path\.join\(\s*BASE_DIR\s*,)\s*["']([\w./-]+)["']"""


def inspect(sources: Sources, draft: Draft) -> None:
    for path in sources.named("manage.py"):
        if "django" in sources.text(path).lower():
            _inspect_project(sources, draft, path)


def _inspect_project(sources: Sources, draft: Draft, path: str) -> None:
    folder = folder_of(path)
    python, name = python_for(sources, folder), name_for(folder, "web")
    draft.add_service(name, path, folder, command=f"{python} manage.py runserver {{port}}", port=_PORT)
    for celery in sources.named("celery.py"):
        package = os.path.basename(folder_of(celery))
        if folder_of(folder_of(celery)) == folder and package.isidentifier():
            command = f"{python} -m celery -A {package} worker"
            draft.add_service("worker", celery, folder, command=command, worker=True)
    uses_pytest = sources.first(folder, "pytest.ini", "conftest.py") or "[tool.pytest" in sources.text(
        join(folder, "pyproject.toml")
    )
    tests = "-m pytest" if uses_pytest else "manage.py test --noinput"
    draft.add_gate("test" if folder == "." else f"{name}-test", path, folder, command=f"{python} {tests}")
    if _has_isolated_database(sources, draft, path) and draft.database:
        draft.database.values["migrations"] = join(escape(folder), _migrations(sources, folder))
        draft.database.values["migrate"] = in_folder(folder, f"{python} manage.py migrate --noinput")


def _migrations(sources: Sources, folder: str) -> str:
    """Not `**`, which would search node_modules and nested worktrees at every launch."""
    found = [
        folder_of(path) for path in sources.named("__init__.py") if path.endswith("/migrations/__init__.py")
    ]
    depths = [os.path.relpath(path, folder).count("/") for path in found]
    depth = max(sorted(set(depths)), key=depths.count, default=1)
    if len(set(depths)) > 1:
        return "[!.]*/**/migrations/*.py"
    return "*/" * depth + "migrations/*.py"


def _has_isolated_database(sources: Sources, draft: Draft, manage: str) -> bool:
    folder = folder_of(manage)
    path, text = next(
        ((p, t) for p in _settings_files(sources, manage) if "DATABASES" in (t := sources.text(p))), ("", "")
    )
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    if not path:
        draft.unknowns.append(f"{manage}: its DATABASES setting was not found")
    elif re.search(_READS_ENVIRONMENT, code):
        if draft.has_database_in(re.sub(_READS_URL, MAIN_VARIABLE, code)):
            return True
        draft.note("database", "isolate", path, "each worktree gets a clone, once .env names it")
        draft.unknowns.append(f"{path} takes the database from the environment; set that variable in .env")
    elif sqlite := re.search(_SQLITE_FILE, code):
        file = join(folder, sqlite[1])
        draft.note(f"sqlite in {file}", "isolate", path, "each worktree has a file of its own")
        # The URL would replace a DATABASE_URL that some other service reads.
        if not (draft.database or any(MAIN_VARIABLE in resource.name for resource in draft.resources)):
            draft.database = Table(path, {"url": f"sqlite:///{file}"})
            return True
    else:
        draft.note(
            "database", "isolate", path, "its name is fixed there, so every worktree uses the same one"
        )
        draft.unknowns.append(
            f"{path}: to isolate the database, read it from DATABASE_URL, and set that in .env"
        )
    return False


def _settings_files(sources: Sources, manage: str) -> list[str]:
    """The one that manage.py names, then those that it may import."""
    named = re.search(r"""DJANGO_SETTINGS_MODULE["']\s*,\s*["']([\w.]+)""", sources.text(manage))
    module = join(folder_of(manage), named[1].replace(".", "/")) if named else folder_of(manage)
    packages = {module, folder_of(module)} if "settings" in folder_of(module) else {module}
    return [f"{module}.py", *(path for path in sources.named("*.py") if folder_of(path) in packages)]
