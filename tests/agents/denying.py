"""Runs a command with some system calls denied, as agents' sandboxes do: denying.py WHAT,... COMMAND..."""

import ctypes
import errno
import os
import socket
import struct
import sys

NUMBERS = {
    "x86_64": {"socket": 41, "socketpair": 53, "bind": 49, "unshare": 272},
    "aarch64": {"socket": 198, "socketpair": 199, "bind": 200, "unshare": 97},
}
LANDLOCK_CREATE_RULESET = 444
NEW_USERS_MOUNTS_AND_IPC = 0x18020000
LOAD, JUMP_IF_EQUAL, GIVE, ALLOW, FAIL = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000


def denying(*what):
    """The words to put before a command."""
    return [sys.executable, "-S", __file__, ",".join(what)]


def rule(number, code=errno.EPERM, first=None):
    of_first = [] if first is None else [(LOAD, 0, 0, 16), (JUMP_IF_EQUAL, 0, 1, first)]
    return [
        (LOAD, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, len(of_first) + 1, number),
        *of_first,
        (GIVE, 0, 0, FAIL | code),
    ]


def main():
    calls = NUMBERS[os.uname().machine]
    rules = {
        "bind": rule(calls["bind"]),
        "unshare": rule(calls["unshare"], first=NEW_USERS_MOUNTS_AND_IPC),
        "landlock": rule(LANDLOCK_CREATE_RULESET, errno.ENOSYS),
        "unix": [
            step for call in ("socket", "socketpair") for step in rule(calls[call], first=socket.AF_UNIX)
        ],
        "network": [
            step
            for family in (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
            for step in rule(calls["socket"], first=family)
        ],
    }
    program = [step for what in sys.argv[1].split(",") for step in rules[what]] + [(GIVE, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    prctl, long = ctypes.CDLL(None).prctl, ctypes.c_long
    assert prctl(38, long(1), long(0), long(0), long(0)) == 0
    assert prctl(22, long(2), struct.pack("HP", len(program), ctypes.addressof(code))) == 0
    os.execvp(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    main()
