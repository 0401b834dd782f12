import json
import os
import signal

import pytest

from tests.databases import servers
from tests.proof.projects import append, held_gate, statuses, toml
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def private_temporary_folder(machine):
    machine.env["TMPDIR"] = str(machine.checkout("tmp").path)


def project(machine, command="true", **tables):
    settings = toml(gates_unit={"command": command}, **tables)
    shop = machine.repository(files={"wtrun.toml": settings, "shared": "1\n", ".gitignore": "*.local\n"})
    shop.git("branch", "release")
    return shop


def feature(shop, name="one", files=None):
    branch = shop.worktree(name)
    branch.commit(files or {name: "1"})
    return branch


def state(shop):
    return shop.git("for-each-ref"), shop.git("worktree", "list"), os.listdir(shop.machine.env["TMPDIR"])


def files_on(shop, ref="release"):
    return set(shop.git("ls-tree", "--name-only", ref).split()) - {"wtrun.toml", "shared", ".gitignore"}


def test_two_branches_that_pass_alone_and_fail_merged(example):
    """One renames a function, and the other adds a caller of the old name."""
    settings = (example.path / "wtrun.toml").read_text()
    example.commit({"wtrun.toml": settings[: settings.index("[gates.mail]")]})
    rename, caller = example.worktree("rename"), example.worktree("caller")
    for path in ("api/prices.py", "api/server.py", "tests/test_prices.py"):
        rename.write(path, (rename.path / path).read_text().replace("total(", "order_total("))
    caller.write("api/__init__.py", "from api.prices import total\n")
    for branch in (rename, caller):
        branch.commit()
        branch.wtrun("check", "--all")

    landed = rename.json("integrate", "--create")
    assert landed["integration"]["after"] == example.git("rev-parse", "release") == landed["code"]["sha"]
    assert landed["services"][0]["worktree"] == landed["code"]["worktree"] != str(rename.path)
    before = state(example)
    refused = caller.json("integrate", status=1)
    assert (refused["verdict"], refused["integration"]["status"]) == ("failed", "rejected")
    assert statuses(refused) == {"unit": "failed", "contract": "not-run"}
    assert state(example) == before
    example.machine.until_empty()


def test_five_at_once_all_land_and_none_overlap(machine):
    log, (held, _, go) = machine.folder / "log", held_gate(machine)
    shop = project(machine, f"echo in >> {log}; {held}; echo out >> {log}")
    names = {f"branch{number}" for number in range(5)}
    runs = [branch.start("wtrun", "integrate") for branch in [feature(shop, name) for name in names]]
    until(lambda: sum("waiting for the lock, held by branch" in run.err.text for run in runs) == 4)
    go.touch()
    assert [run.finish() for run in runs] == [0] * 5
    assert log.read_text().split() == ["in", "out"] * 5
    assert files_on(shop) == names


def test_a_conflict_names_the_files(machine):
    shop = project(machine)
    feature(shop, "one", {"shared": "2\n", "a b": "2"}).wtrun("integrate")
    two = feature(shop, "two", {"shared": "3\n", "a b": "3"})
    before = state(shop)
    assert "conflicts with it in a b, shared" in two.wtrun("integrate", status=1).stdout
    assert two.json("integrate", status=1)["integration"]["conflicts"] == ["a b", "shared"]
    assert (state(shop), two.git("status", "--short")) == (before, "")


@pytest.mark.parametrize("name", ["shared", "untracked"])
def test_uncommitted_changes_are_refused(machine, name):
    one = feature(project(machine))
    one.write(name, "2")
    assert f"uncommitted changes: {name}" in one.wtrun("integrate", status=1).stderr


@pytest.mark.parametrize("target", ["main", "master", "Main", "refs/heads/main", "develop", "alias"])
def test_the_default_branch_is_never_moved(machine, target):
    shop = project(machine)
    shop.git("branch", "develop")
    shop.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    shop.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    shop.git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
    one = feature(shop)
    before = state(shop)
    assert "never merges into" in one.wtrun("integrate", "--create", "--into", target, status=2).stderr
    assert state(shop) == before


