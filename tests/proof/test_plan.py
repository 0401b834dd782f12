import pytest

from tests.proof.projects import GET, actions, append, applying, by_name, toml, two_tier
from tests.support.machine import SERVER_LINE
from tests.support.waiting import ask, until


def checks(step):
    return {check["name"]: check["status"] for check in step["checks"]}


@pytest.fixture
def branch(example):
    example.wtrun("up", "-d")
    return example.worktree("change")


def test_a_frontend_change_reuses_the_api(example, branch):
    append(branch, "web/index.html")
    before = example.ps()
    plan = branch.json("plan")
    assert actions(plan) == {"api": "reuse", "web": "run", "mailer": "not-needed", "database": "reuse"}
    api, web = plan["services"]
    assert (api["from"], web["files"]) == ("main", ["web/index.html"])
    assert checks(api) == dict.fromkeys(["live", "code", "migrations", "contract"], "passed")
    assert applying(plan) == ["unit", "browser"]
    assert example.ps() == before
    assert branch.git("status", "--short", "--ignored") == "M web/index.html"
    assert "reuse main's" in branch.wtrun("plan").stdout

    branch.wtrun("up", "-d", "--reuse")
    page = ask(branch.service("web")["url"], "/whoami")
    assert (page["worktree"], page["api"]["worktree"]) == (str(branch.path), str(example.path))
    assert branch.service("api") is None


def test_an_api_change_gets_its_own_api(branch):
    append(branch, "api/prices.py")
    branch.commit()
    plan = branch.json("plan")
    assert actions(plan) == {"api": "run", "web": "run", "mailer": "not-needed", "database": "isolate"}
    assert "gate browser needs it" in by_name(plan["services"])["web"]["reason"]
    branch.wtrun("up", "-d", "--reuse")
    assert ask(branch.service("web")["url"], "/whoami")["api"]["worktree"] == str(branch.path)


def test_a_migration_gets_its_own_database_and_no_second_frontend(example, branch):
    branch.write("db/migrations/003_stock.sql", "ALTER TABLE products ADD stock INTEGER;")
    plan = branch.json("plan")
    assert actions(plan) == {"api": "run", "web": "not-needed", "mailer": "not-needed", "database": "isolate"}
    assert plan["database"]["files"] == ["db/migrations/003_stock.sql"]
    branch.wtrun("up", "-d", "--reuse")
    assert branch.service("web") is None
    assert "stock" in ask(branch.service("api")["url"], "/products")["products"][0]
    assert "stock" not in ask(example.service("api")["url"], "/products")["products"][0]


def test_a_worker_change_isolates_it_with_the_api_that_feeds_it(branch):
    append(branch, "worker/mailer.py")
    plan = branch.json("plan")
    assert actions(plan) == {"api": "run", "web": "not-needed", "mailer": "isolate", "database": "isolate"}
    assert applying(plan) == ["unit", "mail"]
    assert "wtrun up mailer" in branch.wtrun("up", "-d", "--reuse").stderr
    assert branch.service("mailer") is None


def test_a_migration_that_the_lenders_database_lacks(example, branch):
    """It is on the base too, so only the database itself can tell."""
    example.commit({"db/migrations/003_stock.sql": "ALTER TABLE products ADD stock INTEGER;"})
    branch.git("merge", "-q", "main")
    append(branch, "web/index.html")
    api = branch.json("plan")["services"][0]
    assert (api["action"], checks(api)["migrations"]) == ("run", "failed")
    assert "003_stock.sql" in api["reason"]


def frontend_change(shop):
    branch = shop.worktree("change")
    branch.write("web/code", "2")
    return branch


def refusal(branch):
    api = branch.json("plan")["services"][0]
    assert api["action"] == "run"
    return next(name for name, status in checks(api).items() if status == "failed"), api["reason"]


def test_only_a_live_instance_of_the_same_code_is_reused(machine):
    shop = two_tier(machine)
    branch = frontend_change(shop)
    assert refusal(branch)[0] == "live"

    shop.write("api/code", "edited when it started")
    shop.wtrun("up", "-d", "api")
    shop.git("checkout", "api/code")
    assert refusal(branch) == ("code", "web needs it, and main's api started from other code: api/code")

    shop.wtrun("restart", "api")
    api = branch.json("plan")["services"][0]
    assert api["action"] == "reuse"
    assert (checks(api)["migrations"], checks(api)["contract"]) == ("not-checked", "not-checked")

    shop.write("api/code", "perhaps loaded in place")
    assert "may have reloaded" in refusal(branch)[1]


