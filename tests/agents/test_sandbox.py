"""`wtrun exec --sandbox`, under each mechanism."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.agents.denying import denying
from tests.support import ports
from tests.support.machine import PYTHON, SERVER, need
from tests.support.waiting import ask

BOTH = pytest.mark.parametrize("mode", ["read-only", "workspace-write"])
# Where only the way of starting matters, Landlock under bubblewrap adds nothing.
EACH_START = pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"], indirect=True)
TRY_EACH = 'for step in "$@"; do (eval "$step") >/dev/null 2>&1 && echo "$step"; done; true'


class Sandbox:
    def __init__(self, prefix):
        self.prefix = prefix

    def argv(self, mode, *command):
        return [*self.prefix, "wtrun", "exec", "--sandbox", mode, "--", *command]

    def run(self, checkout, mode, *command, **options):
        return checkout.run(*self.argv(mode, *command), **options)

    def succeeding(self, checkout, mode, *steps):
        return self.run(checkout, mode, "sh", "-c", TRY_EACH, "sh", *steps).stdout.splitlines()


@pytest.fixture(params=["landlock", "bubblewrap", "bubblewrap-alone"])
def sandbox(request):
    """Denying wtrun its own namespaces leaves only bubblewrap, as AppArmor does on Ubuntu."""
    if request.param == "landlock":
        return Sandbox([])
    need("bwrap")
    return Sandbox(denying("unshare" if request.param == "bubblewrap" else "landlock"))


def test_read_only_reads_and_writes_nothing(shop, sandbox):
    shop.commit({"kept": "text\n"})
    writes = [
        "echo > new",
        "echo >> kept",
        "rm kept",
        "mv kept moved",
        "chmod +x kept",
        "touch kept",
        "mkdir d",
    ]
    reads = ["grep text kept", "git status", "git log", "echo > /dev/null"]
    assert sandbox.succeeding(shop, "read-only", *writes, *reads) == reads
    assert shop.git("status", "--porcelain") == ""


def test_workspace_write_writes_in_the_worktree(shop, sandbox):
    shop.commit({"src/kept": "text\n"})
    cart = shop.worktree("cart")
    steps = ["echo a > ../new", "echo b >> kept", "mkdir ../d", "mv kept ../d/moved", "chmod +x ../new"]
    assert sandbox.succeeding(cart / "src", "workspace-write", *steps) == steps
    assert (cart.path / "d/moved").read_text() == "text\nb\n"


@BOTH
def test_nothing_outside_can_be_written(shop, sandbox, mode):
    shop.commit({"kept": "text\n"})
    cart = shop.worktree("cart", "shop/.claude/worktrees/cart")
    steps = [
        "echo > ~/new",
        "echo >> ~/.gitconfig",
        f"echo > {shop.path}/../new",
        f"echo >> {shop.path}/kept",
    ]
    steps += [f"echo > {shop.path}/.git/hooks/pre-commit", "git config a.b c", "echo > .git", "rm .git"]
    steps += [f"ln {shop.path}/kept hard", f"ln -s {shop.path}/kept soft && echo >> soft", "git add -A"]
    assert sandbox.succeeding(cart, mode, *steps) == []
    assert (shop.path / "kept").read_text() == "text\n"


def test_what_is_nested_in_the_checkout_stays_protected(machine, sandbox):
    shop = machine.repository(files={"kept": "", ".husky/pre-commit": "", ".claude/notes": ""})
    shop.git("submodule", "add", "-q", machine.repository("library").path, "library")
    shop.git("config", "core.hooksPath", ".husky/_")
    shop.git("config", "include.path", "../team.gitconfig")
    shop.worktree("cart", "shop/.claude/worktrees/cart")
    shop.worktree("beside", "shop/beside")
    machine.env["WTRUN_RUNTIME_DIR"] = str(shop.path / "runtime")
    denied = ["echo > .claude/worktrees/cart/kept", "mkdir .claude/worktrees/later", "mv .claude away"]
    denied += ["echo > beside/kept", "echo > .git/hooks/pre-commit", "echo >> .git/config", "mv .git away"]
    denied += [
        "echo > .husky/pre-commit",
        "mkdir -p .husky/_ && echo > .husky/_/pre-push",
        "echo > library/.git",
    ]
    denied += ["echo > team.gitconfig", "echo > .git/wtrun/live/new.json", "echo > runtime/new"]
    allowed = ["echo > kept", "echo > .claude/notes", "echo > library/new", "git status", "mktemp"]
    assert sandbox.succeeding(shop, "workspace-write", *denied, *allowed) == allowed


def test_a_script_that_a_hook_links_to_is_protected(shop):
    shop.commit({"scripts/check": "", "scripts/other": ""})
    (shop.path / ".git/hooks").mkdir(exist_ok=True)
    (shop.path / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    steps = ["echo > scripts/check", "rm scripts/check", "echo > scripts/other"]
    assert Sandbox([]).succeeding(shop, "workspace-write", *steps) == ["echo > scripts/other"]


def test_the_temporary_folder_is_private_and_removed(shop, sandbox):
    script = (
        "import multiprocessing, os, tempfile; multiprocessing.Lock(); os.openpty();"
        "print(os.listdir(os.environ['TMPDIR']), tempfile.mkstemp()[1])"
    )
    listing, path = sandbox.run(shop, "read-only", PYTHON, "-c", script).stdout.split()
    assert listing == "[]"
    assert "wtrun-sandbox-" in path
    assert not Path(path).parents[1].exists()


@EACH_START
def test_it_reaches_this_worktrees_service_on_its_own_port(shop, sandbox):
    own, cart = ports.fixed_port(), shop.worktree("cart")
    shop.launch("api", *SERVER, own)
    api = cart.launch("api", *SERVER, own)
    script = f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{own}').read().decode())"
    assert json.loads(sandbox.run(cart, "read-only", PYTHON, "-c", script).stdout)["pid"] == api["pid"]


def test_it_cannot_give_orders_to_a_service(shop, sandbox):
    api = shop.launch("api")
    sandbox.succeeding(shop, "workspace-write", "wtrun restart api", "wtrun down", "wtrun gc")
    assert ask(api["url"])["pid"] == shop.service("api")["pid"] == api["pid"]


@BOTH
def test_wtrun_answers_questions_inside(shop, mode):
    api = shop.launch("api")
    assert Sandbox([]).run(shop, mode, "wtrun", "url", "api").stdout.strip() == api["url"]
    listed = json.loads(Sandbox([]).run(shop, mode, "wtrun", "ps", "--json").stdout)["services"]
    assert [record["state"] for record in listed] == ["ready"]


@EACH_START
def test_streams_environment_and_status_are_the_commands_own(shop, sandbox):
    shop.write(".env", "odd.name=a=b\n")
    done = sandbox.run(
        shop, "read-only", "sh", "-c", "cat; echo e > /dev/stderr; exit 3", input="in", status=3
    )
    assert (done.stdout, done.stderr) == ("in", "e\n")
    inside = dict(
        e.split("=", 1) for e in sandbox.run(shop, "read-only", "env", "-0").stdout.split("\0")[:-1]
    )
    assert inside["odd.name"] == "a=b"
    assert inside.keys() - shop.exported().keys() == {"TMPDIR", "TMP", "TEMP"}
    assert "command not found" in sandbox.run(shop, "read-only", "no-such-program", status=127).stderr


@EACH_START
def test_ctrl_c_is_the_commands_to_handle(shop, sandbox):
    terminal = shop.terminal(*sandbox.argv("read-only", PYTHON, "-q", "-i"), env={"PYTHON_BASIC_REPL": 1})
    terminal.expect(">>> ")
    terminal.type("print('wai' + 'ting'); import time; any(time.sleep(0.01) for _ in range(9000))\n")
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.type("import os; os._exit(7)\n")  # After a Ctrl-C, this REPL's own exit() dies of SIGINT.
    assert terminal.finish() == 7


def test_it_cannot_type_into_the_terminal(shop):
    script = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b' ')"
    shop.terminal(*Sandbox([]).argv("read-only", PYTHON, "-c", script)).expect("PermissionError")


@EACH_START
def test_killing_wtrun_ends_the_command(machine, shop, sandbox):
    command = sandbox.argv("read-only", "sh", "-c", "sleep 300 & echo started; wait")
    running = shop.start(*command, env={"TMPDIR": machine.folder})
    running.out.expect("started")
    running.send_signal(signal.SIGKILL)
    machine.until_empty()


def test_nothing_that_the_branch_names_runs_unconfined(shop):
    """The loader logs each program that it starts with LD_DEBUG, wherever that program may write."""
    toml = '[database]\nmigrate = "touch migrated"\nmigration_state = "touch asked"\n'
    shop.commit({"wtrun.toml": toml, ".env": f"LD_DEBUG=files\nLD_DEBUG_OUTPUT={shop.path}/loaded\n"})
    Sandbox([]).run(shop, "read-only", "true")
    assert shop.git("status", "--porcelain") == ""


def test_it_refuses_when_there_is_no_mechanism(machine, shop):
    programs = machine.checkout("programs").path
    (programs / "git").symlink_to(need("git"))
    path = f"{Path(PYTHON).parent}:{programs}"
    command = (need("touch"), "ran")
    done = Sandbox(denying("landlock")).run(shop, "workspace-write", *command, env={"PATH": path}, status=125)
    assert "Landlock: " in done.stderr
    assert "bubblewrap: it is not installed" in done.stderr
    assert not (shop.path / "ran").exists()


def test_it_refuses_to_make_the_home_folder_writable(machine):
    done = Sandbox([]).run(machine.checkout("home"), "workspace-write", "touch", "ran", status=125)
    assert "home folder" in done.stderr
    assert not (machine.folder / "home/ran").exists()


def test_it_refuses_a_hooks_folder_that_is_a_link(shop):
    shop.commit({"real/pre-commit": ""})
    os.symlink("real", shop.path / "hooks")
    shop.git("config", "core.hooksPath", "hooks")
    assert "symbolic link" in Sandbox([]).run(shop, "workspace-write", "true", status=125).stderr


@EACH_START
def test_a_path_with_spaces_and_quotes(machine, sandbox):
    odd = machine.repository('my "odd" $shop é')
    assert sandbox.succeeding(odd, "workspace-write", "echo > a", "echo > .git/a") == ["echo > a"]
