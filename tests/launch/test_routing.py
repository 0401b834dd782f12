"""Under intercept, a connection to a service's own port goes to this worktree's instance."""

import json

import pytest

from tests.support.machine import SERVER, need
from tests.support.ports import fixed_port
from tests.support.scripts import program
from tests.support.waiting import ask, fetch, until


def reach(checkout, port, *flags):
    """What a command under exec gets from localhost:PORT, and what wtrun said."""
    result = checkout.wtrun(
        "exec", *flags, "--", *program(f"import server; print(server.json.dumps(server.get({port})))")
    )
    return json.loads(result.stdout), result.stderr


@pytest.fixture
def own():
    return fixed_port()


def test_curl_and_fetch_reach_their_own_worktree(shop, own):
    checkouts = [shop, shop.worktree("cart")]
    for checkout in checkouts:
        checkout.launch("api", *SERVER, own)
    script = f"fetch('http://localhost:{own}').then(r => r.text()).then(console.log)"
    for checkout in checkouts:
        for client in ([need("curl"), "-s", f"localhost:{own}"], [need("node"), "-e", script]):
            result = checkout.wtrun("exec", "--", *client)
            assert (json.loads(result.stdout)["cwd"], result.stderr) == (str(checkout.path), "")


def test_the_instance_is_looked_up_when_the_connection_is_made(shop, own):
    web = shop.launch("web")
    api = shop.launch("api", *SERVER, own)
    assert ask(web["url"], f"/get/{own}")["pid"] == api["pid"]


def test_a_service_that_is_down_is_refused_though_a_stranger_holds_its_port(shop, own):
    shop.launch("api", *SERVER, own)
    shop.machine.checkout("elsewhere").start(*SERVER, own)
    until(lambda: fetch(f"http://127.0.0.1:{own}"))
    answer, said = reach(shop.worktree("cart"), own)
    assert answer == {"error": "ConnectionRefusedError"}
    assert said.count("\n") == 1 and "api is not running in this worktree" in said


def test_other_connections_are_untouched(shop, own):
    stranger = shop.machine.checkout("elsewhere").start(*SERVER, own)
    until(lambda: fetch(f"http://127.0.0.1:{own}"))
    shop.launch("api")
    answer, said = reach(shop, own)
    assert (answer["pid"], said) == (stranger.pid, "")


def test_two_services_with_one_own_port_each_reach_themselves_and_others_are_refused(shop, own):
    for record in [shop.launch(name, *SERVER, own) for name in ("api", "web")]:
        assert ask(record["url"], f"/get/{own}")["pid"] == record["pid"]
    answer, said = reach(shop, own)
    assert "error" in answer and "api or web" in said and "`port`" in said


def test_a_server_that_binds_port_has_its_env_files_port_as_its_own(shop, own):
    shop.commit({".env": f"PORT={own}\n"})
    for checkout in (shop, shop.worktree("cart")):
        record = checkout.launch("api")
        assert record["port"] != own == record["ownPort"]
        assert reach(checkout, own)[0]["pid"] == record["pid"]


def test_reaching_another_worktrees_service_is_named_once(shop):
    port = shop.launch("api")["port"]
    cart = shop.worktree("cart")
    result = cart.wtrun("exec", "--", *program(f"import server; server.get({port}); server.get({port})"))
    assert result.stderr.count("\n") == 1 and "--use api=main" in result.stderr
    assert reach(cart, port, "--use", "api=main")[1] == ""


def test_reaching_an_unregistered_server_of_another_worktree_is_named(shop, own):
    shop.start(*SERVER, own)
    until(lambda: fetch(f"http://127.0.0.1:{own}"))
    said = reach(shop.worktree("cart"), own)[1]
    assert str(shop.path) in said and f"--port {own}" in said


def test_a_command_under_exec_may_start_its_own_server(shop, own):
    shop.launch("web", *SERVER, own)
    shop.machine.checkout("elsewhere").start(*SERVER, own)
    until(lambda: fetch(f"http://127.0.0.1:{own}"))
    body = f"""
import server, threading
threading.Thread(target=serve, args=[listen({own})], daemon=True).start()
sys.exit(server.get({own})["pid"] != os.getpid())
"""
    assert shop.wtrun("exec", "--", *program(body)).stderr == ""


def test_a_blocked_connect_does_not_hold_up_other_threads(shop, own):
    stalled = fixed_port()
    shop.launch("api", *SERVER, own)
    full = f"door = socket.socket(); door.bind(('127.0.0.1', {stalled})); door.listen(0); signal.pause()"
    shop.launch("stalled", *program(full))
    body = f"""
import server, threading
stuck = [socket.socket() for _ in range(4)]
threads = [threading.Thread(target=s.connect, args=[("127.0.0.1", {stalled})], daemon=True) for s in stuck]
for thread in threads: thread.start()
for _ in range(50): assert "pid" in server.get({own})
assert any(thread.is_alive() for thread in threads)
"""
    shop.wtrun("exec", "--", *program(body))


def test_binds_and_connects_hold_under_a_storm_of_signals(shop, own):
    body = f"""
import server, threading
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
for _ in range(100): listen({own}).close()
threading.Thread(target=serve, args=[listen({own})], daemon=True).start()
for _ in range(300): assert server.get({own}).get("pid") == os.getpid()
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    shop.wtrun("api", "--", *program(body))
