"""Processes that a test keeps running: on pipes, or on a terminal."""

import os
import re
import subprocess
import termios
import threading
from contextlib import suppress

from tests.support.waiting import PATIENCE, until


class Reader:
    """Collects a descriptor's bytes as they come."""

    def __init__(self, descriptor):
        self.data = b""
        self.thread = threading.Thread(target=self._read, args=(descriptor,), daemon=True)
        self.thread.start()

    @property
    def text(self):
        return self.data.decode(errors="replace")

    def _read(self, descriptor):
        with suppress(OSError):
            while chunk := os.read(descriptor, 1 << 16):
                self.data += chunk

    def expect(self, pattern):
        try:
            return until(lambda: re.search(pattern, self.text))
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.text[-3000:]}") from None


class Running(subprocess.Popen):
    """In a session of its own, with `out` and `err` collected."""

    def __init__(self, argv, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        super().__init__(argv, start_new_session=True, **{**pipes, **options})
        self.out = self.stdout and "stdout" not in options and Reader(self.stdout.fileno())
        self.err = self.stderr and Reader(self.stderr.fileno())

    def url(self, name=r"\S+"):
        """Waits for wtrun's ready line."""
        return self.err.expect(rf"wtrun: {name} is ready at (\S+)")[1]

    def finish(self):
        """The exit status, once all output is in."""
        status = self.wait(PATIENCE)
        for reader in filter(None, (self.out, self.err)):
            reader.thread.join(PATIENCE)
        return status


class Terminal(subprocess.Popen):
    """A command that leads a session on a real pty."""

    def __init__(self, argv, **options):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 160))
        self.first_modes = termios.tcgetattr(slave)
        super().__init__(argv, preexec_fn=lambda: os.login_tty(slave), pass_fds=[slave], **options)
        os.close(slave)
        os.set_blocking(self.master, False)
        self.text = ""
        self._seen = 0

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        with suppress(OSError):
            while chunk := os.read(self.master, 1 << 16):
                self.text += chunk.decode(errors="replace")
        return self.text

    def expect(self, pattern):
        """The next match after the last one."""
        try:
            found = until(lambda: re.compile(pattern).search(self.read(), self._seen))
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.text[self._seen :][-3000:]}") from None
        self._seen = found.end()
        return found

    def finish(self):
        until(lambda: (self.read(), self.poll())[1] is not None, "the terminal's command to end")
        self.read()
        return self.returncode

    def hang_up(self):
        if self.master >= 0:
            os.close(self.master)
            self.master = -1
