"""wtrun as a new user gets it: installed outside the checkout, or by `make demo`."""

import os
import shutil

import pytest

from tests.support.machine import PYTHON, ROOT, need
from tests.support.waiting import ask

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def source(machine):
    """A repository of what a release is built from."""
    copy = machine.checkout("source")
    for folder in ("wtrun", "examples"):
        shutil.copytree(ROOT / folder, copy.path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "Makefile"):
        shutil.copy(ROOT / name, copy.path)
    return machine.repository("source")


def build(checkout, *argv):
    """With the user's own settings, which say where packages come from."""
    own = {key: value for key, value in checkout.machine.env.items() if key.startswith("WTRUN_")}
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    return checkout.run(*argv, env=env | own, timeout=500)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_wtrun_runs_a_server_in_two_worktrees(machine, source, origin):
    venv, package = machine.folder / "venv", f"git+file://{source.path}"
    if origin == "wheel":
        build(source, PYTHON, "-m", "build", "--wheel")
        (package,) = source.path.glob("dist/*.whl")
    build(source, PYTHON, "-m", "venv", "--without-pip", venv)
    build(source, PYTHON, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", package)
    (installed,) = venv.glob("lib/*/site-packages/wtrun")
    assert modules(installed) == modules(ROOT / "wtrun")
    shutil.rmtree(source.path)

    machine.env["PATH"] = f"{venv}/bin:{machine.env['PATH']}"
    shop = machine.repository(files={".env": "GREETING=hello\n"})
    assert shop.run("sh", "-c", "command -v wtrun").stdout.strip() == f"{venv}/bin/wtrun"
    for checkout in (shop, shop.worktree("cart")):
        answer = ask(checkout.launch("api")["url"])
        assert (answer["cwd"], answer["env"]["GREETING"]) == (str(checkout.path), "hello")
    shop.wtrun("down", "--all")
    machine.until_empty()


def modules(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.py")}


def test_make_demo_builds_its_own_venv_and_cleans_up(machine, source):
    temporary = machine.checkout("temporary").path
    shown = build(source, "env", f"TMPDIR={temporary}", need("make"), "demo", f"PYTHON={PYTHON}").stdout
    answers = [line for line in shown.splitlines() if line.startswith("hello")]
    assert answers == ["hello from shop"] * 2 + ["hello from shop-cart"] * 2
    assert not list(temporary.iterdir())
    machine.until_empty()
