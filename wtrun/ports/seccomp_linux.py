"""Trapping a child's bind, listen and connect with a seccomp filter that notifies this process."""

import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
from contextlib import suppress
from typing import NamedTuple


class Numbers(NamedTuple):
    audit_arch: int
    seccomp: int
    bind: int
    listen: int
    connect: int


ARCHITECTURES = {
    "x86_64": Numbers(0xC000003E, 317, 49, 50, 42),
    "aarch64": Numbers(0xC00000B7, 277, 200, 201, 203),
}
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438  # The same on every architecture.
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ID_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x80082102, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("QI4xi12xi4xQi28x")
_RESPONSE = struct.Struct("QqiI")

_libc = ctypes.CDLL(None, use_errno=True)


def program(numbers: Numbers) -> bytes:
    """Classic BPF. Each jump gives how many instructions to skip if equal, and if not."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    allow, notify, unix_address_size = 0x7FFF0000, 0x7FC00000, 110
    instructions = (
        (load, 0, 0, 4),  # The architecture: other ABIs number their calls differently.
        (jump_if_equal, 0, 7, numbers.audit_arch),
        (load, 0, 0, 0),  # The call.
        (jump_if_equal, 4, 0, numbers.listen),
        (jump_if_equal, 1, 0, numbers.bind),
        (jump_if_equal, 0, 3, numbers.connect),
        (load, 0, 0, 32),  # Its third argument, the size of the address.
        (jump_if_equal, 1, 0, unix_address_size),
        (give, 0, 0, notify),
        (give, 0, 0, allow),
    )
    return b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)


def install(numbers: Numbers) -> int:
    """Filter this process and all that it starts. Returns the descriptor that gets the notifications."""
    code = ctypes.create_string_buffer(raw := program(numbers))
    description = struct.pack("HP", len(raw) // 8, ctypes.addressof(code))
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0)))
    flags = _NEW_LISTENER | _SPEC_ALLOW  # Without SPEC_ALLOW, older kernels slow a filtered process down.
    try:
        return _call(numbers.seccomp, _SET_MODE_FILTER, flags | _WAIT_KILLABLE_RECV, description)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return _call(numbers.seccomp, _SET_MODE_FILTER, flags, description)  # Before Linux 5.19.


def copy_descriptor(pid: int, descriptor: int) -> int:
    handle = _call(_PIDFD_OPEN, pid, 0)
    try:
        return _call(_PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)


def read_memory(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


class Call(NamedTuple):
    """A system call that is waiting for an answer."""

    notifier: int
    id: int
    thread: int
    number: int
    descriptor: int
    second: int  # The address's place in memory, or listen's backlog.
    size: int

    def proceed(self) -> None:
        """Let the kernel run it as it was made."""
        self._respond(0, _CONTINUE)

    def answer(self, code: int) -> None:
        """Finish it, with 0 or an errno."""
        self._respond(-code, 0)

    def address(self) -> bytes:
        return read_memory(self.thread, self.second, min(self.size, 28)) if self.size >= 16 else b""

    def take_socket(self) -> socket.socket:
        """A second descriptor for the caller's own socket."""
        try:
            descriptor = copy_descriptor(self.thread, self.descriptor)
        except OSError:  # A pidfd can only name a process's first thread.
            with open(f"/proc/{self.thread}/status", "rb", buffering=0) as status:
                pid = int(status.read(512).partition(b"\nTgid:")[2].split()[0])
            descriptor = copy_descriptor(pid, self.descriptor)
        try:
            # If the caller died meanwhile, its pid may now be another program's.
            fcntl.ioctl(self.notifier, _ID_VALID, struct.pack("Q", self.id))
            return socket.socket(fileno=descriptor)
        except OSError:
            os.close(descriptor)
            raise

    def _respond(self, error: int, flags: int) -> None:
        try:  # noqa: SIM105 - suppress would add a microsecond to every connect
            fcntl.ioctl(self.notifier, _SEND, _RESPONSE.pack(self.id, 0, error, flags))
        except OSError:
            pass  # The caller was killed or interrupted.


class Notifier:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.ended = False
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        with suppress(OSError):  # Linux 6.6: hand the CPU straight over, and straight back.
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> Call | None:
        """Never blocks, as the ioctl would once the last filtered process has gone."""
        events = self._poll.poll(0)
        if not events or not events[0][1] & select.POLLIN:
            self.ended = bool(events and events[0][1] & select.POLLHUP)
            return None
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, notification)
        except OSError:
            return None
        return Call(self.descriptor, *_NOTIFICATION.unpack(notification))


def _call(number: int, *arguments: int | bytes) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in (number, *arguments)]
    result: int = _libc.syscall(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
