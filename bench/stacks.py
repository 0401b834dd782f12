"""starting, restarting and stopping stacks, and what they cost while they run"""

import time

import psutil

from bench import instant
from bench.harness import timed
from bench.instant import HONCHO, until_listening

IDLE_SECONDS = 30


def launcher_processes(front):
    """The launcher's own, not its children."""
    first = psutil.Process(front.pid)
    return [process for process in [first, *first.children(recursive=True)] if process.name() == first.name()]


def memory(front):
    time.sleep(2)
    return sum(process.memory_full_info().pss for process in launcher_processes(front)) / 2**20


def idle_share(front):
    def seconds_used():
        tasks = [
            f"/proc/{p.pid}/task/{thread.id}/schedstat"
            for p in launcher_processes(front)
            for thread in p.threads()
        ]
        return sum(int(open(path).read().split()[0]) for path in tasks) / 1e9

    time.sleep(5)
    before = seconds_used()
    time.sleep(IDLE_SECONDS)
    return 100 * (seconds_used() - before) / IDLE_SECONDS


def measure(bench):
    program = instant.build(bench.machine)
    shops = {
        n: bench.machine.repository(f"s{n}", {"Procfile": instant.procfile(program, n)}) for n in (1, 10, 100)
    }
    for count, rounds in ((10, 15), (100, 3)):
        shop, launchers = shops[count], {"wtrun": ("wtrun", "up"), "honcho": HONCHO}
        found = bench.medians(
            {name: until_listening(shop, *argv, count=count) for name, argv in launchers.items()}, rounds
        )
        bench.report(f"up, until {count} listen", found.pop("wtrun"), against=found, aim="1" * (count == 10))
        steps = ("up -d", "restart s0", "down")
        for words, seconds in bench.medians(
            {w: timed(shop, "wtrun", *w.split()) for w in steps}, rounds
        ).items():
            bench.report(f"{words}, with {count} services", seconds)

    if psutil.LINUX:
        single = ("wtrun", "api", "--", program)
        honcho = until_listening(shops[1], *HONCHO, meanwhile=memory)()
        one = until_listening(shops[1], *single, meanwhile=memory)()
        bench.report("memory for one service (PSS)", one, "MiB", against={"honcho": honcho}, aim="20 MiB")
        one, ten = (until_listening(shops[n], "wtrun", "up", count=n, meanwhile=memory)() for n in (1, 10))
        bench.report("memory for each further service", (ten - one) / 9, "MiB", aim="6 MiB")
        share = until_listening(shops[10], "wtrun", "up", count=10, meanwhile=idle_share)() / 10
        bench.report("idle, for each service", share, "% core", aim="0.1")
