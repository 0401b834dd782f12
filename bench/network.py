"""what a handover adds to requests and connections"""

import http.client
import time

from bench import instant
from tests.support.machine import PYTHON
from tests.support.ports import fixed_port
from tests.support.waiting import fetch, until

NODE_SERVER = (
    "require('http').createServer((_, answer) => answer.end('hello')).listen(process.argv[1], '127.0.0.1')"
)
CONNECTS = """
import socket, statistics, sys, time
spans = []
for _ in range(2000):
    with socket.socket() as client:
        began = time.perf_counter()
        client.connect(("127.0.0.1", int(sys.argv[1])))
        spans.append(time.perf_counter() - began)
        client.recv(1)
print(statistics.median(spans))
"""


def request_rate(port, *, keep_alive, count=300):
    def contender():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        began = time.perf_counter()
        for _ in range(count):
            connection.request("GET", "/")
            connection.getresponse().read()
            if not keep_alive:
                connection.close()
        connection.close()
        return count / (time.perf_counter() - began)

    return contender


def measure(bench):
    shop = bench.machine.repository()
    if bench.has("node"):
        requests(bench, shop)
    program, own, other = instant.build(bench.machine), fixed_port(), fixed_port()
    shop.start(program, other)
    if shop.launch("api", program, own)["handover"] != "intercept":
        return

    def connects(port, *prefix):
        return lambda: float(shop.run(*prefix, PYTHON, "-c", CONNECTS, port).stdout)

    under_exec = ("wtrun", "exec", "--")
    kinds = {"passed through": connects(other, *under_exec), "routed": connects(own, *under_exec)}
    found = bench.medians({"bare": connects(other), **kinds}, 5)
    bench.report("a bare connect", found["bare"], "µs")
    for kind in kinds:
        bench.report(f"added to a connect, {kind}", found[kind] - found["bare"], "µs", aim="100 µs")


def requests(bench, shop):
    ports = {"bare": fixed_port()}
    shop.start("node", "-e", NODE_SERVER, ports["bare"])
    until(lambda: fetch(f"http://127.0.0.1:{ports['bare']}"))
    for kind in ("auto", "lease"):
        record = shop.launch(kind, "node", "-e", NODE_SERVER, fixed_port(), flags=["--handover", kind])
        ports[record["handover"]] = record["port"]
    if bench.has("socat"):  # A relay in C shows how much is owed to the extra hop alone.
        ports["socat"], behind = fixed_port(), fixed_port()
        shop.start("node", "-e", NODE_SERVER, behind)
        listen = f"TCP-LISTEN:{ports['socat']},fork,reuseaddr,nodelay,bind=127.0.0.1"
        shop.start("socat", listen, f"TCP:127.0.0.1:{behind},nodelay")
        until(lambda: fetch(f"http://127.0.0.1:{ports['socat']}"))
    for how, keep_alive in (("one connection", True), ("a connection each", False)):
        found = bench.medians(
            {name: request_rate(port, keep_alive=keep_alive) for name, port in ports.items()}, 100
        )
        against = {"bare": found.pop("bare")}
        for kind, rate in found.items():
            aim = {"lease": "0.7", "intercept": "0.98"}.get(kind, "")
            bench.report(f"requests under {kind}, {how}", rate, "/s", against=against, aim=aim)
