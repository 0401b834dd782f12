"""Running one of the project's own commands to its end, for its output."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

MAX_OUTPUT = 1 << 16


def run(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, *, patience: float | None, with_errors: bool
) -> tuple[int, str]:
    """Its status and the end of its output."""
    with TemporaryFile() as output:
        errors = output if with_errors else subprocess.DEVNULL
        child = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, process_group=0
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                child.wait(patience)
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
        status = child.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT))
        return status, output.read().decode(errors="replace")
