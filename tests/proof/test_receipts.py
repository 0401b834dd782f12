import json

import pytest

from tests.proof.projects import GET, append, by_name, held_gate, toml, two_tier
from tests.support import ports
from tests.support.machine import PYTHON, SERVER, SERVER_LINE
from tests.support.waiting import ask, fetch, until


def exec_receipt(checkout, *words, status=0):
    path = checkout.machine.folder / "receipt.json"
    checkout.wtrun("exec", "--receipt", path, *words, status=status)
    return json.loads(path.read_text())


def test_the_tree_is_the_one_that_git_would_write_and_nothing_is_written(shop):
    shop.commit({"wtrun.toml": toml(gates_one={"command": "true"}), "edited": "1", "gone": "1", "file": "1"})
    assert shop.json("check")["code"]["tree"] == shop.git("rev-parse", "HEAD^{tree}")
    shop.write("edited", "staged")
    shop.git("add", "edited")
    shop.write("edited", "2")
    (shop.path / "gone").unlink()
    (shop.path / "file").unlink()
    shop.write("file/now a folder", "1")
    (shop.path / "link").symlink_to("edited")
    before = shop.git("count-objects"), (shop.path / ".git/index").read_bytes()
    code = shop.json("check")["code"]
    assert (shop.git("count-objects"), (shop.path / ".git/index").read_bytes()) == before
    assert code["dirtyFiles"] == ["edited", "file", "file/now a folder", "gone", "link"]
    assert (code["dirty"], code["changedDuringRun"]) == (True, False)
    shop.git("add", "-A")
    assert code["tree"] == shop.git("write-tree")


def test_an_edit_that_git_was_told_to_overlook_is_in_the_tree(shop):
    shop.commit({"settings": "1"})
    shop.git("update-index", "--assume-unchanged", "settings")
    shop.write("settings", "2")
    assert exec_receipt(shop, "true")["code"]["dirtyFiles"] == ["settings"]


@pytest.mark.parametrize(
    ("command", "changed", "rewritten"),
    [
        ("echo 2 > app", ["app"], []),
        ("touch new", ["new"], []),
        ("echo 2 > app; git commit -qam Edit", ["app"], []),
        ("git commit -qm Nothing --allow-empty", [], []),
        ("echo 2 > app; git checkout -q app", [], ["app"]),
    ],
)
def test_a_tree_that_changes_during_the_run(shop, command, changed, rewritten):
    shop.commit({"app": "1"})
    code = exec_receipt(shop, "sh", "-c", command)["code"]
    assert (code["changedFiles"], code["rewrittenFiles"]) == (changed, rewritten)
    assert code["changedDuringRun"] is bool(changed)


def test_exec_keeps_the_commands_output_and_status(machine, shop):
    path = machine.folder / "receipt.md"
    assert shop.wtrun("exec", "--receipt", path, "sh", "-c", "echo out; exit 5", status=5).stdout == "out\n"
    assert "| exec | failed | exited with status 5 |" in path.read_text()


def test_the_receipt_replaces_a_link_that_the_command_planted_and_may_go_to_a_stream(machine, shop):
    precious, path = shop.write("../precious", "mine"), machine.folder / "receipt.json"
    assert exec_receipt(shop, "ln", "-s", precious, path)["verdict"] == "passed"
    assert precious.read_text() == "mine"
    assert json.loads(shop.wtrun("exec", "--receipt", "/dev/stdout", "true").stdout)["verdict"] == "passed"


def test_the_receipt_does_not_follow_a_folder_that_the_command_turned_into_a_link(shop):
    precious = shop.write("../outside/receipt.json", "mine")
    (shop.path / "out").mkdir()
    flags = ("exec", "--receipt", "out/receipt.json", "--", "sh", "-c")
    shop.wtrun(*flags, "rmdir out && mkdir out")
    assert json.loads((shop.path / "out/receipt.json").read_text())["verdict"]
    assert (
        "no receipt was written" in shop.wtrun(*flags, "rmdir out && ln -s ../outside out", status=1).stderr
    )
    assert precious.read_text() == "mine"


def test_services_are_those_really_reached_and_those_that_they_reached(machine):
    own = ports.fixed_port()
    gates = {
        "gates_shallow": {"command": f'{GET} "$WEB_URL"', "needs": ["web"]},
        "gates_deep": {"command": f'{GET} "$WEB_URL/get/{own}"', "needs": ["web"]},
    }
    shop = two_tier(machine, services_api={"port": own}, **gates)
    shop.wtrun("up", "-d")
    receipt = shop.json("check", "deep")
    assert receipt["servicesBasis"] == "observed"
    assert list(by_name(receipt["services"])) == ["web", "api"]
    for row in receipt["services"]:
        live = shop.service(row["service"])
        assert all(row[key] == live[key] for key in ("worktree", "sha", "pid", "startedAt", "stale"))
    receipt = shop.json("check", "shallow")
    assert list(by_name(receipt["services"])) == ["web"]
    assert "never connected" in by_name(receipt["leftOut"])["api"]["reason"]


def test_without_intercept_services_are_marked_as_declared(machine):
    machine.use_handover("lease")
    shop = two_tier(machine, gates_page={"command": "true", "needs": ["web"]})
    receipt = shop.json("check")
    assert {row["service"]: row["basis"] for row in receipt["services"]} == {
        "api": "declared",
        "web": "declared",
    }
    assert "declared, not observed" in shop.wtrun("check").stdout