def test_the_branch_is_made_only_on_request_and_only_by_a_merge_that_passes(machine):
    shop = project(machine, "test ! -e bad", integration={"branch": "next"})
    one, bad = feature(shop), feature(shop, "bad")
    shop.commit({"later": "1"})
    assert "--create" in one.wtrun("integrate", status=2).stderr
    assert "cannot name a branch" in one.wtrun("integrate", "--into", "a..b", status=2).stderr
    bad.wtrun("integrate", "--create", status=1)
    assert shop.git("branch", "--list", "next") == ""
    one.wtrun("integrate", "--create")
    assert files_on(shop, "next") == {"one", "later"}
    assert one.json("integrate")["integration"]["status"] == "up-to-date"


@pytest.mark.parametrize(
    ("tables", "status", "reason"),
    [
        ({"gates_browser": {"command": "true", "requires": "false"}}, 3, "browser was skipped"),
        ({"gates_format": {"command": "echo 2 > shared"}}, 3, "changed what was to be tested: shared"),
        ({"gates_elsewhere": {"command": "false", "paths": ["untouched"]}}, 1, "elsewhere failed"),
        ({"integration": {"setup": "exit 9"}}, 1, "setup exited with status 9"),
    ],
)
def test_only_a_full_pass_moves_the_branch(machine, tables, status, reason):
    shop = project(machine, **tables)
    one = feature(shop)
    before = state(shop)
    assert reason in one.wtrun("integrate", status=status).stdout
    assert state(shop) == before


def test_setup_runs_in_the_scratch_worktree_before_migrations_and_gates(machine):
    tables = {
        "integration": {"setup": 'cp "$WTRUN_SOURCE/tool.local" .'},
        "database": {"url": "sqlite:///data.local", "migrate": "cp tool.local migrated.local"},
    }
    one = feature(project(machine, "test -e migrated.local", **tables))
    one.write("tool.local", "1")
    one.wtrun("integrate")
    assert not (one.path / "migrated.local").exists()


@pytest.mark.parametrize(
    ("kill", "number"), [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)]
)
def test_a_signal_leaves_everything_as_it_was_and_the_lock_free(machine, kill, number):
    command, begun, go = held_gate(machine)
    shop = project(machine, command)
    one, two = feature(shop), feature(shop, "two")
    before = state(shop)[:2]
    running = one.start("wtrun", "integrate")
    until(begun.exists)
    assert f"one (pid {running.pid}" in two.wtrun("integrate", "--no-wait", status=1).stderr
    kill(running.pid, number)
    assert running.finish() == -number
    machine.until_empty()
    assert state(shop)[:2] == before
    go.touch()
    two.wtrun("integrate", "--no-wait")
    assert files_on(shop) == {"two"}


def test_the_next_run_clears_up_if_every_process_was_killed(machine):
    command, begun, go = held_gate(machine)
    shop = project(machine, command)
    one = feature(shop)
    worktrees = shop.git("worktree", "list")
    one.start("wtrun", "integrate")
    until(begun.exists)
    machine.crash()
    assert shop.git("worktree", "list") != worktrees
    go.touch()
    one.wtrun("integrate", "--no-wait")
    assert shop.git("worktree", "list") == worktrees


def test_kill_9_while_landing_keeps_the_checkout_in_step(machine):
    command, begun, go = held_gate(machine)
    shop = project(machine)
    one = feature(shop)
    shop.git("switch", "-q", "release")
    shop.write(".git/hooks/reference-transaction", f"#!/bin/sh\n{command}\n").chmod(0o755)
    running = one.start("wtrun", "integrate")
    until(begun.exists)
    os.killpg(running.pid, signal.SIGKILL)
    go.touch()
    machine.until_empty()
    assert (files_on(shop), shop.git("status", "--short")) == ({"one"}, "")


def test_a_branch_that_moved_meanwhile_is_not_overwritten(machine):
    command, begun, go = held_gate(machine)
    shop = project(machine, command)
    running = feature(shop).start("wtrun", "integrate")
    until(begun.exists)
    shop.git("branch", "-f", "release", shop.commit({"outsider": "1"}))
    go.touch()
    assert running.finish() == 1
    assert "was moved by something else" in running.err.text
    assert files_on(shop) == {"outsider"}


