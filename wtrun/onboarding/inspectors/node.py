"""Services, workers and gates from package.json scripts."""

import re
from fnmatch import fnmatchcase

from wtrun.onboarding.draft import Draft, name_for
from wtrun.onboarding.inspectors import packages, servers
from wtrun.onboarding.inspectors.packages import Package
from wtrun.onboarding.sources import ENV_EXAMPLES, Sources, join
from wtrun.project.service import is_worker_name

_MAIN_SCRIPTS = ("dev", "start:dev", "develop", "serve", "start")
_MODES = ("dev", "watch", "start", "run")  # Best first.
_RUNS_SEVERAL = r"\b(concurrently|npm-run-all|run-p)\b|(?<![&>])&(?!&)"
# To the packages below, which have services of their own.
_DELEGATES = r"\b(turbo|nx|lerna|cd|workspaces?)\s|--(workspaces?|filter|prefix|cwd)\b"
_DELEGATES += r"|\b(p?npm|bun)\b.*\s-(w|ws|r|F|C)\b"
_REFERENCE = r"(?:npm|pnpm|yarn|bun)(?::| run | )([\w:*.-]+)"
_WATCHES = r"--watch\b|\s-w\b|\bwatch\b"
_GATES = {
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "check-types", "check:types"),
    "test": ("test:unit", "test"),
    "e2e": ("test:e2e", "e2e"),
}
_NO_GATE = r"no test specified|--fix\b|--write\b|--watch(All)?(\s|$)|cypress open|--ui\b"
_BROWSER_TESTS = r"playwright|cypress"
_ADDRESS_FILES = (".env", ".env.local", ".env.development", *ENV_EXAMPLES)


def inspect(sources: Sources, draft: Draft) -> None:
    found = packages.find(sources)
    by_name = {package.name: package for package in found if package.is_member}
    for package in sorted(found, key=lambda package: package.folder == "."):
        uses = packages.local_dependencies(package, by_name)
        for name, script in _service_scripts(sources, draft, package).items():
            _add_service(sources, draft, package, name, script, paths=uses and [package.folder, *uses])
    _link_frontends(sources, draft)
    for kind in _GATES:
        with_gate = [(package, gate) for package in found if (gate := _gate_script(package, kind))]
        at_top = any(package.folder == "." for package, _ in with_gate)
        for package, script in with_gate:
            if not (at_top and package.is_member):  # The top one is taken to run the members' own.
                _add_gate(draft, package, kind, script)
    if found:
        reason = "branches differ in their dependencies; install them in each worktree"
        draft.note("node_modules", "isolate", found[0].path, reason)


def _service_scripts(sources: Sources, draft: Draft, package: Package) -> dict[str, str]:
    """By the name that each service would get."""
    main = _main_script(package)
    parts = _parts(package, main) if main else []
    own_name = name_for(package.folder, "frontend" if "web" in draft.services else "web")
    wanted = {_named_after(package, part): part for part in parts} or ({own_name: main} if main else {})
    for worker in sorted(filter(_is_worker_script, package.scripts), key=_mode_rank):
        wanted.setdefault(_named_after(package, worker), worker)
    if package.folder == "." and any(service.folder != "." for service in draft.services.values()):
        return {
            name: script
            for name, script in wanted.items()
            if not re.search(_DELEGATES, package.scripts[script])
        }
    return wanted


def _add_service(
    sources: Sources, draft: Draft, package: Package, name: str, script: str, *, paths: list[str]
) -> None:
    is_worker = _is_worker_script(script) or is_worker_name(name)
    server = None if is_worker else servers.started_by(sources, package, script)
    if not (server or is_worker or re.search(_WATCHES, package.scripts[script])):
        if not draft.procfile or package.folder != ".":
            draft.unknowns.append(
                f"{package.path}: init cannot tell whether `{package.run(script)}` is a service"
            )
        return
    kind = {"port": server.port} if server else {"worker": True} if is_worker else {"listens": False}
    command = package.run(script, server.arguments if server else "")
    added = draft.add_service(name, package.path, package.folder, command=command, paths=paths, **kind)
    if added and server and server.is_frontend:
        draft.frontends.add(added)
    if added and re.search(_RUNS_SEVERAL, package.scripts[script]):
        advice = "declare each as a service, so that each gets a port"
        draft.unknowns.append(f"{package.path}: {script} starts several programs; {advice}")
    if added and server and not server.port:
        draft.unknowns.append(
            f"{package.path}: the port of {added} was not found; set it if others call it there"
        )


