"""Imports run downward, and a launch loads nothing heavy."""

import ast

from tests.support.machine import PYTHON, ROOT

LAYERS = [
    {"errors", "storage"},
    {"project", "ports", "process", "registry", "data"},
    {"runtime"},
    {"evidence"},
    {"onboarding"},
    {"cli"},
    {"__main__", "__init__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
HEAVY = {
    "psutil",
    "subprocess",
    "asyncio",
    "dataclasses",
    "hashlib",
    "psycopg",
    "redis",
    "pymysql",
    "yaml",
    "mcp",
    "inspect",
    "uuid",
    "logging",
    "pathlib",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_downward_and_only_the_cli_knows_click():
    for path in (ROOT / "wtrun").rglob("*.py"):
        own = path.relative_to(ROOT / "wtrun").parts[0].removesuffix(".py")
        for package, part, *_ in ([*name, "errors"] for name in imports(path)):
            assert package != "click" or own == "cli", f"{path} imports click"
            if package == "wtrun" and part != own:
                assert LEVELS[part] < LEVELS[own] or (own, part) == ("storage", "errors"), (
                    f"{path} imports {part}"
                )


def test_everyday_commands_load_nothing_heavy(shop):
    def loaded(*arguments):
        lines = shop.run(PYTHON, "-X", "importtime", *arguments).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    unavoidable = loaded("-c", "pass")
    shop.commit({".env": "A=${HOME}\n"})
    shop.launch("api")
    for command in (["x", "--", "true"], ["exec", "--", "true"], ["ps", "--json"], ["url", "api"], ["env"]):
        assert not (loaded("-m", "wtrun", *command) - unavoidable) & HEAVY
