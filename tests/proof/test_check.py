import json
import signal

import pytest

from tests.proof.projects import GET, append, by_name, held_gate, statuses, toml, two_tier
from tests.support.machine import need
from tests.support.waiting import ask, until


def project(machine, **gates):
    tables = {f"gates_{name}": gate for name, gate in gates.items()}
    return machine.repository(files={"wtrun.toml": toml(**tables), "src/app": "1"})


def test_gates_run_in_order_and_each_gets_its_status(machine):
    shop = project(
        machine,
        lint={"command": "echo first"},
        unit={"command": "echo second; exit 4"},
        browser={"command": "echo never", "requires": "false"},
        docs={"command": "echo never", "paths": ["docs"]},
        last={"command": "echo third", "requires": "true"},
    )
    result = shop.wtrun("check", "--json", status=1)
    receipt = json.loads(result.stdout)
    assert [line for line in result.stderr.splitlines() if "wtrun" not in line] == [
        "first",
        "second",
        "third",
    ]
    assert list(statuses(receipt).values()) == ["passed", "failed", "skipped", "not-run", "passed"]
    assert (receipt["version"], receipt["verdict"], receipt["gates"][1]["exitStatus"]) == (1, "failed", 4)
    assert receipt["integration"]["status"] == "not-run"
    assert list(by_name(receipt["leftOut"])) == ["browser", "docs"]
    assert statuses(shop.json("check", "--fail-fast", status=1))["last"] == "not-run"
    assert shop.json("check", "lint", "browser", status=3)["verdict"] == "incomplete"
    assert shop.json("check", "docs")["verdict"] == "passed"


def test_paths_choose_the_gates_unless_all_are_asked_for(machine):
    shop = project(machine, unit={"command": "false", "paths": ["src"]})
    assert "nothing was tested" in shop.wtrun("check").stdout
    shop.wtrun("check", "--all", status=1)
    shop.write("src/new", "1")
    shop.wtrun("check", status=1)


def test_a_gates_folder_environment_and_time_limit(machine):
    shop = project(machine, slow={"command": "trap 'exit 0' TERM; sleep 99 & wait", "timeout": 0.3})
    append(shop, "wtrun.toml", '[gates.here]\ncommand = "test -e $FILE"\ncwd = "src"\nenv = { FILE = "app" }')
    slow, here = shop.json("check", status=1)["gates"]
    assert (slow["status"], slow["reason"], here["status"]) == ("failed", "timed out", "passed")
    machine.until_empty()


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("", [], "there are no gates"),
        ("[gates.unit]\npaths = ['a']", [], "gates.unit has no command"),
        ("[gates.unit]\ncommand = 'true'", ["unti"], "the nearest is unit"),
        ("[gates.unit]\ncommand = 'true'\nneeds = ['api']", [], "api, which is not a service"),
        ("[gates.unit]\ncommand = 'true'", ["--receipt", "no/folder.json"], "cannot write the receipt"),
    ],
)
def test_mistakes_are_named_before_anything_runs(shop, settings, arguments, message):
    shop.write("wtrun.toml", settings)
    assert message in shop.wtrun("check", *arguments, status=2).stderr


def test_it_starts_only_what_a_gate_needs_and_stops_only_what_it_started(machine):
    def lists(name):
        return f"wtrun ps --json > {machine.folder / name}"

    def listed(name):
        return sorted(by_name(json.loads((machine.folder / name).read_text())["services"]))

    gates = {"api": ["api"], "web": ["web"], "lint": []}
    shop = two_tier(machine, **{f"gates_{n}": {"command": lists(n), "needs": gates[n]} for n in gates})
    shop.wtrun("check")
    assert [listed(name) for name in gates] == [["api"], ["api", "web"], []]
    machine.until_empty()
    shop.wtrun("up", "-d", "api")
    before = shop.ps()
    shop.wtrun("check", "web")
    assert shop.ps() == before


def test_a_service_that_cannot_start_fails_its_gate(machine):
    gates = {"gates_page": {"command": "true", "needs": ["web"]}, "gates_lint": {"command": "true"}}
    shop = two_tier(machine, services_web={"command": "echo hunter2; exit 7"}, **gates)
    result = shop.wtrun("check", "--json", status=1)
    page, lint = json.loads(result.stdout)["gates"]
    assert (page["status"], lint["status"]) == ("failed", "passed")
    assert "status 7" in page["reason"]
    assert "hunter2" in result.stderr and "hunter2" not in result.stdout
    machine.until_empty()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_check_leaves_no_process_and_no_verdict(machine, number):
    command, begun, _ = held_gate(machine)
    shop = two_tier(machine, gates_held={"command": command, "needs": ["web"]})
    old = shop.write("../receipt.json", '{"verdict": "passed"}')
    running = shop.start("wtrun", "check", "--receipt", old)
    until(begun.exists)
    running.send_signal(number)
    assert (running.finish(), running.out.text, old.exists()) == (-number, "", False)
    machine.until_empty()


