import json
import sys

import pytest

from tests.support import ports
from tests.support.machine import SERVER
from tests.support.waiting import ask, fetch, until


def troubles(checkout, status, *prefix):
    """Each warning and error as one line. All of them have a fix."""
    findings = json.loads(checkout.run(*prefix, "wtrun", "doctor", "--json", status=status).stdout)[
        "findings"
    ]
    found = [finding for finding in findings if finding["level"] != "ok"]
    assert all(finding["fix"] for finding in found)
    return [f"{f['level']} {f['topic']}: {f['message']} / {f['fix']}" for f in found]


def has(lines, *parts):
    return any(all(part in line for part in parts) for line in lines)


def test_it_names_the_handover_that_a_launch_then_gets_and_starts_nothing(machine, stack):
    report = stack.wtrun("doctor").stdout
    assert machine.processes() == []
    assert "\x1b" not in report
    assert "error" not in report
    assert f"handover  {stack.launch('api')['handover']}, because" in report


@pytest.mark.skipif(sys.platform != "linux", reason="intercept needs Linux")
def test_it_says_why_intercept_is_not_used(shop):
    assert has(troubles(shop, 0, "wtrun", "exec", "--"), "warning handover: lease", "another filter")
    shop.write("Procfile", "db: docker run postgres\n")
    assert "db gets lease" in shop.wtrun("doctor", status=None).stdout


def test_faults_in_the_config_come_with_fixes(shop):
    toml = """
        services.api = { command = "no-such-program", needs = ["web"] }
        services.web = { command = "true", cwd = "missing", needs = ["api", "apu"] }
        database.migrations = "nowhere"
    """
    shop.write("wtrun.toml", toml)
    found = troubles(shop, 1)
    assert has(found, "error config", "no-such-program")
    assert has(found, "error config", "missing")
    assert has(found, "error config", "apu", "did you mean api")
    assert has(found, "error config", "need each other")
    assert has(found, "warning config", "not committed")
    assert has(found, "warning database", "matches no file")


def test_a_broken_file_is_reported_once_and_the_other_checks_run(shop):
    shop.commit({"wtrun.toml": "[servces]\n"})
    assert has(troubles(shop, 1), "error config", "servces")
    assert shop.wtrun("doctor", status=1).stdout.count("servces") == 1
    shop.commit({"wtrun.toml": "", ".env": 'A=1\nKEY="s3cr3t\n'})
    report = shop.wtrun("doctor", status=1).stdout
    assert report.count(".env:2") == 1
    assert "s3cr3t" not in report
    assert "registry" in report


def test_a_database_that_is_down_is_an_error_without_its_password(shop):
    shop.commit({".env": f"DATABASE_URL=postgres://app:s3cr3t@127.0.0.1:{ports.fixed_port()}/shop\n"})
    found = troubles(shop.worktree("cart"), 1)
    assert has(found, "error database", "cannot connect", "start the server")
    assert not has(found, "s3cr3t")


def test_it_makes_no_database(shop):
    shop.commit({".env": "DATABASE_URL=sqlite:///app.db\n"})
    cart = shop.worktree("cart")
    assert "not made yet" in cart.wtrun("doctor").stdout
    assert not (cart.path / "app.db").exists()


def test_it_notices_files_that_a_worktree_lacks(shop):
    shop.commit({".gitignore": ".env.local\n", ".worktreeinclude": ".env.local\n", ".env.example": "A=\n"})
    shop.write(".env.local", "A=1\n")
    found = troubles(shop.worktree("cart"), 0)
    assert has(found, "warning env", ".env.local", "wtrun hook sync")
    assert has(found, "warning env", ".env is missing")


def test_it_lists_servers_that_wtrun_did_not_start(machine, stack):
    cart, port, unrelated = (
        stack.worktree("cart", "shop/.claude/worktrees/cart"),
        *[ports.fixed_port() for _ in "ab"],
    )
    stack.launch("api")
    stray = (cart / "src").start(*SERVER, port)
    machine.repository("shop/other").start(*SERVER, unrelated)
    until(lambda: fetch(f"http://127.0.0.1:{port}") and fetch(f"http://127.0.0.1:{unrelated}"))
    (found,) = [line for line in troubles(stack, 0) if line.startswith("warning servers")]
    assert f"(pid {stray.pid}) listens on {port} from {cart.path}," in found
    assert ask(f"http://127.0.0.1:{port}")["pid"] == stray.pid


def test_it_reports_what_a_killed_launch_left(machine, stack):
    stack.launch("api")
    machine.crash()
    assert has(troubles(stack, 0), "warning registry", "wtrun gc")
    stack.wtrun("gc")
    assert not has(troubles(stack, 0), "registry")
