"""A child that listens at once, so that all the time measured is the launcher's."""

import os
import select
import subprocess
import time
from pathlib import Path

from tests.support.waiting import PATIENCE

HONCHO = ("honcho", "start", "-p", "19000")


def build(machine):
    program = machine.folder / "instant"
    machine.checkout("build").run("cc", "-O2", "-o", program, Path(__file__).with_suffix(".c"))
    return program


def procfile(program, count):
    return "".join(f"s{number}: exec {program} $PORT\n" for number in range(count))


def until_listening(checkout, *argv, count=1, meanwhile=None):
    """A contender: the seconds from launch until `count` children listen, or what `meanwhile` measures."""

    def contender():
        fifo = checkout.machine.folder / "listening"
        os.mkfifo(fifo)
        with open(fifo, "r+b", buffering=0) as signals:
            began = time.perf_counter()
            front = checkout.start(*argv, env={"LISTENING": fifo}, stdout=subprocess.DEVNULL)
            for _ in range(count):
                assert select.select([signals], [], [], PATIENCE)[0], f"{argv}: {front.err.text}"
                signals.read(1)
            seconds = time.perf_counter() - began
        fifo.unlink()
        time.sleep(0.1)  # Each launcher finishes its own start-up before it is stopped.
        figure = meanwhile(front) if meanwhile else seconds
        front.terminate()
        front.finish()
        return figure

    return contender
