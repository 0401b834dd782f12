"""Ready means that the child's own tree listens."""

import json

import pytest

from tests.support.machine import PYTHON, SERVER, SERVER_LINE, need
from tests.support.ports import fixed_port
from tests.support.scripts import program, resume
from tests.support.waiting import ask, fetch, until


def test_the_record_has_the_promised_fields(shop, handover):
    cart = shop.worktree("feature/cart")
    front = cart.start("wtrun", "api", "--", *SERVER)
    url = front.url()
    document = shop.json("ps")
    (record,) = document["services"]
    assert document["version"] == 1
    assert record | {"startedAt": None} == record | {
        "service": "api",
        "worktree": str(cart.path),
        "branch": "feature/cart",
        "dirty": False,
        "sha": cart.git("rev-parse", "HEAD"),
        "pid": ask(url)["pid"],
        "startedAt": None,
        "state": "ready",
        "handover": handover,
        "url": f"http://127.0.0.1:{record['port']}",
    }
    assert 20000 <= record["port"] <= 32767
    assert front.err.text == f"wtrun: api is ready at {url} (worktree {record['worktreeName']})\n"


def test_a_probe_that_listens_and_closes_is_not_the_service(shop, handover):
    body = "for _ in range(3): listen().close()\npause('probed')\nserve(listen())"
    front = shop.start("wtrun", "api", "--", *program(body))
    front.out.expect("probed")
    assert "not listening" in shop.wtrun("wait", "api", "--timeout", "0.3", status=1).stderr
    assert "ready" not in front.err.text
    resume(front, "probed")
    assert ask(front.url())


def test_a_reloader_keeps_its_port_through_the_gap(shop, handover):
    body = "first = listen()\npause('first')\nfirst.close()\npause('gap')\nserve(listen())"
    front = shop.start("wtrun", "api", "--", *program(body))
    url = front.url()
    resume(front, "first")
    front.out.expect("gap")
    record = shop.service("api")
    assert record["state"] == "starting"
    shop.machine.repository("other").wtrun("x", "--pin", record["port"], "--", "true", status=125)
    resume(front, "gap")
    assert shop.json("wait", "api")["services"][0]["url"] == url and ask(url)


def test_a_child_on_ipv6_only_is_reached_by_its_url_and_by_its_siblings(shop, handover):
    record = shop.launch("api", *SERVER, "{port}", "::1")
    assert record["url"] == f"http://[::1]:{record['port']}"
    assert ask(record["url"])["pid"] == ask(shop.exported()["API_URL"])["pid"] == record["pid"]


def test_a_host_without_ipv6(shop, handover):
    inside = f"""
import fcntl, os, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
open("/proc/sys/net/ipv6/conf/all/disable_ipv6", "w").write("1")
os.execlp("sh", "sh", "-c", "wtrun api -d -- {SERVER_LINE} && {need("curl")} -s $(wtrun url api); wtrun down")
"""
    result = shop.run(need("unshare"), "--map-root-user", "--net", PYTHON, "-c", inside)
    assert json.loads(result.stdout)["cwd"] == str(shop.path)


def test_the_node_inspector_is_not_the_service(shop, handover):
    script = "require('http').createServer((_, answer) => answer.end('app')).listen(process.env.PORT)"
    record = shop.launch("api", need("node"), f"--inspect={fixed_port()}", "-e", script)
    assert fetch(record["url"]) == "app"


def test_a_metrics_port_opened_before_the_real_one(shop, handover):
    metrics = fixed_port()
    command = program(f"metrics = listen({metrics})\nserve(listen())")
    first = shop.launch("api", *command)
    assert ask(first["url"])["pid"] == first["pid"]
    assert (first["ownPort"], first["otherPorts"]) == (None, [metrics])

    shop.wtrun("down")
    assert shop.launch("api", *command)["restarts"] == 0


def test_a_branch_that_changes_the_port(shop, handover):
    old, new = fixed_port(), fixed_port()
    assert shop.launch("api", *SERVER, old)["ownPort"] == old
    cart = shop.worktree("cart")
    shop.wtrun("down")
    record = cart.launch("api", *SERVER, new)
    assert record["ownPort"] == new and ask(record["url"])["cwd"] == str(cart.path)


