"""Rails apps: the server, job runners, the database and the tests."""

import re

from wtrun.data.variables import MAIN_VARIABLE
from wtrun.onboarding.draft import Draft, name_for
from wtrun.onboarding.inspectors.commands import find_port, in_folder
from wtrun.onboarding.sources import Sources, folder_of, join

_PORT = 3000
_JOB_RUNNERS = {
    "sidekiq": "bundle exec sidekiq",
    "good_job": "bundle exec good_job start",
    "resque": "QUEUE='*' bin/rails resque:work",
    "delayed_job_active_record": "bin/rails jobs:work",
}


def inspect(sources: Sources, draft: Draft) -> None:
    for path in sources.named("application.rb"):
        if path.endswith("config/application.rb") and "Rails::Application" in sources.text(path):
            _inspect_app(sources, draft, path)


def _inspect_app(sources: Sources, draft: Draft, path: str) -> None:
    folder = folder_of(folder_of(path))
    name = name_for(folder, "web")
    puma = sources.text(join(folder, "config/puma.rb"))
    port = find_port(r"(?m)^[ \t]*port\b[^\d\n]{0,80}(\d+)", puma) or _PORT
    draft.add_service(name, path, folder, command="bin/rails server -p {port}", port=port)
    for line in draft.procfile_lines() if folder == "." else ():
        if re.search(r"rails s(erver)?\b|\bpuma\b", line.values["command"]):
            line.values.setdefault("port", port)
            line.values.pop("listens", None)
    gemfile = join(folder, "Gemfile")
    gems = re.findall(r"""(?m)^[ \t]*gem[ (]+["']([\w-]+)""", sources.text(gemfile))
    for gem in filter(_JOB_RUNNERS.__contains__, gems):
        draft.add_service("worker", gemfile, folder, command=_JOB_RUNNERS[gem], worker=True)
    tests = "bundle exec rspec" if "rspec-rails" in gems else "bin/rails test"
    gate = draft.add_gate("test" if folder == "." else f"{name}-test", path, folder, command=tests)
    _inspect_database(sources, draft, folder, gate)


def _inspect_database(sources: Sources, draft: Draft, folder: str, gate: str) -> None:
    path = join(folder, "config/database.yml")
    code = re.sub(r"(?m)^[ \t]*#.*", "", sources.text(path))  # With ERB in it, it is not yet YAML.
    if draft.database and draft.has_database_in(code, MAIN_VARIABLE):
        draft.database.values["migrations"] = join(folder, "db/migrate")
        draft.database.values["migrate"] = in_folder(folder, "bin/rails db:migrate")
        if MAIN_VARIABLE in draft.database_variables:
            # Rails applies it to the test environment too, whose fixtures would empty the tables.
            draft.gates[gate].values["fresh_db"] = True
    elif re.search(r"adapter:\s*sqlite3", code):
        draft.note(
            "sqlite", "isolate", path, "each worktree has a file of its own; bin/rails db:prepare makes it"
        )
    elif code:
        draft.note(
            "database", "isolate", path, "its name is fixed there, so every worktree uses the same one"
        )
        draft.unknowns.append(
            f'{path}: to isolate the database, name it ENV["DB_NAME"], and set DB_NAME and DB_HOST in .env'
        )
