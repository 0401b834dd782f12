"""Keep the reservation, and complete the child's own bind on it. Linux only."""

import errno
import os
import signal
import sys
from functools import partial

from wtrun.ports import seccomp_linux as seccomp
from wtrun.ports.handovers import Handover, Host, UnavailableError
from wtrun.ports.trapped_linux import Binds, Connects


class Intercept(Handover):
    reports_listens = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        numbers = seccomp.ARCHITECTURES.get(os.uname().machine)
        if sys.platform != "linux" or not numbers or sys.maxsize < 1 << 32:
            raise UnavailableError("it needs Linux on x86_64 or aarch64")
        self._numbers = numbers
        self._binds = Binds(host)
        self._connects = Connects(host)
        self._notifiers: list[seccomp.Notifier] = []

    def before_fork(self, *, for_probe: bool = False) -> None:
        self._report = os.pipe()
        self._go_ahead = os.pipe()

    def in_child(self) -> dict[str, str]:
        """The descriptor's number goes by pipe, since a sandbox may deny Unix sockets."""
        os.close(self._go_ahead[1])
        try:
            result = seccomp.install(self._numbers)
        except OSError as error:
            result = -(error.errno or errno.EINVAL)
        os.write(self._report[1], str(result).encode())
        if not os.read(self._go_ahead[0], 1):
            os._exit(125)
        return {}

    def in_parent(self, pid: int) -> None:
        """This is the trial too: a child that cannot be served never runs the command."""
        os.close(self._report[1])
        try:
            notifier = seccomp.Notifier(self._fetch_notifier(pid))
            os.write(self._go_ahead[1], b"!")
        except OSError as error:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)  # It holds copies of the reservation, which the next handover may release.
            busy = "another filter, perhaps an outer wtrun's, is in place"
            raise UnavailableError(
                busy if error.errno == errno.EBUSY else f"seccomp: {error.strerror}"
            ) from None
        finally:
            for descriptor in (self._report[0], *self._go_ahead):
                os.close(descriptor)
        self._notifiers.append(notifier)
        self.host.events.add_reader(notifier.descriptor, partial(self._serve, notifier))

    def is_needed(self) -> bool:
        """Without an answer from here, every connect of a filtered process would fail."""
        for notifier in list(self._notifiers):
            self._serve(notifier)
        return bool(self._notifiers)

    def _fetch_notifier(self, pid: int) -> int:
        result = int(os.read(self._report[0], 16) or -errno.ENOSYS)
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        seccomp.read_memory(pid, id(self), 1)
        return seccomp.copy_descriptor(pid, result)

    def _serve(self, notifier: seccomp.Notifier) -> None:
        if call := notifier.receive():
            try:
                self._complete(call)
            except OSError, OverflowError:  # A bad pointer or descriptor: the kernel will say so itself.
                call.proceed()
        elif notifier.ended:
            self.host.events.remove_reader(notifier.descriptor)
            self._notifiers.remove(notifier)
            os.close(notifier.descriptor)

    def _complete(self, call: seccomp.Call) -> None:
        if call.number == self._numbers.connect:
            self._connects.connect(call)
            return
        code = self._binds.bind(call) if call.number == self._numbers.bind else self._binds.listen(call)
        if code is None:
            call.proceed()
        else:
            call.answer(code)
