"""Timing contenders in turn, and printing medians and ratios."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import Machine


class Bench:
    def __init__(self, machine):
        self.machine = machine

    def has(self, program):
        found = shutil.which(program, path=self.machine.env["PATH"])
        if not found:
            print(f"  {program} is not installed, so it is left out")
        return found

    def medians(self, contenders, rounds):
        """Each contender returns its own figure. They take turns, after one round that is not counted."""
        figures = {name: [] for name in contenders}
        for _ in range(rounds + 1):
            for name, contender in contenders.items():
                figures[name].append(contender())
        return {name: statistics.median(values[1:]) for name, values in figures.items()}

    def report(self, work, figure, unit="ms", *, against=None, aim=""):
        """`against` maps each other contender to its figure. Seconds are shown in the unit."""
        scale = {"ms": 1e3, "µs": 1e6}.get(unit, 1)
        ratios = [
            f"{figure / other:.2f} x {name} ({other * scale:,.1f})" for name, other in (against or {}).items()
        ]
        shown = f"{figure * scale:,.{1 if abs(figure * scale) >= 1 else 3}f} {unit}"
        print(f"  {work:<52} {shown:>14}  {', '.join(ratios)}{f'  [aim: {aim}]' if aim else ''}", flush=True)


def timed(checkout, *argv, status=0):
    """A contender: the seconds that a command takes, with its output dropped."""

    def contender():
        words = [str(word) for word in argv]
        words[0] = shutil.which(words[0], path=checkout.machine.env["PATH"])
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        began = time.perf_counter()
        ended = subprocess.run(words, cwd=checkout.path, env=checkout.machine.env, check=False, **quiet)
        seconds = time.perf_counter() - began
        assert ended.returncode == status, f"{argv} gave {ended.returncode}"
        return seconds

    return contender


@contextmanager
def open_bench():
    """BENCH_PATH leads to wtrun as users install it, not as a checkout, and to the peers."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        machine.env["PATH"] = ":".join(filter(None, (os.environ.get("BENCH_PATH"), machine.env["PATH"])))
        machine.env["WTRUN_PORT_RANGE"] = "20000-32767"
        try:
            yield Bench(machine)
        finally:
            machine.close()