def test_a_checkout_of_the_branch_follows_it_or_stops_it(machine):
    shop = project(machine)
    one = shop.worktree("one")
    one.write("secrets.local", "theirs")
    one.git("add", "-f", "secrets.local")
    one.git("rm", "-q", "shared")
    one.commit({"shared/now a folder": "1"})
    shop.git("switch", "-q", "release")
    shop.write("notes", "mine")
    before = state(shop)

    append(shop, "wtrun.toml")
    assert "uncommitted changes: wtrun.toml" in one.wtrun("integrate", status=1).stderr
    shop.git("checkout", "wtrun.toml")
    mine = shop.write("secrets.local", "mine")
    assert "would overwrite untracked secrets.local" in one.wtrun("integrate", status=1).stderr
    assert (state(shop), mine.read_text()) == (before, "mine")
    mine.unlink()
    one.wtrun("integrate")
    assert (mine.read_text(), shop.git("status", "--short")) == ("theirs", "?? notes")


def test_a_checkout_that_is_missing_or_being_rebased_stops_it(machine):
    shop = project(machine)
    one = feature(shop)
    shop.git("worktree", "add", "-q", "../release", "release")
    release = machine.checkout("release")
    release.commit({"own": "1"})
    release.run("git", "rebase", "--exec", "false", "HEAD~", status=1)
    assert "in the middle of a rebase" in one.wtrun("integrate", status=1).stderr
    release.git("rebase", "--abort")
    release.path.rename(machine.folder / "unmounted")
    assert "which is missing" in one.wtrun("integrate", status=1).stderr
    assert str(release.path) in shop.git("worktree", "list")


def clones(machine, shop, *names):
    shop.git("clone", "-q", "--bare", shop.path, machine.folder / "origin.git")
    for name in names:
        shop.git("clone", "-q", machine.folder / "origin.git", machine.folder / name)
    return [machine.checkout(name) for name in ("origin.git", *names)]


def test_the_machine_that_loses_the_push_merges_and_tests_again(machine):
    command, begun, go = held_gate(machine)
    shop = project(machine, f'test -z "$SLOW" || {{ {command}; }}')
    origin, here, there = clones(machine, shop, "here", "there")
    slow = feature(here, "slow").start("wtrun", "integrate", "--push", "--json", env={"SLOW": 1})
    until(begun.exists)
    feature(there, "quick").wtrun("integrate", "--push")
    go.touch()
    assert slow.finish() == 0, slow.err.text
    receipt = json.loads(slow.out.text)
    assert (receipt["integration"]["attempts"], receipt["integration"]["pushedTo"]) == (2, "origin")
    assert origin.git("rev-parse", "release") == here.git("rev-parse", "release") == receipt["code"]["sha"]
    assert files_on(origin) == {"slow", "quick"}


def test_a_push_takes_earlier_local_merges_along_and_a_refused_one_moves_nothing(machine):
    origin, here, there = clones(machine, project(machine), "here", "there")
    feature(here, "local").wtrun("integrate")
    feature(there, "remote").wtrun("integrate", "--push")
    last = feature(here, "last")
    hook = origin.write("hooks/pre-receive", "#!/bin/sh\necho frozen; exit 1\n")
    hook.chmod(0o755)
    assert "frozen" in last.wtrun("integrate", "--push", status=1).stderr
    assert files_on(here) == {"local"}
    hook.unlink()
    last.wtrun("integrate", "--push")
    assert files_on(origin) == files_on(here) == {"local", "remote", "last"}


def test_the_remotes_default_branch_is_asked_for_afresh(machine):
    origin, here = clones(machine, project(machine), "here")
    origin.git("symbolic-ref", "HEAD", "refs/heads/release")
    assert "never merges into release" in feature(here).wtrun("integrate", "--push", status=2).stderr


def test_a_sparse_checkout_does_not_narrow_what_is_tested(machine):
    shop = project(machine, "test -e far/away")
    shop.git("branch", "-f", "release", shop.commit({"far/away": "1"}))
    one = feature(shop)
    for checkout in (shop, one):
        checkout.git("sparse-checkout", "set", "near")
    one.wtrun("integrate")
    assert files_on(shop) == {"far", "one"}


def test_a_bare_repositorys_worktree_can_integrate(machine):
    (origin,) = clones(machine, project(machine))
    feature(origin).wtrun("integrate")
    assert files_on(origin) == {"one"}


def test_the_scratch_worktrees_database_is_its_own_and_is_dropped(machine):
    try:
        with servers.Postgres() as postgres:
            base = servers.new_shop(postgres)
            shop = project(machine, database={"url": postgres.url(base)})
            data = feature(shop).json("integrate")["data"]
            assert data["clonedFrom"] == base != data["identifier"]
            assert list(postgres.databases(base)) == [base]
    except servers.MissingProgramError as missing:
        pytest.skip(str(missing))