def test_declared_extra_ports_are_reserved_for_each_worktree(shop):
    own, hmr = fixed_port(), fixed_port()
    shop.commit({"wtrun.toml": f"[services.web]\nport = {own}\nports = {{ hmr = {hmr} }}\n"})
    command = program(f"main = listen({own})\nserve(listen({hmr}))")
    for checkout in (shop, shop.worktree("cart")):
        port = checkout.launch("web", *command)["ports"]["hmr"]
        assert checkout.exported()["WEB_HMR_PORT"] == str(port)
        assert json.loads(until(lambda port=port: fetch(f"http://127.0.0.1:{port}")))["cwd"] == str(
            checkout.path
        )


def test_a_slow_child_is_reported_and_left_running_in_the_foreground(shop, handover):
    front = shop.start(
        "wtrun", "api", "--ready-timeout", "0.2", "--", *program("pause('slow')\nserve(listen())")
    )
    front.err.expect("api is not listening")
    resume(front, "slow")
    assert ask(front.url())


def test_a_detached_launch_that_never_listens_fails_and_leaves_nothing(shop, handover):
    result = shop.wtrun("api", "-d", "--ready-timeout", "0.5", "--", "sleep", "300", status=125)
    assert "api is not listening" in result.stderr
    assert shop.ps() == []
    shop.machine.until_empty()


def test_a_detached_failure_gives_the_cause_and_the_logs_tail(shop, handover):
    result = shop.wtrun("api", "-d", "--json", "--", "sh", "-c", "echo Cannot find module; exit 3", status=3)
    assert result.stderr.splitlines() == [
        "wtrun: api exited with status 3 before it listened",
        "  last output: Cannot find module",
        "  full log: wtrun logs api",
    ]
    assert "before it listened" in json.loads(result.stdout)["error"]


def test_a_second_launch_never_makes_a_second_instance(shop, handover):
    fronts = [shop.start("wtrun", "api", "-d", "--json", "--", *SERVER) for _ in range(4)]
    assert [front.finish() for front in fronts] == [0] * 4
    assert len({json.loads(front.out.text)["service"]["pid"] for front in fronts}) == 1
    assert "another command" in shop.wtrun("api", "-d", "--", "sleep", "1", status=125).stderr
    assert "already running" in shop.wtrun("api", "--", *SERVER, status=125).stderr
    assert len(shop.ps()) == 1


def test_an_inner_wtrun_keeps_its_own_port(shop, handover):
    front = shop.start(
        "wtrun", "outer", "--", "wtrun", "api", "--handover", "auto", "--", *SERVER, fixed_port()
    )
    url = front.url("api")
    assert ask(url)["env"]["WTRUN_SERVICE"] == "api"
    shop.wtrun("wait", "outer", "--timeout", "1.5", status=1)
    assert shop.service("outer")["ownPort"] is None
    front.terminate()
    shop.machine.until_empty()


def test_a_script_that_calls_wtrun_under_the_same_name_is_one_launch(shop, handover):
    record = shop.launch("api", "sh", "-c", f"wtrun api -- {SERVER_LINE}")
    assert ask(record["url"])["env"]["PORT"] == str(record["port"])
    assert len(shop.ps()) == 1


def test_a_container_engines_listener_is_recorded_as_not_verified(shop):
    shop.write("docker", "#!/bin/sh\necho $PORT > wanted.tmp; mv wanted.tmp wanted; exec sleep 300").chmod(
        0o755
    )
    front = shop.start("wtrun", "db", "-d", "--", "./docker", "run", "-p", "{port}:5432")
    until((shop.path / "wanted").exists)
    shop.start(*SERVER, (shop.path / "wanted").read_text().strip())
    assert front.finish() == 0 and "not verified" in front.err.text
    record = shop.service("db")
    assert (record["handover"], record["state"], record["verified"]) == ("lease", "running", False)


@pytest.mark.parametrize("redirection", ["", "3</dev/null"])
def test_inherit_passes_a_listening_socket_as_fd_3(shop, redirection):
    front = shop.start("sh", "-c", f"exec wtrun api --handover inherit -- {SERVER_LINE} fd {redirection}")
    answer = ask(front.url())
    assert [answer["env"][f"LISTEN_{key}"] for key in ("FDS", "PID", "FDNAMES")] == [
        "1",
        str(answer["pid"]),
        "api",
    ]


def test_inherit_is_ready_only_once_the_child_accepts(shop):
    front = shop.start(
        "wtrun", "api", "--handover", "inherit", "--", *program("pause('idle')\nserve(listen('fd'))")
    )
    front.out.expect("idle")
    assert "accepted no connection" in shop.wtrun("wait", "api", "--timeout", "0.3", status=1).stderr
    resume(front, "idle")
    assert ask(front.url())
