"""Running one of the project's own commands to its end, for its output."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile

MAX_OUTPUT = 1 << 16

# Its input ends with no line if wtrun gives up or is killed, even with SIGKILL.
GUARD = 'read -r _ || { kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"; }'


def run(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, *, patience: float | None, with_errors: bool
) -> tuple[int, str]:
    """Its status and the end of its output. It has no terminal, so a prompt fails instead of hanging."""
    with TemporaryFile() as output:
        errors = output if with_errors else DEVNULL
        child = Popen(
            argv, env=env, cwd=cwd, stdin=DEVNULL, stdout=output, stderr=errors, start_new_session=True
        )
        guarding = ["/bin/sh", "-c", GUARD, "sh", str(child.pid)]
        with (
            Popen(guarding, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as guard,
            suppress(subprocess.TimeoutExpired),
        ):
            child.wait(patience)
            guard.communicate(b"\n")
        status = child.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT))
        return status, output.read().decode(errors="replace")
