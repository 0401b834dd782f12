"""Services from Procfile.dev or Procfile, which is what `wtrun up` runs without a wtrun.toml."""

from wtrun.onboarding.draft import Draft, Table
from wtrun.onboarding.inspectors.commands import as_port, may_hold_secret, port_in
from wtrun.onboarding.sources import Sources
from wtrun.project import procfile
from wtrun.project.service import Service
from wtrun.project.worktree import PROJECT_FILES


def inspect(sources: Sources, draft: Draft) -> None:
    path = sources.first(".", *PROJECT_FILES[1:])
    lines = sources.parsed(path, lambda _: procfile.read(f"{sources.folder}/{path}")) if path else None
    if not (path and lines):
        return
    env = sources.dotenv(".")
    draft.procfile = path
    for name, service in lines.items():
        if service.only_when_named:
            draft.unknowns.append(
                f"{path}: {name} runs once, at deployment; if it migrates, set [database] migrate"
            )
            continue
        draft.services[name] = Table(path, _settings(service, env))
        if may_hold_secret(service.command_text, env):
            draft.keeps_procfile = True


def _settings(service: Service, env: dict[str, str]) -> dict[str, object]:
    command = service.command_text
    if service.worker:
        return {"command": command, "worker": True}
    is_client = not service.listens and any(word in command for word in ("://", "listen", "forward", "tsc"))
    port = None if is_client else port_in(command) or (service.name == "web" and as_port(env.get("PORT")))
    if port:
        return {"command": command, "port": port}
    return {"command": command} if service.listens else {"command": command, "listens": False}
