"""wtrun's commands as MCP tools. Each call runs the command itself, since a launch cannot run in a thread."""

import json
import os
import re
import sys
from contextlib import suppress
from importlib.metadata import version
from tempfile import TemporaryFile
from typing import IO, Annotated, Any, NamedTuple

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

MAX_REPLY = 8000
_MAX_REMARKS = 1500
_TERMINAL_CODE = r"\x1b\[[0-9;?]{0,32}[A-Za-z]"
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ACTS = ToolAnnotations(read_only_hint=False)
_FIELDS = ("service", "state", "url", "port", "worktree", "branch", "sha", "dirty", "stale", "pid", "uses")

Worktree = Annotated[str, Field(description="The absolute path of the worktree that you are working in")]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]  # So that it is never an option.
Names = Annotated[tuple[Name, ...], Field(max_length=100)]

server = MCPServer(
    "wtrun",
    version=version("wtrun"),
    instructions="Each git worktree has its own ports, processes and database. Ask here for addresses.",
    log_level="WARNING",
)


class Ran(NamedTuple):
    status: int
    output: str
    remarks: str  # stderr


@server.tool(name="list", annotations=_READS, structured_output=False)
async def list_services(worktree: Worktree) -> str:
    """The services that run in this repository's worktrees, with their URLs. This worktree's come first."""
    return _services(await _run(worktree, "ps", "--json"), worktree)


@server.tool(annotations=_READS, structured_output=False)
async def who(
    worktree: Worktree,
    address: Annotated[int | str, Field(description="A port or a URL")],
) -> str:
    """The process, worktree, commit and database behind a port or URL."""
    if str(address).startswith("-"):
        raise ToolError("address must be a port or a URL")
    ran = await _run(worktree, "who", str(address))
    return _text(ran._replace(status=0) if ran.output else ran)  # "It is not wtrun's" is an answer.


@server.tool(annotations=_ACTS, structured_output=False)
async def up(
    worktree: Worktree,
    services: Names = (),
    use: Annotated[dict[str, str] | None, Field(description='What to borrow, as in {"api": "main"}')] = None,
) -> str:
    """Start the named services, or all but workers, and wait until they are ready. They stay running."""
    borrowed = [f"--use={name}={lender}" for name, lender in (use or {}).items()]
    return _services(await _run(worktree, "up", "--detach", "--json", *borrowed, *services), worktree)


@server.tool(annotations=_ACTS, structured_output=False)
async def down(worktree: Worktree, services: Names = ()) -> str:
    """Stop the named services, or all of this worktree's. Other worktrees' are left running."""
    return _text(await _run(worktree, "down", *services))


@server.tool(annotations=_ACTS, structured_output=False)
async def restart(worktree: Worktree, services: Annotated[Names, Field(min_length=1)]) -> str:
    """Restart services on the same ports, with the current code and env files."""
    return _services(await _run(worktree, "restart", "--json", *services), worktree)


@server.tool(annotations=_READS, structured_output=False)
async def logs(worktree: Worktree, services: Names = (), lines: Annotated[int, Field(ge=1)] = 40) -> str:
    """The last lines of output of the named services, or of all of this worktree's."""
    return (
        _text(await _run(worktree, "logs", f"--lines={min(lines, MAX_REPLY)}", *services)) or "no output yet"
    )


@server.tool(annotations=_READS, structured_output=False)
async def plan(worktree: Worktree) -> str:
    """What this worktree's changes need: which services to run or borrow, and which gates to pass."""
    return _text(await _run(worktree, "plan"))


@server.tool(annotations=_ACTS, structured_output=False)
async def check(worktree: Worktree, gates: Names = ()) -> str:
    """Run the named gates (tests, linters), or those that the changes need, in this worktree's runtime."""
    return _text(await _run(worktree, "check", *gates))


async def _run(worktree: str, *arguments: str) -> Ran:
    if not (os.path.isabs(worktree) and os.path.isdir(worktree)):
        raise ToolError("worktree must be the absolute path of a folder that exists")
    argv = [
        sys.executable,
        "-P",
        "-m",
        "wtrun",
        *arguments,
    ]  # Without -P, a worktree's files could be imported.
    with TemporaryFile() as output, TemporaryFile() as remarks, open(os.devnull) as nothing:
        streams: dict[str, Any] = {"stdin": nothing, "stdout": output, "stderr": remarks}
        try:
            process = await anyio.open_process(argv, cwd=worktree, start_new_session=True, **streams)
        except (OSError, ValueError) as error:
            raise ToolError(f"wtrun could not be run with those arguments: {error}"[:_MAX_REMARKS]) from None
        try:
            status = await process.wait()
        finally:
            with suppress(ProcessLookupError):  # Unless the call was cancelled, it has ended.
                process.terminate()
        return Ran(
            status, _read_end(output, 1 << 24 if "--json" in arguments else 1 << 16), _read_end(remarks)
        )


def _read_end(file: IO[bytes], size: int = 1 << 16) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return re.sub(_TERMINAL_CODE, "", file.read().decode(errors="replace")).strip()


def _end(text: str, limit: int) -> str:
    notice = "[earlier output left out]\n"
    return text if len(text) <= limit else notice + text[len(notice) - limit :]


def _text(ran: Ran) -> str:
    """The output ends with the verdict. A failure gets more room for what led to it."""
    output = _end(ran.output, MAX_REPLY - _MAX_REMARKS - 100)
    remarks = _end(ran.remarks, MAX_REPLY - len(output) - 100 if ran.status else _MAX_REMARKS)
    reply = "\n".join(filter(None, (remarks, output)))
    if ran.status:
        raise ToolError(f"exit status {ran.status}\n{reply}")
    return reply


def _services(ran: Ran, worktree: str) -> str:
    """JSON, with as many services as fit."""
    if ran.status:
        return _text(ran._replace(output=""))
    here = f"{os.path.realpath(worktree)}/"
    records = json.loads(ran.output)["services"]
    roots = [record["worktree"] for record in records if here.startswith(f"{record['worktree']}/")]
    records.sort(key=lambda record: record["worktree"] != max(roots, key=len, default=None))
    notes = [line for line in ran.remarks.splitlines() if " is ready at " not in line]
    reply: dict[str, Any] = {"services": [], "notes": _end("\n".join(notes), _MAX_REMARKS // 2)}
    for record in records:
        database = record["database"] and record["database"]["identifier"]
        brief = _present({key: record.get(key) for key in _FIELDS} | {"database": database})
        if len(json.dumps([reply, brief], ensure_ascii=False)) > MAX_REPLY - 50:
            break
        reply["services"].append(brief)
    return json.dumps(
        _present(reply | {"more": len(records) - len(reply["services"]) or None}), ensure_ascii=False
    )


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", {})}