def _main_script(package: Package) -> str | None:
    """If it only calls another script, that one."""
    main = next((script for script in _MAIN_SCRIPTS if script in package.scripts), None)
    alias = re.fullmatch(_REFERENCE, package.scripts[main]) if main else None
    return alias[1] if alias and alias[1] in package.scripts else main


def _parts(package: Package, script: str) -> list[str]:
    """The scripts that this one runs side by side; none if it also runs a command that is no script."""
    body = package.scripts[script]
    if not re.search(_RUNS_SEVERAL, body):
        return []
    if listed := re.match(r"(?:run-p|npm-run-all (?:-p|--parallel)) ([^&;]*)$", body):
        named = re.findall(r"[\w:*.-]+", listed[1])
    else:
        commands = [text for _, text in re.findall(r"""(["'])(.+?)\1""", _without_options(body))]
        commands = commands or (body.split("&") if "&" in body else _without_options(body).split()[1:])
        references = [re.fullmatch(_REFERENCE, command.strip()) for command in commands]
        named = [found[1] for found in references if found] if all(references) else []
    return [
        other for other in package.scripts if other != script and any(fnmatchcase(other, n) for n in named)
    ]


def _without_options(body: str) -> str:
    """Those of concurrently."""
    with_value = r"""(?:-[ncp]|--names|--prefix[\w-]*)[ =](?:"[^"]*"|'[^']*'|\S+)"""
    return re.sub(rf"\s(?:{with_value}|-[kr]\b|--kill-others\S*|--raw)", "", body)


def _subject(script: str) -> list[str]:
    return [word for word in script.split(":") if word not in _MODES]


def _named_after(package: Package, script: str) -> str:
    return "-".join(filter(None, (name_for(package.folder, ""), *_subject(script))))


def _is_worker_script(script: str) -> bool:
    """worker, dev:worker and worker:mail; but not build:worker or queue:clear."""
    subject = _subject(script)
    chores = r"build|test|lint|deploy|clear|clean|flush|purge|status|stop|prod|type|^pre|^post"
    return is_worker_name("-".join(subject)) and not any(re.search(chores, word) for word in subject)


def _mode_rank(script: str) -> int:
    return next((rank for rank, mode in enumerate(_MODES[:2]) if mode in script.split(":")), len(_MODES))


def _link_frontends(sources: Sources, draft: Draft) -> None:
    """A frontend needs the servers whose own ports its settings name."""
    backends = {
        s.values.get("port"): name for name, s in draft.services.items() if name not in draft.frontends
    }
    for name in draft.frontends:
        folder = draft.services[name].folder
        files = [path for path in sources.named("*.config.*", "proxy.conf.*") if join(path, "..") == folder]
        files += [join(folder, file) for file in ("package.json", *_ADDRESS_FILES)]
        ports = re.findall(r"(?:localhost|127\.0\.0\.1):(\d{2,5})\b", "\n".join(map(sources.text, files)))
        if needs := sorted({backends[port] for port in map(int, ports) if port in backends}):
            draft.services[name].values["needs"] = needs


def _gate_script(package: Package, kind: str) -> str | None:
    usable = (
        script for script in _GATES[kind] if not re.search(_NO_GATE, package.scripts.get(script, "--fix"))
    )
    return next(usable, None)


def _add_gate(draft: Draft, package: Package, kind: str, script: str) -> None:
    body = package.scripts[script]
    servers_here = [name for name, service in draft.services.items() if "port" in service.values]
    in_browser = re.search(_BROWSER_TESTS, body)
    draft.add_gate(
        f"{name_for(package.folder, '')}-{kind}",
        package.path,
        package.folder,
        command=package.run(script),
        needs=(sorted(draft.frontends) or servers_here) if in_browser else None,
        env={"CI": "true"}
        if re.search(r"react-scripts test|\bvitest(?! run)", body)
        else None,  # Or they watch.
    )
