import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stress import crowd, faults
from tests.support.machine import Machine

_INSIDE = "STRESS_HAS_OWN_MOUNTS"

parser = argparse.ArgumentParser("python -m stress", description="See docs/stress.md.")
parser.add_argument("--only", choices=["crowd", "faults"])
parser.add_argument("--handover", action="append", choices=[*faults.HANDOVERS, "portable"])
parser.add_argument("--launches", type=int, default=500)
parser.add_argument("--at-once", type=int, default=50)
parser.add_argument("--operations", type=int, default=2000)
parser.add_argument("--worktrees", type=int, default=20)
parser.add_argument("--seed", type=int, default=1)
given = parser.parse_args()

if not os.environ.get(_INSIDE):  # The disk that fills up is a small tmpfs, which only this run sees.
    again = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", "stress", *sys.argv[1:]]
    os.execvpe(again[0], again, {**os.environ, _INSIDE: "1"})


def run(title, handover, work, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "none", folder], check=True)
        machine, began = Machine(Path(folder)), time.monotonic()
        machine.use_handover(handover)
        try:
            result = work(machine, handover, *arguments)
        finally:
            machine.close()
            subprocess.run(["umount", "--lazy", folder], check=True)
    print(f"{title}, {handover}: no violation in {time.monotonic() - began:.0f} s; {result}", flush=True)


signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
for handover in given.handover or faults.HANDOVERS:
    if given.only != "faults":
        run("crowd", handover, crowd.run, given.launches, given.at_once)
    if given.only != "crowd":
        run(f"faults, seed {given.seed}", handover, faults.run, given.operations, given.worktrees, given.seed)