def test_the_contract_runs_against_the_lender(machine):
    flag = machine.folder / "kept"
    shop = two_tier(machine, services_api={"contract": f'{GET} "$API_URL/when/{flag}"'})
    shop.wtrun("up", "-d", "api")
    branch = frontend_change(shop)
    assert refusal(branch)[0] == "contract"
    flag.touch()
    assert actions(branch.json("plan"))["api"] == "reuse"


def test_a_service_with_other_settings_runs_here(machine):
    shop = two_tier(machine, gates_one={"command": "true", "paths": ["none"]})
    shop.wtrun("up", "-d", "api")
    branch = shop.worktree("change")
    settings = (branch.path / "wtrun.toml").read_text()
    branch.write("wtrun.toml", settings.replace("[services.api]", "[services.api]\nenv = { MODE = 'new' }"))
    plan = branch.json("plan")
    assert (plan["services"][0]["action"], plan["services"][0]["files"], applying(plan)) == (
        "run",
        ["wtrun.toml"],
        [],
    )
    branch.write("wtrun.toml", settings.replace('"true"', '"false"'))
    plan = branch.json("plan")
    assert (plan["services"][0]["action"], applying(plan)) == ("reuse", ["one"])


def test_a_reused_frontend_must_talk_to_the_reused_api(machine):
    shop = two_tier(machine, gates_page={"command": "true", "needs": ["web"]})
    other = shop.worktree("other")
    other.write("api/code", "2")
    other.wtrun("up", "-d")
    shop.wtrun("up", "-d", "api")
    api, web = shop.worktree("change").json("plan")["services"]
    assert (api["from"], web["action"]) == ("main", "run")
    assert "not to main's" in web["reason"]


def test_a_need_that_is_not_declared_still_rules_out_reuse_once_it_is_seen(machine):
    shop = two_tier(machine, services_web={"needs": []}, gates_page={"command": "true", "needs": ["web"]})
    shop.wtrun("up", "-d")
    branch = shop.worktree("change")
    branch.write("api/code", "2")
    assert actions(branch.json("plan"))["web"] == "reuse"
    ask(shop.service("web")["url"], f"/get/{shop.service('api')['port']}")
    until(lambda: actions(branch.json("plan"))["web"] == "run")


def test_up_with_reuse_runs_what_is_named_and_nothing_unplanned(machine):
    shop = two_tier(machine)
    branch = shop.worktree("change")
    branch.wtrun("up", "-d", "--reuse")
    assert shop.ps() == []
    shop.wtrun("up", "-d")
    branch.wtrun("up", "-d", "--reuse", "web")
    assert (branch.service("web")["uses"], branch.service("api")) == ({"api": "main"}, None)


def test_changes_are_counted_from_where_the_branch_left_its_base(machine):
    shop = two_tier(machine)
    branch = shop.worktree("change")
    shop.commit({"on-main": "1"})
    branch.commit({"committed": "1"})
    branch.git("mv", "api/code", "moved")
    branch.write("untracked", "1")
    assert branch.json("plan")["changed"] == ["api/code", "committed", "moved", "untracked"]
    assert branch.json("plan", "--base", "HEAD")["changed"] == ["api/code", "moved", "untracked"]
    assert "is not a branch" in branch.wtrun("plan", "--base", "--nope", status=2).stderr


def test_on_the_default_branch_the_change_is_what_is_not_pushed(machine):
    origin = machine.repository("origin")
    origin.git("branch", "-m", "develop")
    origin.git("clone", "-q", origin.path, machine.folder / "clone")
    clone = machine.checkout("clone")
    clone.commit({"local": "1"})
    plan = clone.json("plan")
    assert (plan["base"]["ref"], plan["changed"]) == ("origin/develop", ["local"])


def test_paths_are_relative_to_the_config_and_a_procfile_serves(machine):
    files = {"app/wtrun.toml": toml(gates_one={"command": "true", "paths": ["src"]})}
    shop = machine.repository(files={**files, "app/Procfile": f"web: {SERVER_LINE}\nworker: sleep 99\n"})
    shop.write("src/outside", "1")
    assert applying((shop / "app").json("plan")) == []
    shop.write("app/src/inside", "1")
    plan = (shop / "app").json("plan")
    assert (applying(plan), actions(plan)["web"], actions(plan)["worker"]) == (["one"], "run", "isolate")


@pytest.mark.parametrize("in_git", [True, False])
def test_with_no_base_everything_counts_as_changed(machine, in_git):
    folder = machine.checkout("plain")
    if in_git:
        folder.git("init", "-q")
    folder.write("src/app", "1")
    folder.write("wtrun.toml", toml(gates_one={"command": "true", "paths": ["src"]}))
    assert applying(folder.json("plan")) == ["one"]
    assert "applies" in folder.wtrun("plan").stdout
    assert "passed" in folder.wtrun("check").stdout
