"""Workers are opt-in, and another worktree's service is used only when asked for."""

import pytest

from tests.support.machine import ROOT, SERVER_LINE
from tests.support.ports import fixed_port
from tests.support.waiting import ask

WORKER = ["--", "sleep", "300"]


def names(checkout):
    return {record["service"] for record in checkout.ps() if record["worktree"] == str(checkout.path)}


def test_workers_start_only_when_asked_for(shop):
    shop.write(
        "Procfile", f"web: {SERVER_LINE}\njobs: sleep 300\nclock: sleep 300\nrelease: touch released\n"
    )
    shop.wtrun("up", "-d")
    assert names(shop) == {"web"}
    shop.wtrun("up", "-d", "jobs")
    assert names(shop) == {"web", "jobs"}
    shop.wtrun("up", "-d", "--workers")
    assert names(shop) == {"web", "jobs", "clock"} and not (shop.path / "released").exists()


def test_a_worker_is_refused_a_queue_that_another_worktree_consumes(shop):
    cart = shop.worktree("cart")
    shop.wtrun("mailer", "-d", "--worker", "--queue", "mail", *WORKER)
    refused = cart.wtrun("sender", "-d", "--worker", "--queue", "mail", *WORKER, status=125)
    assert str(shop.path) in refused.stderr and "--share-queue" in refused.stderr and not names(cart)
    cart.wtrun("mailer", "-d", "--worker", *WORKER)
    cart.wtrun("sender", "-d", "--queue", "mail", "--share-queue", *WORKER)


def test_of_workers_launched_at_once_one_gets_the_queue(shop):
    checkouts = [shop.worktree(f"w{number}") for number in range(4)]
    fronts = [checkout.start("wtrun", "jobs", "-d", "--worker", *WORKER) for checkout in checkouts]
    assert sorted(front.finish() for front in fronts) == [0, 125, 125, 125]


def test_borrowing(shop):
    own = fixed_port()
    web = f'[services.web]\ncommand = "{SERVER_LINE}"\nneeds = ["api"]\n'
    shop.commit({"wtrun.toml": f'[services.api]\ncommand = "{SERVER_LINE} {own}"\nport = {own}\n{web}'})
    owner, cart = shop.worktree("feature/api"), shop.worktree("cart")
    assert "not running" in cart.wtrun("up", "-d", "--use", "api=feature/api", status=125).stderr
    assert "no worktree" in cart.wtrun("up", "-d", "--use", "api=nowhere", status=2).stderr

    api = owner.json("up", "-d", "api")["services"][0]
    assert cart.exported()["API_URL"] != api["url"]
    for spelling in (api["worktreeName"], "feature/api", owner.path, f"../{owner.path.name}"):
        assert cart.json("env", "--use", f"api={spelling}")["env"]["API_URL"] == api["url"]
    (web,) = cart.json("up", "-d", "--use", "api=feature/api")["services"]
    assert web["uses"] == {"api": api["worktreeName"]}
    assert ask(web["url"], f"/get/{own}")["cwd"] == str(owner.path)

    cart.wtrun("down")
    assert names(owner) == {"api"}
    cart.wtrun("up", "-d", "--use", "api=feature/api")
    assert f"web in {web['worktreeName']} was borrowing api" in owner.wtrun("down").stderr
    assert "error" in ask(web["url"], f"/get/{own}")


@pytest.mark.parametrize("kind", ["intercept", "lease"])
def test_three_worktrees_of_the_example(machine, kind):
    machine.use_handover(kind)
    main = machine.repository(copy=ROOT / "examples/shop")
    cart, page = main.worktree("cart"), main.worktree("page")
    for checkout, flags, api_home in (
        (main, [], main),
        (cart, [], cart),
        (page, ["--use", "api=main"], main),
    ):
        checkout.wtrun("up", "-d", *flags)
        answer = ask(checkout.service("web")["url"], "/whoami")
        assert (answer["worktree"], answer["api"]["worktree"]) == (str(checkout.path), str(api_home.path))
    assert [names(checkout) for checkout in (main, cart, page)] == [{"api", "web"}, {"api", "web"}, {"web"}]
    for checkout in (main, cart):  # Their queues are in different databases.
        checkout.wtrun("up", "-d", "mailer")
    main.wtrun("down", "--all")
    machine.until_empty()
