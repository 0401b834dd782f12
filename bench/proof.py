"""plan, ps and check, on a repository of 5,000 files and on one that is ten times that in every way."""

import time

from bench.harness import timed
from tests.proof.projects import toml
from tests.support.machine import SERVER_LINE

FILES, SERVICES, GATES, EDITS = 5000, 2, 3, 20


def project(machine, scale):
    """Main runs every service. The branch edits only the first, so plan weighs reusing each of the others."""
    names = [f"s{number}" for number in range(SERVICES * scale)]
    tables = {f"services_{name}": {"command": SERVER_LINE, "paths": [name]} for name in names}
    tables |= {f"gates_g{number}": {"command": "true", "needs": ["s0"]} for number in range(GATES * scale)}
    count = FILES * scale // len(names)
    files = {f"{name}/{n // 100}/{n}": f"{name} {n}" for name in names for n in range(count)}
    main = machine.repository(f"shop{scale}", {"wtrun.toml": toml(**tables), **files})
    branch = main.worktree("change")
    time.sleep(1)  # git reads again each file that is no older than its index.
    for checkout in (main, branch):
        checkout.git("status")
    for path in list(files)[: EDITS * scale]:
        branch.write(path, "edited")
    main.wtrun("up", "-d")
    return main, branch


def measure(bench):
    usual = {}
    for scale in (1, 10):
        main, branch = project(bench.machine, scale)
        assert [step["action"] for step in branch.json("plan")["services"][:2]] == ["run", "reuse"]
        contenders = {
            "git status": timed(branch, "git", "status", "--porcelain", "--untracked-files=all"),
            "plan": timed(branch, "wtrun", "plan", "--json"),
            "ps": timed(branch, "wtrun", "ps", "--json"),
            "check": timed(branch, "wtrun", "check", "--json"),
        }
        figures = bench.medians(contenders, 5)
        size = f"{FILES * scale:,} files, {SERVICES * scale} services, {GATES * scale} gates"
        for name in ("plan", "ps", "check"):
            smaller = {"a tenth the size": usual[name]} if usual else {}
            bench.report(
                f"{name}: {size}", figures[name], against={"git status": figures["git status"], **smaller}
            )
        usual = figures
        main.wtrun("down")