def test_a_test_aimed_at_another_worktrees_api_exits_0_and_is_caught(example):
    example.wtrun("up", "-d", "api")
    branch = example.worktree("break")
    server = (branch.path / "api/server.py").read_text()
    branch.write("api/server.py", server.replace("SELECT * FROM", "SELECT id FROM"))
    assert branch.json("check", "contract", status=1)["gates"][1]["exitStatus"] == 1

    aimed = f"API_URL={example.service('api')['url']} python3 -m tests.contract"
    append(branch, "wtrun.toml", toml(gates_aimed={"command": aimed, "needs": ["api"]}))
    receipt = branch.json("check", "aimed", status=1)
    gate, (api,) = receipt["gates"][-1], receipt["services"]
    assert (gate["status"], gate["exitStatus"]) == ("failed", 0)
    assert f"reached api of main ({example.path})" in gate["reason"]
    assert (api["foreign"], api["differs"]) == (True, ["api/server.py"])
    assert exec_receipt(branch, "sh", "-c", aimed)["verdict"] == "failed"
    assert branch.json("check", "aimed", "--use", "api=main")["services"][0]["borrowed"]


def test_a_wrong_server_behind_a_service_is_caught_even_if_it_is_not_wtruns(machine):
    port = ports.fixed_port()
    shop = two_tier(machine, gates_page={"command": f'{GET} "$WEB_URL/get/{port}"', "needs": ["web"]})
    shop.start(*SERVER, port)
    until(lambda: fetch(f"http://127.0.0.1:{port}"))
    shop.wtrun("check")
    reason = shop.worktree("other").json("check", status=1)["gates"][0]["reason"]
    assert reason.startswith("web reached a server of main")


def test_an_earlier_stray_connection_counts_only_while_it_is_open(machine):
    shop = two_tier(machine, gates_page={"command": f'{GET} "$WEB_URL"', "needs": ["web"]})
    shop.wtrun("up", "-d", "api")
    port, branch = shop.service("api")["port"], shop.worktree("other")
    branch.wtrun("up", "-d")
    assert ask(branch.service("web")["url"], f"/get/{port}")["cwd"] == str(shop.path)
    branch.wtrun("check")

    branch.wtrun("down", "web")
    pool = f"import socket, runpy; pool = socket.create_connection(('127.0.0.1', {port})); "
    branch.launch("web", PYTHON, "-c", f"{pool}runpy.run_path({SERVER[-1]!r}, run_name='__main__')")
    assert "web reached api of main" in branch.json("check", status=1)["gates"][0]["reason"]


def test_what_a_running_service_borrows_counts_until_its_code_changes_here(machine):
    own = ports.fixed_port()
    gate = {"command": f'{GET} "$WEB_URL/get/{own}"', "needs": ["web"]}
    shop = two_tier(machine, services_api={"port": own}, gates_page=gate)
    shop.wtrun("up", "-d", "api")
    branch = shop.worktree("other")
    branch.wtrun("up", "-d", "--use", "api=main")
    assert by_name(branch.json("check")["services"])["api"]["borrowed"]
    branch.write("api/code", "2")
    assert branch.json("check", status=3)["doubts"] == [
        "main's api is borrowed, but its code differs in api/code"
    ]


def test_workers_are_listed_if_they_consume_from_the_same_store(example):
    example.wtrun("up", "-d", "mailer")
    branch = example.worktree("other")
    assert exec_receipt(branch, "true")["data"]["workers"] == []
    (worker,) = exec_receipt(branch, "--use", "database=main", "true")["data"]["workers"]
    assert (worker["service"], worker["worktreeName"], worker["queue"]) == ("mailer", "main", "mail")


def test_a_workers_stray_connection_fails_the_gate_that_needs_it(machine):
    job, done = machine.folder / "job", machine.folder / "done"
    worker = {
        "command": f'until [ -s {job} ]; do sleep 0.02; done; {GET} "$(cat {job})"; touch {done}; sleep 99'
    }
    gate = {"command": f'echo "$TARGET" > {job}; until [ -e {done} ]; do sleep 0.02; done', "needs": ["jobs"]}
    shop = two_tier(machine, services_jobs={**worker, "worker": True}, gates_job=gate)
    shop.wtrun("up", "-d", "api")
    receipt = shop.worktree("other").json("check", env={"TARGET": shop.service("api")["url"]}, status=1)
    assert receipt["gates"][0]["reason"].startswith("jobs reached api of main")


def test_a_service_that_dies_during_a_gate_is_still_named(machine):
    command, begun, go = held_gate(machine)
    shop = two_tier(machine, gates_api={"command": f'{GET} "$API_URL"; {command}', "needs": ["api"]})
    running = shop.start("wtrun", "check", "--json")
    until(begun.exists)
    pid = shop.service("api")["pid"]
    shop.wtrun("down")
    go.touch()
    assert running.finish() == 0
    assert json.loads(running.out.text)["services"][0]["pid"] == pid


def test_names_stay_text_and_passwords_stay_out(machine):
    settings = toml(
        services_api={"command": SERVER_LINE}, gates_one={"command": "true hunter2", "needs": ["api"]}
    )
    env = "DATABASE_URL=postgresql://shop:hunter2@db.example.invalid/shop"
    shop = machine.repository(files={"wtrun.toml": settings, ".env": env})
    shop.git("switch", "-qc", "<b>|`x`@team")
    shop.write("[a](b)\n# title", "1")
    machine.use_handover("lease")
    markdown = shop.wtrun("check", "--markdown", "--receipt", "../receipt.json").stdout
    assert r"\<b\>\|\`x\`@&#8203;team" in markdown
    assert "\n# title" not in markdown and "[a](b)" not in markdown
    assert "hunter2" not in markdown + (machine.folder / "receipt.json").read_text()
