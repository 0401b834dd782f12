"""Reserving is binding: who gets a port, and who cannot."""

import errno
import os
import socket

import pytest

from tests.support.machine import PROGRAMS, PYTHON, SERVER
from tests.support.ports import fixed_port
from tests.support.scripts import program, resume
from tests.support.waiting import ask, fetch, until


def start_rival(checkout, port):
    return checkout.start(PYTHON, PROGRAMS / "rival.py", port)


def test_a_port_is_kept_across_restarts_and_known_before_the_start(shop, handover):
    first = shop.launch("api")
    assert ask(first["url"])
    shop.wtrun("down")
    cart = shop.worktree("cart")
    promised = cart.wtrun("url", "api").stdout.strip()
    assert shop.launch("api")["url"] == first["url"] != promised == cart.launch("api")["url"]


def test_a_rival_never_gets_the_port_through_start_up_and_reloads_under_intercept(shop):
    own = fixed_port()
    body = f"pause('starting')\nfor _ in range(300): listen({own}).close()\nserve(listen({own}))"
    front = shop.start("wtrun", "api", "--", *program(body))
    front.out.expect("starting")
    rival = start_rival(shop, shop.service("api")["port"])
    rival.out.expect("trying")
    resume(front, "starting")
    assert ask(front.url())["pid"] == shop.service("api")["pid"]
    assert "won" not in rival.out.text


@pytest.mark.parametrize("kind", ["intercept", "inherit"])
def test_a_rival_never_gets_the_port_through_restarts(shop, kind):
    record = shop.launch("api", *SERVER, *(["fd"] if kind == "inherit" else []), flags=["--handover", kind])
    rival = start_rival(shop, record["port"])
    rival.out.expect("trying")
    for _ in range(3):
        (again,) = shop.json("restart", "api")["services"]
        assert ask(record["url"])["pid"] == again["pid"]
    assert "won" not in rival.out.text


@pytest.mark.parametrize("kind", ["lease", "portable"])
@pytest.mark.parametrize("child_binds", [True, False])
def test_a_port_lost_under_lease_is_never_reported_ready(shop, kind, child_binds):
    shop.machine.use_handover(kind)
    body = "if not os.path.exists('lost'): pause('starting')\nserve(listen())"
    front = shop.start("wtrun", "api", "--", *program(body))
    pid = int(front.out.expect(r"starting (\d+)\n")[1])
    lost = shop.service("api")["port"]
    shop.write("lost", "")
    rival = start_rival(shop, lost)
    rival.out.expect("won")
    if child_binds:
        shop.run("sh", "-c", f"kill -USR1 {pid}", status=None)

    answer = ask(front.url())
    record = shop.service("api")
    assert record["port"] != lost and answer["env"]["PORT"] == str(record["port"])
    assert answer["pid"] == record["pid"] != rival.pid


def test_a_second_listener_of_the_childs_is_refused_as_without_wtrun(shop):
    own = fixed_port()
    body = f"first = listen({own})\ntry: listen({own})\nexcept OSError as error: sys.exit(error.errno)"
    shop.wtrun("api", "--", *program(body), status=errno.EADDRINUSE)


def test_a_rival_that_shares_by_so_reuseport_is_detected(shop):
    body = "first = listen()\npause('up')\nsecond = listen('0')\npause('done')"
    front = shop.start("wtrun", "api", "--", *program(body))
    front.url()
    with socket.create_server(("127.0.0.1", shop.service("api")["port"]), reuse_port=True):
        resume(front, "up")
        front.err.expect("another program listens")
        assert shop.service("api")["state"] == "starting"


def test_a_promised_port_that_a_stranger_holds_is_given_up_aloud(shop, handover):
    port = shop.launch("api")["port"]
    shop.wtrun("down")
    stranger = shop.start(*SERVER, port)
    until(lambda: fetch(f"http://127.0.0.1:{port}"))
    result = shop.wtrun("api", "-d", "--", *SERVER)
    assert f"pid {stranger.pid}" in result.stderr and shop.service("api")["port"] != port


def test_pin(shop, handover):
    port = fixed_port()
    assert shop.launch("api", flags=["--pin", port])["port"] == port
    assert shop.exported()["API_PORT"] == str(port)
    refused = shop.machine.repository("other").wtrun("x", "--pin", port, "--", "true", status=125)
    assert f"api of {shop.path}" in refused.stderr


def test_a_full_range_and_ports_that_browsers_refuse(shop):
    port = fixed_port()
    assert shop.launch("a", env={"WTRUN_PORT_RANGE": f"{port}-{port}"})["port"] == port
    for ports in (f"{port}-{port}", "6665-6669"):
        assert (
            "is in use" in shop.wtrun("b", "--", "true", env={"WTRUN_PORT_RANGE": ports}, status=125).stderr
        )


def test_the_relay_carries_large_bodies_both_ways_and_half_closes(shop):
    own = fixed_port()
    body = f"""
listener = listen({own})
while True:
    connection = listener.accept()[0]
    connection.sendall(connection.makefile("rb").read()[::-1])
    connection.close()
"""
    record = shop.launch("echo", *program(body), flags=["--handover", "lease", "--port", own])
    data = os.urandom(8 << 20)
    with socket.create_connection(("127.0.0.1", record["port"])) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == data[::-1]
