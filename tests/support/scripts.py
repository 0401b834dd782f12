"""Small Python children, with the test server's `listen` and `serve`, and a `pause` that a test ends."""

import os
import signal

from tests.support.machine import PROGRAMS, PYTHON

PRELUDE = f"""
import os, signal, socket, sys
sys.path.insert(0, {str(PROGRAMS)!r})
from server import listen, serve
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
def pause(line):
    print(line, os.getpid(), flush=True)
    signal.sigwait([signal.SIGUSR1])
"""


def program(body):
    return [PYTHON, "-c", PRELUDE + body]


def resume(front, line):
    os.kill(int(front.out.expect(rf"{line} (\d+)\n")[1]), signal.SIGUSR1)
