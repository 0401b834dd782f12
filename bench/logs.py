"""relaying and storing output"""

import subprocess
import time
from contextlib import suppress

import psutil

from bench.harness import timed
from tests.support.machine import PYTHON

LINE = "2027-01-01 12:00:00 INFO GET /api/products/%07g 200 in 12 ms"


def peak_memory(shop, megabytes):
    shop.write("Procfile", f"a: yes '{LINE}' | head -c {megabytes}000000")
    front, peak = shop.start("wtrun", "up", stdout=subprocess.DEVNULL), 0
    while front.poll() is None:
        with suppress(psutil.Error):
            first = psutil.Process(front.pid)
            peak = max(peak, sum(process.memory_info().rss for process in [first, *first.children()]))
        time.sleep(0.01)
    return peak / 2**20


def measure(bench):
    shop = bench.machine.repository()
    shop.write("chatty.py", f"import os\nfor n in range(200_000): os.write(1, b'{LINE}\\n' % n)")
    writers = {"in blocks": f"seq -f '{LINE}' 200000", "a write for each": f"{PYTHON} -S chatty.py"}
    for how, command in writers.items():
        shop.write("Procfile", f"a: {command}")
        contenders = {"wtrun": timed(shop, "wtrun", "up"), "honcho": timed(shop, "honcho", "start")}
        found = bench.medians({**contenders, "the child alone": timed(shop, "sh", "-c", command)}, 3)
        bench.report(f"200,000 lines, {how}", found.pop("wtrun"), against=found, aim="0.07")

    against = {"100 MB": peak_memory(shop, 100)}
    bench.report(
        "peak memory (RSS) while 1 GB passes", peak_memory(shop, 1000), "MiB", against=against, aim="1"
    )
    counts = {count: timed(shop, "wtrun", "logs", "a", "-n", count) for count in (100, 1000, 100_000)}
    for count, seconds in bench.medians(counts, 15).items():
        bench.report(f"logs -n {count:,}, of a full log", seconds)
