"""A user's machine for one test: a home, repositories, and every process started in them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import ports
from tests.support.running import Running, Terminal
from tests.support.waiting import PATIENCE, until

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
PYTHON = sys.executable
SERVER = [PYTHON, "-S", str(PROGRAMS / "server.py")]
SERVER_LINE = shlex.join(SERVER)
_TAG = "TEST_MACHINE"


def need(program):
    """Its path. Skips the test if it is missing."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{program} is not installed")


class Machine:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.checkouts = []
        self._started = []
        (self.folder / "home").mkdir()
        (self.folder / "home/.gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
            '[protocol "file"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n'
        )
        self.env = {
            _TAG: uuid.uuid4().hex,
            "PATH": f"{Path(PYTHON).parent}:{os.environ['PATH']}",
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "NO_UPDATE_NOTIFIER": "1",
            "npm_config_update_notifier": "false",
            "WTRUN_RUNTIME_DIR": str(self.folder / "runtime"),
            "WTRUN_PORT_RANGE": "{}-{}".format(*ports.wtrun_range()),
        }

    def use_handover(self, name):
        """`portable` is `lease` on the code that macOS runs: psutil, and no subreaper."""
        self.env["WTRUN_HANDOVER"] = "lease" if name == "portable" else name
        if name == "portable":
            shim = self.checkout("bin").write(
                "wtrun", f"#!{PYTHON}\n{(PROGRAMS / 'portable.py').read_text()}"
            )
            shim.chmod(0o755)
            self.env["PATH"] = f"{shim.parent}:{self.env['PATH']}"

    def checkout(self, path):
        """A plain folder, made if it is missing."""
        (self.folder / path).mkdir(parents=True, exist_ok=True)
        self.checkouts.append(Checkout(self, self.folder / path))
        return self.checkouts[-1]

    def repository(self, name="shop", files=None, *, copy=None):
        """With one commit on main, of `files` and of the folder to `copy`."""
        checkout = self.checkout(name)
        if copy:
            shutil.copytree(
                copy, checkout.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        checkout.git("init", "-q")
        checkout.commit(files)
        return checkout

    def keep(self, process):
        self._started.append(process)
        return process

    def release_ended(self):
        """A long run would use up its descriptors."""
        self._started = [process for process in self._started if process.poll() is None]

    def processes(self):
        """Every live process that this test started, at any depth. `info` has its name.

        Some, such as redis-server, overwrite their environment, and are known by their folder.
        """
        found = []
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error, OSError):
                tag = process.environ().get(_TAG)
                if tag == self.env[_TAG] or (not tag and Path(process.cwd()).is_relative_to(self.folder)):
                    found.append(process)
        return found

    def command_lines(self):
        lines = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                lines.append(shlex.join(process.cmdline()))
        return lines

    def until_empty(self):
        try:
            until(lambda: not self.processes())
        except AssertionError:
            raise AssertionError(f"left running: {self.command_lines()}") from None

    def crash(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.suspend()  # Or one would clear up when it saw another die.
        self.close()

    def close(self):
        def kill_all():
            left = self.processes()
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
            return not left

        until(kill_all, "the test's processes to end")
        for process in self._started:
            process.kill()
            process.wait()
            if isinstance(process, Terminal):
                process.hang_up()


class Checkout:
    """A folder to run commands in."""

    def __init__(self, machine, path):
        self.machine = machine
        self.path = Path(path)

    def __truediv__(self, subfolder):
        return self.machine.checkout(self.path / subfolder)

    def write(self, name, content):
        """Text is dedented; bytes are written as they are."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def git(self, *arguments):
        return self.run("git", *arguments).stdout.strip()

    def commit(self, files=None, message="Change"):
        for name, content in (files or {}).items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def worktree(self, branch, path=None):
        """On a new branch, beside this checkout unless `path` says otherwise."""
        path = self.path.parent / (path or f"{self.path.name}-{branch.replace('/', '-')}")
        self.git("worktree", "add", "-q", "-b", branch, path)
        return self.machine.checkout(path)

    def run(self, *argv, status=0, env=None, input=None, text=True, timeout=2 * PATIENCE, **options):
        """Waits for it. Fails the test on any other exit status than `status`, unless that is None."""
        stdin = {"stdin": subprocess.DEVNULL} if input is None else {"input": input}
        result = subprocess.run(
            [str(word) for word in argv],
            **{**self._options(env), **stdin, **options},
            capture_output=True,
            text=text,
            timeout=timeout,
            start_new_session=True,
        )
        assert status in (None, result.returncode), (
            f"{argv} gave {result.returncode}:\n{result.stdout}{result.stderr}"
        )
        return result

    def wtrun(self, *arguments, **options):
        result = self.run("wtrun", *arguments, **options)
        assert 'File "' + str(ROOT / "wtrun") not in str(result.stderr), result.stderr
        return result

    def json(self, command, *arguments, **options):
        return json.loads(self.wtrun(command, "--json", *arguments, **options).stdout)

    def start(self, *argv, env=None, **options):
        """Any command, left running."""
        return self.machine.keep(Running([str(word) for word in argv], **self._options(env), **options))

    def terminal(self, *argv, env=None):
        return self.machine.keep(Terminal([str(word) for word in argv], **self._options(env)))

    def launch(self, name, *command, flags=(), **options):
        """`wtrun NAME -d`, by default with the test server. Returns its record."""
        return self.json("run", name, "-d", *flags, "--", *(command or SERVER), **options)["service"]

    def ps(self):
        """The whole repository's services."""
        return self.json("ps")["services"]

    def service(self, name):
        """This checkout's record of that name, or None."""
        here = (record for record in self.ps() if record["worktree"] == str(self.path))
        return next((record for record in here if record["service"] == name), None)

    def exported(self, *flags, **options):
        """The environment that a command gets under `wtrun exec`."""
        output = self.wtrun("exec", *flags, "--", "env", "-0", **options).stdout
        return dict(entry.split("=", 1) for entry in output.split("\0") if entry)

    def _options(self, env):
        return {"cwd": self.path, "env": {**self.machine.env, **{k: str(v) for k, v in (env or {}).items()}}}