def test_ctrl_c_on_a_terminal_runs_no_further_gate(machine):
    command, begun, _ = held_gate(machine)
    shop = two_tier(
        machine, gates_held={"command": command, "needs": ["web"]}, gates_next={"command": "true"}
    )
    terminal = shop.terminal("wtrun", "check")
    until(begun.exists)
    terminal.type("\x03")
    assert terminal.finish() == -signal.SIGINT
    assert "gate next" not in terminal.text
    machine.until_empty()


def test_it_works_where_the_git_folder_is_read_only(machine):
    shop = two_tier(machine, gates_api={"command": f'{GET} "$API_URL"', "needs": ["api"]})
    shop.write("api/code", "2")
    confined = [need("bwrap"), "--dev-bind", "/", "/", "--ro-bind", shop.path / ".git", shop.path / ".git"]
    receipt = json.loads(shop.run(*confined, "wtrun", "check", "--json").stdout)
    assert (receipt["code"]["dirtyFiles"], receipt["services"][0]["service"]) == (["api/code"], "api")


def test_two_checks_in_one_worktree_take_turns_with_its_services(machine):
    command, begun, go = held_gate(machine)
    shop = two_tier(machine, gates_held={"command": f'{command}; {GET} "$API_URL"', "needs": ["api"]})
    first = shop.start("wtrun", "check")
    until(begun.exists)
    second = shop.start("wtrun", "check")
    second.err.expect(f"waiting for the lock.*pid {first.pid}")
    go.touch()
    assert (first.finish(), second.finish()) == (0, 0)


def test_a_stale_service_makes_a_pass_incomplete(machine):
    shop = two_tier(machine, gates_api={"command": f'{GET} "$API_URL"', "needs": ["api"]})
    shop.wtrun("up", "-d", "api")
    shop.write("api/code", "2")
    receipt = shop.json("check", status=3)
    assert (receipt["services"][0]["stale"], receipt["services"][0]["changed"]) == (True, ["api/code"])
    assert "wtrun restart api" in receipt["doubts"][0]
    shop.wtrun("restart", "api")
    shop.wtrun("check")


@pytest.mark.parametrize("is_up", [False, True])
def test_fresh_db_gives_a_gate_and_its_services_a_throwaway(example, is_up):
    example.wtrun("up", "-d", "api")
    if not is_up:
        example.wtrun("down")
    before = example.ps()
    receipt = example.json("check", "mail")
    assert receipt["data"]["throwaway"]
    assert {row["database"]["identifier"] for row in receipt["services"]} == {receipt["data"]["identifier"]}
    assert [worker["service"] for worker in receipt["data"]["workers"]] == ["mailer"]
    assert not (example.path / receipt["data"]["identifier"]).exists()
    assert example.ps() == before
    example.wtrun("up", "-d", "api")
    assert ask(example.service("api")["url"], "/orders")["orders"] == []


@pytest.mark.parametrize("borrows", [False, True])
def test_a_browser_gates_receipt_names_the_right_frontend_api_and_database(example, borrows):
    need("chromium")
    example.wtrun("up", "-d")
    branch = example.worktree("page")
    append(branch, "web/index.html")
    result = branch.wtrun("check", "--json", *["--reuse"] * borrows)
    receipt = json.loads(result.stdout)
    web, api = receipt["services"]
    backend = example if borrows else branch
    assert statuses(receipt)["browser"] == "passed"
    assert (web["worktree"], web["reachedBy"], web["observed"]) == (str(branch.path), "browser", True)
    assert (api["worktree"], api["reachedBy"], api["borrowed"]) == (str(backend.path), "web", borrows)
    assert (receipt["data"]["identifier"], receipt["data"]["migrationState"]) == (
        f"{backend.path}/shop.db",
        "002_orders",
    )
    page = f"web: {web['worktree']}\napi: {api['worktree']}\ndatabase: {receipt['data']['identifier']}\n"
    assert page in result.stderr
