"""Fork and exec, with a step in between that subprocess cannot offer, and the one caller of waitpid."""

import errno
import fcntl
import os
import resource
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from wtrun.errors import LaunchError
from wtrun.process import signals, system
lazy from wtrun.process.loop import Loop

_FILE_LIMIT_AT_START = resource.getrlimit(resource.RLIMIT_NOFILE)


class Command(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str | None = None


def callers_environment() -> dict[str, str]:
    """os.environ without the LC_CTYPE that Python adds to it under the C locale."""
    env = dict(os.environ)
    if env.get("LC_CTYPE", "").upper() in ("C.UTF-8", "C.UTF8", "UTF-8"):
        del env["LC_CTYPE"]
        env |= {key: value for key, value in system.environment(os.getpid()).items() if key == "LC_CTYPE"}
    return env


def allow_many_files() -> None:
    """A large stack needs more descriptors than the usual 256 or 1,024. Children get the old limit."""
    soft, hard = _FILE_LIMIT_AT_START
    wanted = 10240 if hard == resource.RLIM_INFINITY else min(10240, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def become(command: Command) -> NoReturn:
    """Replace this process with the command, as a shell's exec would."""
    if command.cwd:
        os.chdir(command.cwd)
    resource.setrlimit(resource.RLIMIT_NOFILE, _FILE_LIMIT_AT_START)
    signals.restore_inherited()
    try:
        os.execvpe(command.argv[0], list(command.argv), command.env)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command.argv], command.env)
        raise


def cannot_run(program: str, code: int) -> LaunchError:
    if code in (errno.ENOENT, errno.ENOTDIR):
        return LaunchError(f"{program}: command not found", "check its name and your PATH", status=127)
    return LaunchError(f"cannot run {program}: {os.strerror(code)}", status=126)


class Children:
    """Starts children and reaps them, along with every orphan that falls to this process."""

    def __init__(self, loop: Loop) -> None:
        self._on_exit: dict[int, Callable[[int], object]] = {}
        system.adopt_orphans()
        loop.on_signal(signal.SIGCHLD, self.reap)

    def fork(self, work: Callable[[], int], on_exit: Callable[[int], object]) -> int:
        with signals.held_back():
            pid = os.fork()
            if pid == 0:
                status = 125
                try:
                    status = work()
                finally:
                    os._exit(status)
        self._on_exit[pid] = on_exit
        return pid

    def spawn(
        self,
        command: Command,
        *,
        in_child: Callable[[], Mapping[str, str]],
        in_parent: Callable[[int], object],
        on_exit: Callable[[int], object],
    ) -> int:
        """Returns once exec has succeeded. `in_child` runs before it, and may add to the environment."""
        failure, low_report = os.pipe()
        report = fcntl.fcntl(low_report, fcntl.F_DUPFD_CLOEXEC, 10)  # `in_child` may overwrite fd 3.
        os.close(low_report)

        def work() -> int:
            try:
                become(command._replace(env={**command.env, **in_child()}))
            except OSError as error:
                os.write(report, bytes([error.errno or errno.EINVAL]))
            return 127

        with open(failure, "rb", buffering=0) as failures:
            try:
                pid = self.fork(work, lambda _: None)
            finally:
                os.close(report)
            in_parent(pid)
            if code := failures.read(1):
                raise cannot_run(command.argv[0], code[0])
        self._on_exit[pid] = on_exit
        return pid

    def collect(self, pid: int, *, otherwise: int) -> int:
        """The status of a child that has ended, in place of its callback."""
        self._on_exit.pop(pid, None)
        for _ in range(100):  # Its last threads may still be on their way out.
            if (found := os.waitpid(pid, os.WNOHANG))[0]:
                return os.waitstatus_to_exitcode(found[1])
            time.sleep(0.01)
        return otherwise

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if on_exit := self._on_exit.pop(found[0], None):
                    on_exit(os.waitstatus_to_exitcode(found[1]))
