import re

import click

from wtrun.cli.common import json_option, print_json, print_text
from wtrun.errors import ConfigError
from wtrun.project.addresses import is_loopback_host
from wtrun.runtime import database_use, owners, report, staleness
from wtrun.runtime.sweep import sweep
from wtrun.runtime.workspace import Workspace
from wtrun.storage import Document

_ADDRESS = r"(?:(?:(\w+)://)?(?:[^/@]*@)?(\[[^\]]*\]|[^:/?#]*)(?::([0-9]{1,5}))?)(?:[/?#].*)?"
_USUAL_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


@click.command(short_help="Say what is behind a port or URL.")
@click.argument("address", metavar="PORT|URL")
@json_option
def command(address: str, as_json: bool) -> int:
    """Name the process, worktree, commit and database behind an address. Exits 1 if it is not wtrun's.

    \b
    Examples:
      wtrun who 24402
      wtrun who http://localhost:3000/login
    """
    host, port = _parse(address.strip())
    workspace = Workspace()
    sweep(workspace.registry)
    is_local = not host or is_loopback_host(host)
    owner = owners.owner_of(workspace, port) if is_local else None
    if owner and owner.entry:
        record = owner.entry.record
        if record["database"]:
            record |= database_use.observe(record, report.processes(record))
        shown = report.describe([record])[0]
        print_json(service=shown) if as_json else print_text(
            "\n".join([*_lines(shown), *database_use.warnings(record)])
        )
        return 0
    if as_json:
        print_json(
            service=None,
            port=port,
            owner=owner and {"pid": owner.pid, "program": owner.program, "cwd": owner.folder},
        )
    elif not is_local:
        print_text(f"{host} is not a loopback address, so it is not wtrun's")
    else:
        print_text(
            f"port {port} is not wtrun's: "
            + (f"{owner.description} holds it" if owner else "nothing listens on it")
        )
    return 1


def _parse(address: str) -> tuple[str, int]:
    found = re.fullmatch(_ADDRESS, f":{address}" if address.isdecimal() else address)
    port = int(found[3] or _USUAL_PORTS.get(found[1], 0)) if found else 0
    if not found or not 0 < port < 65536:
        raise ConfigError(
            "that is neither a port nor a URL with one", "for example: wtrun who localhost:3000"
        )
    return found[2], port


def _lines(shown: Document) -> list[str]:
    code = f"{shown['branch'] or 'detached'} at {shown['sha'][:10]}" if shown["sha"] else "no commit"
    database = shown["database"]
    state = database and database["migrationState"].strip().rpartition("\n")[2].strip()
    facts = {
        "worktree": f"{shown['worktree']} ({shown['worktreeName']})",
        "code": code + (", with uncommitted changes" if shown["dirty"] else ""),
        "stale": staleness.describe(shown),
        "process": f"pid {shown['pid']} ({shown['program']}) in {shown['cwd']}, since {shown['startedAt']}",
        "database": database and f"{database_use.label(database)} (migrations: {state})",
        "borrows": ", ".join(f"{name} from {lender}" for name, lender in shown["uses"].items()),
    }
    doubt = "" if shown["verified"] else "; its listener is not verified"
    first = f"{shown['service']} is {shown['state']} at {shown['url'] or shown['port']}{doubt}"
    return [first, *(f"  {label:<9} {value}" for label, value in facts.items() if value)]
