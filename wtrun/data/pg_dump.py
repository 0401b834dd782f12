"""Copy a PostgreSQL database that is in use, from one snapshot, with pg_dump and pg_restore."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from tempfile import TemporaryFile

from psycopg.conninfo import make_conninfo

from wtrun.data.engine import DatabaseError

# Packages keep their programs off PATH, in a folder for each version.
PROGRAM_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/opt/homebrew/opt/libpq/bin",
    "/usr/local/opt/postgresql*/bin",
    "/usr/local/opt/libpq/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
CHUNK = 1 << 16

# A subscription in the copy would take changes that are meant for the original.
DUMP = ("--no-password", "--format=custom", "--compress=0", "--no-subscriptions", "--lock-wait-timeout=60s")

# pg_restore 17 begins with this, which older servers reject.
HARMLESS = 'parameter "transaction_timeout"'


def copy_by_dump(login: dict[str, str], source: str, target: str, *, version: int, keep_owners: bool) -> None:
    folder = _programs_for(version, source)
    public = {key: value for key, value in login.items() if "password" not in key}
    env = {key: value for key, value in os.environ.items() if key not in ("PGHOSTADDR", "PGSERVICE")}
    env |= {"LC_ALL": "C", "PGPASSWORD": login.get("password", "")}
    dump = [f"{folder}/pg_dump", *DUMP, "--dbname", make_conninfo(dbname=source, **public)]
    restore = [f"{folder}/pg_restore", "--no-password", "--dbname", make_conninfo(dbname=target, **public)]
    if failure := _pipe(dump, restore if keep_owners else [*restore, "--no-owner"], env):
        raise DatabaseError(
            f"cannot copy {source} while it is in use: {failure}",
            f"stop what is connected to {source} and try again, or connect as a superuser",
        )


def _pipe(dump: list[str], restore: list[str], env: dict[str, str]) -> str | None:
    """What went wrong, if anything. The bytes pass through wtrun, so both programs end if it is killed."""
    with TemporaryFile() as dump_log, TemporaryFile() as restore_log:
        with (
            subprocess.Popen(dump, stdout=subprocess.PIPE, stderr=dump_log, env=env, bufsize=0) as reader,
            subprocess.Popen(
                restore, stdin=subprocess.PIPE, stderr=restore_log, env=env, bufsize=0
            ) as writer,
        ):
            assert reader.stdout and writer.stdin
            with suppress(BrokenPipeError):
                while chunk := memoryview(reader.stdout.read(CHUNK)):
                    while chunk:
                        chunk = chunk[writer.stdin.write(chunk) :]
        for process, log in ((reader, dump_log), (writer, restore_log)):
            log.seek(0)
            if failure := _failure(process.returncode, log.read().decode(errors="replace")):
                return failure
    return None


def _failure(status: int, log: str) -> str | None:
    errors = re.findall(r"(?m)^pg_\w+: error: (.*)", log)
    if serious := [error for error in errors if HARMLESS not in error]:
        return str(serious[0])
    if status == 0 or (status == 1 and errors):
        return None
    return log.strip().partition("\n")[0] or f"a helper program ended with status {status}"


def _programs_for(version: int, source: str) -> str:
    """The folder of the oldest pg_dump that can read this server."""
    usable = []
    for found, folder in _installed():
        if found == version:
            return folder
        if found > version:
            usable.append((found, folder))
    if not usable:
        raise DatabaseError(
            f"{source} is in use, and copying it then needs pg_dump {version} or newer",
            f"install it (postgresql-client, or libpq in Homebrew), or stop what is connected to {source}",
        )
    return min(usable)[1]


def _installed() -> Iterator[tuple[int, str]]:
    folders = [os.path.dirname(shutil.which("pg_dump") or "")]
    folders += [folder for pattern in PROGRAM_FOLDERS for folder in glob(pattern)]
    for folder in filter(None, folders):
        with suppress(OSError):
            banner = subprocess.run([f"{folder}/pg_dump", "--version"], capture_output=True).stdout
            if (number := re.search(rb"\d+", banner)) and os.path.exists(f"{folder}/pg_restore"):
                yield int(number[0]), folder
