"""Ports for tests. Each pytest process claims a block of its own, so parallel runs never meet."""

import itertools
import socket
from functools import cache

BLOCKS = 24
FIXED_START, FIXED_SIZE = 13000, 250
RANGE_START, RANGE_SIZE = 20000, 500

_claims = []
_counter = itertools.count()


@cache
def _block():
    for block in range(BLOCKS):
        claim = socket.socket()
        try:
            claim.bind(("127.0.0.1", FIXED_START + block * FIXED_SIZE))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return block
    raise RuntimeError("too many test runs at once")


def wtrun_range():
    low = RANGE_START + _block() * RANGE_SIZE
    return low, low + RANGE_SIZE - 1


def fixed_port():
    """One for a program to hard-code, as real ones do 3000. The next few are left for it to count up into."""
    while True:
        port = FIXED_START + _block() * FIXED_SIZE + 1 + next(_counter) * 5 % (FIXED_SIZE - 5)
        with socket.socket() as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind(("", port))
            except OSError:
                continue
        return port
