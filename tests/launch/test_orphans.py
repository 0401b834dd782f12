"""Nothing is left behind, whatever dies, and nothing else is touched."""

import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.machine import PYTHON, ROOT, SERVER, SERVER_LINE
from tests.support.ports import fixed_port
from tests.support.waiting import ask, fetch, is_alive, until, until_gone

pytestmark = pytest.mark.usefixtures("handover")

ESCAPISTS = f"setsid sleep 301 & (sleep 302 &); exec {SERVER_LINE}"


def sleepers(machine):
    return [process for process in machine.processes() if process.info["name"] == "sleep"]


def test_term_then_kill_until_the_tree_is_empty_and_only_then_the_record_goes(shop):
    script = "(trap '' TERM; echo deaf; exec sleep 300) & wait"
    front = shop.start("wtrun", "x", "-t", "300", "--", "sh", "-c", script)
    front.out.expect("deaf")
    front.terminate()
    until(lambda: shop.service("x")["state"] == "stopping")
    until(lambda: sleepers(shop.machine))[0].kill()
    front.finish()
    assert shop.ps() == []

    front = shop.start("wtrun", "x", "-t", "0.2", "--", "sh", "-c", script)
    front.out.expect("deaf")
    shop.wtrun("down")
    assert not sleepers(shop.machine) and shop.ps() == []


@pytest.mark.parametrize("victim", ["down", "front", "supervisor", "group", "child", "both"])
def test_escaping_grandchildren_go_too(shop, victim):
    front = shop.start("wtrun", "api", "--", "sh", "-c", ESCAPISTS)
    url, record = front.url(), shop.service("api")
    until(lambda: len(sleepers(shop.machine)) == 2)
    pids = {
        "front": front.pid,
        "supervisor": record["supervisorPid"],
        "group": -front.pid,
        "child": record["pid"],
    }
    if victim == "down":
        shop.wtrun("down")
    elif victim == "both":
        for number in (signal.SIGSTOP, signal.SIGKILL):
            os.kill(record["supervisorPid"], number)
            os.kill(front.pid, number)
        until_gone(front.pid, record["supervisorPid"])
        assert shop.ps() == []
    else:
        os.kill(pids[victim], signal.SIGKILL)

    shop.machine.until_empty()
    assert shop.ps() == []
    assert shop.launch("api")["url"] == url


def test_a_killed_supervisor_is_reported_as_wtruns_failure(shop):
    front = shop.start("wtrun", "api", "--", *SERVER)
    front.url()
    os.kill(shop.service("api")["supervisorPid"], signal.SIGKILL)
    assert front.finish() == 125
    assert "supervisor of api was killed" in front.err.text


def test_the_next_launch_clears_up_after_a_detached_supervisor(shop):
    first = shop.launch("api", "sh", "-c", ESCAPISTS)
    os.kill(first["supervisorPid"], signal.SIGKILL)
    until_gone(first["supervisorPid"])
    second = shop.launch("api")
    assert second["port"] == first["port"] and not is_alive(first["pid"]) and not sleepers(shop.machine)


def test_kill_at_random_moments_of_start_up(shop):
    chance = random.Random(7)
    began = time.monotonic()
    shop.launch("api")
    span = time.monotonic() - began
    shop.wtrun("down")
    for _ in range(12):
        front = shop.start("wtrun", "api", "--", "sh", "-c", ESCAPISTS)
        time.sleep(chance.uniform(0.2, 1) * span)  # The moment is the input here, not a wait.
        everyone = psutil.process_iter(["name", "ppid"])
        supervisors = [p.pid for p in everyone if p.info["ppid"] == front.pid and p.info["name"] != "git"]
        with suppress(ProcessLookupError):
            os.kill(chance.choice([front.pid, -front.pid, *supervisors]), signal.SIGKILL)
        front.terminate()
        front.finish()
        shop.machine.until_empty()
        assert shop.ps() == []
    assert ask(shop.launch("api")["url"])["cwd"] == str(shop.path)


def test_a_stale_record_whose_pids_are_now_anothers_sends_no_signal(shop):
    shop.launch("api")
    (path,) = (shop.path / ".git/wtrun/live").glob("*.json")
    record = json.loads(path.read_text())
    shop.wtrun("down")
    bystander = shop.start("sleep", "300")
    started = record["supervisor"][1] - 1
    reused = {
        "pid": bystander.pid,
        "supervisor": [bystander.pid, started],
        "tree": [[bystander.pid, started]],
    }
    path.write_text(json.dumps(record | reused))

    shop.wtrun("down")
    assert shop.ps() == [] and not path.exists()
    assert bystander.poll() is None


def test_a_service_stops_when_its_worktree_is_removed(shop):
    cart = shop.worktree("cart")
    record = cart.launch("api")
    shop.git("worktree", "remove", cart.path)
    until_gone(record["pid"], record["supervisorPid"])
    assert shop.ps() == []


def test_it_stops_even_if_wtrun_itself_was_installed_in_that_worktree(shop, handover):
    cart = shop.worktree("cart")
    shutil.copytree(ROOT / "wtrun", cart.path / "venv/wtrun")
    cart.launch("api", env={"PYTHONPATH": cart.path / "venv"})
    shop.git("worktree", "remove", "--force", cart.path)
    shop.machine.until_empty()
    assert not list(shop.path.glob(".git/wtrun/live/*"))


def test_a_suspended_supervisor_still_stops(shop):
    record = shop.launch("api")
    os.kill(record["supervisorPid"], signal.SIGSTOP)
    shop.wtrun("down")
    shop.machine.until_empty()


def test_the_users_browser_is_left_alive_and_able_to_connect(shop):
    port = fixed_port()
    shop.machine.checkout("elsewhere").start(*SERVER, port)
    until(lambda: fetch(f"http://127.0.0.1:{port}"))
    browser = f"""#!{PYTHON}
import os, signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
open("browser.tmp", "w").write(str(os.getpid()))
os.rename("browser.tmp", "browser.pid")
signal.sigwait([signal.SIGUSR1])
socket.create_connection(("127.0.0.1", {port}))
open("connected", "w")
"""
    shop.write("firefox", browser).chmod(0o755)
    shop.launch("web", "sh", "-c", f"setsid ./firefox & exec {SERVER_LINE}")
    until((shop.path / "browser.pid").exists)
    shop.wtrun("down")

    os.kill(int((shop.path / "browser.pid").read_text()), signal.SIGUSR1)
    until((shop.path / "connected").exists)
    until(lambda: len(shop.machine.processes()) == 1, "the supervisor to follow the browser")
