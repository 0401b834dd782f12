"""Starting and stopping a worktree's stack."""

import json
import os
import re
import signal

import pytest
import tomli_w

from tests.support.machine import SERVER_LINE, need
from tests.support.ports import fixed_port
from tests.support.waiting import ask, fetch, until

IDLE = "exec sleep 300"


def configure(checkout, **services):
    checkout.write("wtrun.toml", tomli_w.dumps({"services": services}).encode())


def by_name(records):
    return {record["service"]: record for record in records}


def fake(checkout, program, script):
    checkout.write(f"bin/{program}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_siblings_know_each_other_and_running_services_are_kept(shop, handover):
    configure(shop, api={"command": SERVER_LINE}, web={"command": SERVER_LINE})
    api = shop.json("up", "-d", "api")["services"][0]
    records = by_name(shop.json("up", "-d")["services"])
    assert records["api"]["pid"] == api["pid"]
    assert ask(api["url"])["env"]["WEB_URL"] == records["web"]["url"]
    assert ask(records["web"]["url"])["env"]["API_URL"] == api["url"]


@pytest.mark.parametrize("probe", [{"http": "/when/go"}, {"command": "test -e go"}, {"log": r"^warm \d+$"}])
def test_a_service_waits_for_its_needs_probe_and_others_do_not(shop, handover, probe):
    announce = r"(until [ -e go ]; do sleep 0.05; done; printf '\033[1mwarm\033[0m 1\n') &"
    api = {"command": f"{announce} exec {SERVER_LINE}", "ready": probe}
    configure(shop, api=api, web={"command": SERVER_LINE, "needs": ["api"]}, docs={"command": SERVER_LINE})
    up = shop.start("wtrun", "up", "-d")
    up.url("docs")
    until(lambda: shop.service("api")["url"])
    assert (shop.service("api")["state"], shop.service("web")["pid"]) == ("starting", None)
    shop.write("go", "")
    assert up.finish() == 0
    assert {record["state"] for record in shop.ps()} == {"ready"}


def test_a_failure_under_detach_stops_what_it_started_and_nothing_else(shop, handover):
    broken = {"command": "echo no such table; exit 4", "needs": ["api"]}
    configure(shop, kept={"command": SERVER_LINE}, api={"command": SERVER_LINE}, broken=broken)
    shop.wtrun("up", "-d", "kept")
    assert "no such table" in shop.wtrun("up", "-d", status=4).stderr
    assert list(by_name(shop.ps())) == ["kept"]
    assert shop.wtrun("logs", "broken").stdout == "no such table\n"


def test_when_one_exits_the_rest_stop_dependants_first(shop, handover):
    def noting(name, pause, needs):
        command = f"trap 'sleep {pause}; echo {name} >> order; exit' TERM; {SERVER_LINE} & wait"
        return {"command": command, "needs": needs}

    stack = {"db": noting("db", 0, []), "api": noting("api", 0.1, ["db"]), "web": noting("web", 0.2, ["api"])}
    configure(shop, **stack, fuse={"command": SERVER_LINE})
    up = shop.start("wtrun", "up")
    up.url("web")
    fetch(up.url("fuse"), "/exit/7")
    assert up.finish() == 7
    assert (shop.path / "order").read_text().split() == ["web", "api", "db"]
    shop.machine.until_empty()


def test_restart_policies_and_can_exit(shop, handover):
    configure(
        shop,
        api={"command": SERVER_LINE, "restart": "on-failure"},
        web={"command": SERVER_LINE, "restart": "always"},
        once={"command": "exit 3", "can_exit": True},
    )
    up = shop.start("wtrun", "up")
    up.err.expect("once exited with status 3")
    for name, status in (("api", 1), ("web", 0)):
        url = up.url(name)
        fetch(url, f"/exit/{status}")
        until(lambda name=name: shop.service(name)["restarts"] and shop.service(name)["state"] == "ready")
        assert ask(url)["pid"]
    fetch(up.url("api"), "/exit/0")
    assert up.finish() == 0


def test_a_crash_loop_backs_off(shop):
    configure(shop, job={"command": "exit 1", "restart": "always", "listens": False})
    up = shop.start("wtrun", "up")
    up.err.expect(r"(?s)in 0\.1 s.*in 0\.2 s.*in 0\.4 s")
    up.terminate()
    assert up.finish() == -signal.SIGTERM


def test_down_of_one_service_leaves_the_rest(shop):
    configure(shop, api={"command": SERVER_LINE}, web={"command": SERVER_LINE})
    up = shop.start("wtrun", "up")
    up.url("web")
    shop.wtrun("down", "api")
    assert ask(up.url("web"))
    shop.wtrun("down")
    assert up.finish() == 0


def test_ctrl_c_stops_the_stack_and_a_second_one_hurries(shop, handover):
    shop.write("Procfile", f"web: {SERVER_LINE}\ndeaf: trap '' TERM; echo ignoring; {IDLE}\n")
    terminal = shop.terminal("wtrun", "up", "-t", "300")
    terminal.expect("ignoring")
    terminal.type("\x03")
    until(lambda: [record["state"] for record in shop.ps()] == ["stopping"])
    terminal.type("\x03")
    assert terminal.finish() == -signal.SIGINT
    shop.machine.until_empty()


@pytest.mark.parametrize("victim", ["front", "supervisor"])
def test_kill_9_leaves_nothing_of_a_stack(shop, handover, victim):
    shop.write("Procfile", f"web: {SERVER_LINE}\ncss: {IDLE}\n")
    up = shop.start("wtrun", "up")
    up.url("web")
    os.kill(up.pid if victim == "front" else shop.service("web")["supervisorPid"], signal.SIGKILL)
    shop.machine.until_empty()
    assert shop.ps() == []


def test_a_procfile_line_that_does_listen_gains_its_address(shop, handover):
    shop.write("Procfile", f"css: {IDLE}\nvite: {SERVER_LINE} {fixed_port()}\n")
    shop.wtrun("up", "-d")
    assert (shop.service("css")["state"], shop.service("css")["url"]) == ("running", None)
    url = until(lambda: shop.service("vite")["url"])
    assert ask(url) and shop.exported()["VITE_URL"] == url


def test_formation(shop):
    shop.write("Procfile", f"web: {SERVER_LINE}\ncss: {IDLE}\njs: {IDLE}\nworker: {IDLE}\nclock: {IDLE}\n")
    records = by_name(shop.json("up", "-d", "-m", "web=2,worker=1,js=0")["services"])
    assert list(records) == ["web.1", "web.2", "css", "worker"]
    for name in ("web.1", "web.2"):
        assert {"PS": name, "PORT": str(records[name]["port"])}.items() <= ask(records[name]["url"])[
            "env"
        ].items()
    assert shop.wtrun("url", "web").stdout.strip() == records["web.1"]["url"] != records["web.2"]["url"]
    assert len(shop.json("down", "web")["stopped"]) == 2
    assert "nearest is web" in shop.wtrun("up", "-m", "wbe=2", status=2).stderr
    assert "limit" in shop.wtrun("up", "-m", "web=100000", status=2).stderr


def test_foremans_flags_and_its_file_of_defaults(shop):
    base = fixed_port()
    shop.write("ops/Procfile.x", f"web: {SERVER_LINE}\n")
    shop.write("app/.env", "PLAIN=1\n")
    shop.write("a.env", "A=a\nB=a\n")
    shop.write("b.env", "B=b\n")
    shop.write(".foreman", f"procfile: ops/Procfile.x\nenv: a.env,b.env\nport: {base}\ncolor: true\n")
    for flags, folder in (([], "ops"), (["--root", "app"], "app")):
        (record,) = shop.json("up", "-d", *flags)["services"]
        answer = ask(record["url"])
        assert (record["port"], answer["cwd"]) == (base, f"{shop.path}/{folder}")
        assert [answer["env"].get(key) for key in ("A", "B", "PLAIN")] == ["a", "b", None]
        shop.wtrun("down")
    assert "no env file" in shop.wtrun("up", "-e", "missing.env", status=2).stderr


def test_a_base_port_pins_100_more_for_each_line(shop):
    base = fixed_port() % 100 + int(shop.machine.env["WTRUN_PORT_RANGE"].partition("-")[0])
    shop.write("Procfile", f"web: {SERVER_LINE}\nworker: {IDLE}\napi: {SERVER_LINE} $PORT\n")
    records = shop.json("up", "-d", "-p", base, "-m", "web=2")["services"]
    assert [record["port"] for record in records] == [base, base + 1, base + 200]


def test_a_rails_procfile_in_three_worktrees(shop):
    own = fixed_port()
    fake(shop, "rails", f'[ "$1" = server ] && exec {SERVER_LINE} "$3"\nexec cat')
    procfile = f"web: env RUBY_DEBUG_OPEN=true bin/rails server -p {own}\ncss: bin/rails tailwindcss:watch\n"
    shop.commit({"Procfile.dev": procfile, "Procfile": "web: exit 1\n"})
    for checkout in (shop, shop.worktree("a"), shop.worktree("b")):
        records = by_name(checkout.json("up", "-d")["services"])
        assert ask(records["web"]["url"], f"/get/{own}")["cwd"] == str(checkout.path)
    assert sorted(record["state"] for record in shop.ps()) == ["ready"] * 3 + ["running"] * 3


def test_a_django_procfile_with_celery(shop, handover):
    shop.run("django-admin", "startproject", "site_", ".")
    lines = ["release: python manage.py migrate", "web: python manage.py runserver 127.0.0.1:$PORT"]
    lines += ["worker: celery -A site_ worker", "beat: celery -A site_ beat"]
    shop.write("Procfile", "\n".join(lines))
    result = shop.wtrun("up", "-d", "--json")
    (web,) = json.loads(result.stdout)["services"]
    assert "Django" in fetch(web["url"])
    (line,) = [line for line in result.stderr.splitlines() if "left out" in line]
    assert "wtrun up worker beat" in line and "--workers" in line
    assert re.search(r"release \| +Applying auth", shop.wtrun("up", "release").stdout)


def test_a_heroku_node_procfile(shop, handover):
    need("npm")
    shop.write("package.json", json.dumps({"scripts": {"start": "node index.js"}}))
    shop.write(
        "index.js", "require('http').createServer((_, r) => r.end('hi')).listen(process.env.PORT || 5006)"
    )
    shop.write("Procfile", "web: npm start\nworker: node worker.js\n")
    (web,) = shop.json("up", "-d")["services"]
    assert fetch(web["url"]) == "hi"


def test_a_hundred_services(shop):
    shop.write("Procfile", "".join(f"s{number}: exec {SERVER_LINE} $PORT\n" for number in range(100)))
    records = json.loads(shop.run("sh", "-c", "ulimit -Sn 256; wtrun up -d --json").stdout)["services"]
    assert len(records) == 100 and all(ask(record["url"])["pid"] == record["pid"] for record in records)
    shop.wtrun("down")
    shop.machine.until_empty()
