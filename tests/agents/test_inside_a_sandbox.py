"""wtrun inside sandboxes of the kinds that coding agents set up."""

import json
import shlex

import pytest

from tests.agents.denying import denying
from tests.support.machine import PYTHON, need
from tests.support.waiting import ask, is_alive, until, until_gone

OWN_PIDS = ("--unshare-pid", "--proc", "/proc")
OWN_NETWORK = ("--unshare-net",)
FETCH = [
    PYTHON,
    "-c",
    "import os, urllib.request as r; print(r.urlopen(os.environ['API_URL']).read().decode())",
]
SETTING = "sandbox.excludedCommands"


def bubblewrap(checkout, *options):
    """As Codex's workspace-write: only the worktree, less git's folder, and a temporary one are writable."""
    runtime = checkout.machine.checkout("runtime").path
    common = checkout.git("rev-parse", "--path-format=absolute", "--git-common-dir")
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", runtime, runtime]
    mounts += ["--bind", checkout.path, checkout.path, "--ro-bind", common, common]
    return [need("bwrap"), "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", *mounts, *options]


@pytest.mark.parametrize(
    "limits",
    [(), OWN_PIDS, OWN_NETWORK, denying("unix"), (*OWN_PIDS, *OWN_NETWORK, *denying("unix"))],
    ids=["read-only git", "own pids", "own network", "no AF_UNIX", "all"],
)
def test_a_whole_round_works_inside(machine, stack, limits):
    cart = stack.worktree("cart")
    script = f"wtrun up -d && wtrun restart api && wtrun exec -- {shlex.join(FETCH)} && wtrun ps --json"
    lines = cart.run(*bubblewrap(cart, *limits), "sh", "-c", f"{script} && wtrun down").stdout.splitlines()
    assert json.loads(lines[0])["cwd"] == str(cart.path)
    assert [record["state"] for record in json.loads(lines[-1])["services"]] == ["ready"]
    assert stack.ps() == []
    machine.until_empty()


@pytest.mark.parametrize("what", ["bind", "network"])
def test_a_denied_bind_names_the_settings(stack, what):
    said = stack.run(*denying(what), "wtrun", "up", "-d", status=125).stderr
    assert "denied" in said
    assert "network_access" in said
    assert "allowLocalBinding" in said
    assert stack.ps() == []


def test_with_bind_denied_a_running_service_is_still_listed_and_reached(stack):
    api = stack.launch("api")
    assert json.loads(stack.run(*denying("bind"), "wtrun", "exec", "--", *FETCH).stdout)["pid"] == api["pid"]
    assert json.loads(stack.run(*denying("network"), "wtrun", "ps", "--json").stdout)["services"][0]["url"]


def test_a_service_outside_is_not_taken_for_dead(stack):
    stack.wtrun("up", "-d")
    api = stack.service("api")
    script = f"wtrun gc >&2; wtrun up -d && wtrun who {api['port']} >&2 && wtrun ps --json"
    inside = json.loads(stack.run(*bubblewrap(stack, *OWN_PIDS), "sh", "-c", script).stdout)["services"]
    assert [(record["state"], record["pid"]) for record in inside] == [("ready", api["pid"])]
    assert stack.service("api")["pid"] == api["pid"]
    assert ask(api["url"])


def test_a_service_outside_can_be_stopped_from_inside(stack):
    api = stack.launch("api")
    stack.run(*bubblewrap(stack, *OWN_PIDS), "wtrun", "down")
    until_gone(api["pid"])


def test_a_service_inside_is_listed_and_stopped_from_outside(machine, stack):
    inside = stack.start(*bubblewrap(stack, *OWN_PIDS), "wtrun", "run", "api")
    url = inside.url()
    stack.wtrun("gc")
    assert stack.service("api")["state"] == "ready"
    assert stack.json("who", url)["service"]["service"] == "api"
    stack.wtrun("down")
    inside.finish()
    machine.until_empty()


def test_a_pid_from_another_namespace_is_never_signalled(stack):
    """The record that a killed sandbox left is made to name, exactly, a process of this namespace."""
    inside = stack.start(*bubblewrap(stack, *OWN_PIDS), "wtrun", "run", "api")
    inside.url()
    inside.kill()
    until(lambda: not stack.machine.processes())
    bystander = stack.start("sleep", "300")
    with open(f"/proc/{bystander.pid}/stat") as stat:
        identity = [bystander.pid, int(stat.read().split()[21])]
    (path,) = stack.machine.folder.glob("runtime/repositories/*/live/*.json")
    record = json.loads(path.read_text()) | {"pid": bystander.pid, "supervisor": identity, "tree": [identity]}
    path.write_text(json.dumps(record))
    for command in (["ps"], ["down"], ["gc"], ["up", "-d"]):
        stack.wtrun(*command)
    assert is_alive(bystander.pid)


def test_detaching_where_all_ends_with_the_command_names_the_setting(stack):
    assert SETTING in stack.run(*bubblewrap(stack, *OWN_PIDS), "wtrun", "up", "-d").stderr
    until(lambda: not stack.ps())
    assert SETTING not in stack.wtrun("up", "-d").stderr


@pytest.mark.parametrize(
    "command", [["exec", "--", "true"], ["url", "api"], ["ps"], ["up", "-d"], ["doctor"]]
)
def test_a_service_on_another_network_names_the_setting(stack, command):
    stack.wtrun("up", "-d")
    done = stack.run(*bubblewrap(stack, *OWN_NETWORK), "wtrun", *command)
    assert "api cannot be reached from here" in done.stdout + done.stderr
    assert SETTING in done.stdout + done.stderr


def test_a_pid_namespace_with_its_parents_proc_is_refused(machine, stack):
    assert "--proc" in stack.run(*bubblewrap(stack, "--unshare-pid"), "wtrun", "up", "-d", status=125).stderr
    machine.until_empty()
