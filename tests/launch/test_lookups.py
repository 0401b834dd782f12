"""ps, who, url, env, wait and down, and the registry under them."""

import json
import re
import stat

import pytest

from tests.support.machine import SERVER, SERVER_LINE
from tests.support.ports import fixed_port
from tests.support.waiting import ask, fetch, until


def test_who_names_the_service_by_port_or_url_from_any_folder(shop, handover):
    cart = shop.worktree("cart")
    record = cart.launch("api")
    for address in (
        record["port"],
        record["url"],
        f"{record['namedUrl']}/a?b",
        f"localhost:{record['port']}",
    ):
        assert shop.json("who", address)["service"] == cart.service("api")
    text = shop.machine.checkout("elsewhere").wtrun("who", record["port"]).stdout
    assert all(str(part) in text for part in (cart.path, record["pid"], record["sha"][:10]))


def test_who_on_a_strangers_port_names_it_and_exits_1(shop, handover):
    port, elsewhere = fixed_port(), shop.machine.checkout("elsewhere")
    assert "nothing listens" in shop.wtrun("who", port, status=1).stdout
    stranger = elsewhere.start(*SERVER, port)
    until(lambda: fetch(f"http://127.0.0.1:{port}"))
    assert f"pid {stranger.pid}, in {elsewhere.path}" in shop.wtrun("who", port, status=1).stdout
    assert shop.json("who", port, status=1)["service"] is None


def test_who_does_not_take_a_remote_host_or_nonsense_for_a_service(shop):
    shop.wtrun("who", f"http://example.invalid:{shop.launch('api')['port']}", status=1)
    for nonsense in ("99999", "api", "", "²", "http://[:"):
        shop.wtrun("who", nonsense, status=2)


def test_env_can_be_evaluated_and_leaves_nothing_behind_in_another_worktree(shop):
    shop.commit({".env": "TRICKY='$(touch hacked) `x` \"q\"'\nodd-name=1\n"})
    cart = shop.worktree("cart")
    cart.write(".env", "")
    ports = [checkout.launch("api")["port"] for checkout in (shop, cart)]
    show = 'eval "$(wtrun env api)"; echo "$PORT ${TRICKY-gone}"'
    lines = shop.run("sh", "-c", f"{show}; cd {cart.path}; {show}").stdout.splitlines()
    assert lines == [f'{ports[0]} $(touch hacked) `x` "q"', f"{ports[1]} gone"]
    assert cart.json("env")["env"]["API_PORT"] == str(ports[1])


def test_wait_covers_a_service_that_has_not_started_yet(shop):
    waiter = shop.start("wtrun", "wait", "api")
    shop.launch("api")
    assert waiter.finish() == 0
    assert "nope is not running" in shop.wtrun("wait", "nope", "--timeout", "0", status=1).stderr


def test_down_stops_only_what_it_is_asked_to(shop):
    cart = shop.worktree("cart")
    for checkout, name in ((shop, "api"), (shop, "web"), (cart, "api")):
        checkout.launch(name)
    assert [record["service"] for record in shop.json("down", "api")["stopped"]] == ["api"]
    shop.wtrun("down")
    assert [record["worktree"] for record in shop.ps()] == [str(cart.path)]
    shop.wtrun("down", "--all")
    shop.machine.until_empty()


def test_a_service_may_share_a_commands_name(shop):
    shop.wtrun("db", "-d", "--", *SERVER)
    assert ask(shop.wtrun("url", "db").stdout.strip())["env"]["WTRUN_SERVICE"] == "db"


def test_the_table_groups_by_worktree_and_marks_borrowed_and_stale(shop):
    cart = shop.worktree("cart")
    api = shop.launch("api")
    cart.launch("web", flags=["--use", "api=main"])
    shop.write("edited.txt", "")
    table = cart.wtrun("ps").stdout
    assert re.search(
        rf"(?m)^main \[main\] {shop.path}\n +api +ready +{api['url']} +{api['pid']} +\d+s +\d+ MiB", table
    )
    for mark in (
        api["namedUrl"],
        "borrows api from main",
        "borrowed by cart-",
        "stale",
        "edited.txt",
        "(here)",
    ):
        assert mark in table
    assert "\x1b" not in table


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_watch_follows_changes_and_colours_unless_told_not_to(shop, env, coloured):
    terminal = shop.terminal("wtrun", "ps", "--watch", env=env)
    terminal.expect("no services")
    terminal.expect(shop.launch("api")["url"])
    assert bool(re.search(r"\x1b\[\d+m", terminal.text)) == coloured
    terminal.type("\x03")
    terminal.finish()
    assert "Traceback" not in terminal.text


def test_the_registry_is_private_and_holds_no_password(shop):
    shop.launch("api", "sh", "-c", f"TOKEN=hunter2 exec {SERVER_LINE}", env={"SECRET": "hunter2"})
    folder = shop.path / ".git/wtrun"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not [path for path in folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_damaged_state_heals_and_newer_state_is_refused_untouched(shop):
    record = shop.launch("api")
    (path,) = (shop.path / ".git/wtrun/live").glob("*.json")
    ports = shop.path / ".git/wtrun/ports.json"
    path.write_text('{"version": 1, "serv')
    ports.write_text("")
    assert shop.service("api")["pid"] == record["pid"]
    shop.wtrun("down")
    assert shop.launch("api")["port"] == record["port"]

    ports.write_text(newer := json.dumps({"version": 99}))
    assert "newer wtrun" in shop.wtrun("web", "--", "true", status=None).stderr
    assert ports.read_text() == newer


def test_help_errors_and_completion(shop):
    listing = shop.wtrun("--help").stdout
    for name in re.findall(r"(?m)^  ([a-z]+)  ", listing.partition("Commands:")[2]):
        assert f"wtrun {name}" in shop.wtrun(name, "--help").stdout.partition("Example")[2] or name == "run"
    assert "did you mean: wtrun restart" in shop.wtrun("restrat", status=2).stderr
    assert "did you mean: wtrun restart" in shop.wtrun("restrat", "api", status=2).stderr
    assert "--json" in shop.wtrun("ps", "--jsno", status=2).stderr
    shop.write("Procfile", "web: x\nworker: y\n")
    completing = {"_WTRUN_COMPLETE": "bash_complete", "COMP_WORDS": "wtrun logs we", "COMP_CWORD": "2"}
    assert shop.wtrun(env=completing).stdout.split() == ["plain,web"]
