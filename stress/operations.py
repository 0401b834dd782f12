"""What users do, and what goes wrong. Each operation waits for its own effect."""

import errno
import json
import os
import signal
import time
from contextlib import contextmanager

from stress.world import NAMES, send
from tests.support.waiting import is_alive, until, until_gone

WEIGHTS = {}


def operation(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def _running(world, chance):
    if not world.services:
        launch(world, chance)
    return world.services[chance.choice(sorted(world.services))]


def _vacancy(world, chance):
    places = [(checkout, name) for checkout in world.checkouts for name in NAMES]
    if len(world.services) == len(places):
        down(world, chance)
    return chance.choice([(c, name) for c, name in places if (str(c.path), name) not in world.services])


def _restart(world, service):
    (record,) = service.checkout.json("restart", service.name)["services"]
    assert record["port"] == service.record["port"], "a restart changed the port"
    until_gone(service.record["pid"], service.server)
    world.expect(service.checkout, record, service.front)


def _down(world, service):
    service.checkout.wtrun("down", service.name)
    assert not is_alive(service.server), "down returned before the tree was empty"
    world.expect_gone(service)


def _take_stock(world, checkout, name):
    """After a race that either side may win."""

    def settled():
        record = checkout.service(name)
        return [record] if not record or record["state"] == "ready" else None

    if record := until(settled, f"{name} to be ready or gone")[0]:
        world.expect(checkout, record)


@operation(20)
def launch(world, chance):
    checkout, name = _vacancy(world, chance)
    world.expect(checkout, checkout.json("run", name, "-d")["service"])


@operation(20)
def launch_in_front(world, chance):
    checkout, name = _vacancy(world, chance)
    front = checkout.start("wtrun", "run", name, "--json")
    return world.expect(checkout, json.loads(front.out.expect(r"\{.*\n")[0])["service"], front)


@operation(8)
def up(world, chance):
    checkout = chance.choice(world.checkouts)
    for record in checkout.json("up", "-d")["services"]:
        if (record["worktree"], record["service"]) not in world.services:
            world.expect(checkout, record)


@operation(8)
def restart(world, chance):
    _restart(world, _running(world, chance))


@operation(8)
def down(world, chance):
    _down(world, _running(world, chance))


@operation(16)
def kill(world, chance):
    service = _running(world, chance)
    supervisor, shell, server = service.pids
    victims = [[supervisor], [shell], [server]]
    if service.front:
        victims += [[service.front.pid], [supervisor, service.front.pid]]
    chosen = chance.choice(victims)
    send(chosen, signal.SIGSTOP)  # So that neither of two can act on the other's death.
    send(chosen)
    until_gone(*chosen)
    if supervisor in chosen and (not service.front or service.front.pid in chosen):
        world.main.ps()  # Nobody is left to stop the tree but the next command.
    world.expect_gone(service)


@operation(6)
def kill_during_start(world, chance):
    checkout, name = _vacancy(world, chance)
    before = {process.pid for process in world.machine.processes()}
    front = checkout.start("wtrun", "run", name, *chance.choice([[], ["-d"]]))
    time.sleep(chance.uniform(0.03, 0.2))
    started = [process.pid for process in world.machine.processes() if process.pid not in before]
    send([front.pid, *(pid for pid in started if chance.getrandbits(1))])
    front.finish()
    checkout.wtrun("down", name)  # It may have detached in time.
    until(lambda: not checkout.service(name), f"{name} to go")


@operation(6)
def suspend(world, chance):
    service = _running(world, chance)
    everyone = [*service.pids, *([service.front.pid] if service.front else [])]
    stopped = chance.sample(everyone, chance.randint(1, len(everyone)))
    send(stopped, signal.SIGSTOP)
    assert service.checkout.service(service.name)["pid"] == service.record["pid"]
    send(everyone[3:], signal.SIGCONT)  # The user's shell does this, with `fg`.
    chance.choice([_down, _restart, lambda *_: send(stopped, signal.SIGCONT)])(world, service)


@operation(4)
def race(world, chance):
    checkout, name = _vacancy(world, chance)
    commands = [["run", name, "-d"], ["run", name, "-d"], ["down", name], ["restart", name], ["gc"]]
    rivals = []
    for words in chance.sample(commands, 4):
        rivals.append(checkout.start("wtrun", *words))
        time.sleep(chance.uniform(0, 0.06))
    for rival in rivals:
        rival.finish()
        assert "Traceback" not in rival.err.text, rival.err.text
    _take_stock(world, checkout, name)


@operation(2)
def reuse_pids(world, chance):
    """A dead launch's record comes to name processes that are not its own."""
    service = _running(world, chance)
    path = world.record_file(service)
    everyone = [*([service.front.pid] if service.front else []), *service.pids]
    send(everyone, signal.SIGSTOP)
    send(reversed(everyone))  # Children first: a stopped group that loses its parent is woken.
    world.expect_gone(service)
    record, pids = json.loads(path.read_text()), [bystander.pid for bystander in world.bystanders]
    record["supervisor"][0], record["pid"] = pids[:2]
    record["tree"] = [[pid, started] for pid, (_, started) in zip(pids[1:], record["tree"], strict=False)]
    path.write_text(json.dumps(record))
    service.checkout.wtrun("down", service.name)


@operation(2)
def remove_worktree(world, chance):
    place = chance.randrange(1, len(world.checkouts))
    old = world.checkouts[place]
    world.main.git("worktree", "remove", "--force", old.path)
    world.checkouts[place] = world.main.worktree(f"b{chance.getrandbits(48):x}", old.path)
    for service in world.here(old):
        world.expect_gone(service)
    if chance.getrandbits(1):
        world.main.wtrun("gc")


@contextmanager
def _disk_filled(world):
    filler = world.machine.folder / "filler"
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
    try:
        yield
    finally:
        filler.unlink()


@operation(3)
def fill_disk(world, chance):
    checkout, name = _vacancy(world, chance)
    service = _running(world, chance)
    with _disk_filled(world):
        if (str(checkout.path), name) != service.key:
            refused = checkout.wtrun("run", name, "-d", status=125)
            assert "No space left" in refused.stderr, refused.stderr
        chance.choice([_down, _restart])(world, service)
        world.check()


@operation(3)
def truncate_record(world, chance):
    service = _running(world, chance)
    path = world.record_file(service)
    os.truncate(path, chance.randrange(len(path.read_text().rstrip())))
    follow_up = chance.choice(["nothing", "launch", "down"])
    if follow_up == "down":
        _down(world, service)
    elif follow_up == "launch":
        again = service.checkout.json("run", service.name, "-d")["service"]
        assert again["pid"] == service.record["pid"], "a damaged record let a second instance start"


@operation(2)
def truncate_assignments(world, chance):
    _running(world, chance)
    path = world.state / "ports.json"
    os.truncate(path, chance.randrange(path.stat().st_size + 1))
    launch(world, chance)


@operation(2)
def meet_newer_state(world, chance):
    _running(world, chance)
    checkout, name = _vacancy(world, chance)
    path = world.state / chance.choice(["ports.json", "live/main@newer.json"])
    before = path.read_bytes() if path.exists() else None
    path.write_text(newer := '{"version": 99}')
    refused = checkout.wtrun("run", name, "-d", status=None)
    assert refused.returncode and "newer wtrun" in refused.stderr, refused.stderr
    assert path.read_text() == newer, "a newer wtrun's file was changed"
    path.unlink() if before is None else path.write_bytes(before)
