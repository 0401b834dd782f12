"""Machines that allow less: no root, no filter, no room on the disk."""

import json
import os
import shutil
import stat
import tempfile
from pathlib import Path

import click
import dotenv
import pytest

from tests.support.machine import PROGRAMS, PYTHON, ROOT, SERVER_LINE, Machine, need
from tests.support.ports import fixed_port
from tests.support.waiting import ask

NOBODY = 65534


@pytest.fixture
def open_machine():
    """pytest's own folders, and perhaps this checkout and its venv, are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder)
        yield machine
        machine.close()


def test_intercept_and_routing_need_no_root(open_machine):
    folder, own = open_machine.folder, fixed_port()
    for package in (ROOT / "wtrun", Path(click.__file__).parent, Path(dotenv.__file__).parent):
        shutil.copytree(package, folder / "lib" / package.name)
    shutil.copy(PROGRAMS / "server.py", folder)
    app = open_machine.checkout("app")
    python, user = Path(PYTHON).resolve(), {}
    if os.geteuid() == 0:
        if not all(parent.stat().st_mode & stat.S_IXOTH for parent in python.parents):
            pytest.skip(f"{python} is closed to other users")
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        app.run("chown", "-R", NOBODY, folder)

    def wtrun(*arguments):
        return app.run(python, "-m", "wtrun", *arguments, env={"PYTHONPATH": folder / "lib"}, **user).stdout

    record = json.loads(wtrun("api", "-d", "--json", "--", python, "../server.py", own))["service"]
    assert record["handover"] == "intercept" and ask(record["url"], f"/get/{own}")["pid"] == record["pid"]
    wtrun("down")
    open_machine.until_empty()


def test_auto_falls_back_where_the_filter_is_unavailable(shop):
    under_a_filter = ["exec", "--handover", "intercept", "--", "sh", "-c"]
    launch = f"wtrun api -d --json -- {SERVER_LINE} && wtrun down"
    assert json.loads(shop.wtrun(*under_a_filter, launch).stdout)["service"]["handover"] == "lease"
    refused = shop.wtrun(*under_a_filter, "wtrun api --handover intercept -- touch ran", status=125)
    assert "--handover lease" in refused.stderr and not (shop.path / "ran").exists()


def test_auto_avoids_the_filter_for_a_script_that_uses_sudo(shop):
    shop.write("bin/sudo", '#!/bin/sh\nexec "$@"\n').chmod(0o755)
    shop.write("package.json", json.dumps({"scripts": {"dev": f"A=1 bin/sudo {SERVER_LINE}"}}))
    assert shop.launch("api", need("npm"), "run", "dev")["handover"] == "lease"


def test_a_full_disk_costs_new_launches_but_not_running_services(shop):
    script = f"""
        mount -t tmpfs -o size=256k none .git/wtrun
        wtrun api -d -- {SERVER_LINE}
        cat /dev/zero > .git/wtrun/filler
        wtrun web -d -- {SERVER_LINE}; echo "web: $?"
        wtrun restart api
        {need("curl")} -s $(wtrun url api) | grep -c pid
        wtrun down; rm .git/wtrun/filler; wtrun ps --json
    """
    (shop.path / ".git/wtrun").mkdir()
    result = shop.run(need("unshare"), "--map-root-user", "--mount", "sh", "-c", script)
    assert result.stdout.splitlines() == ["web: 125", "1", '{"version": 1, "services": []}']
    assert "No space left" in result.stderr and "Traceback" not in result.stderr
    shop.machine.until_empty()
