import os
import random
from fnmatch import fnmatchcase

import pytest

from tests.proof.projects import two_tier
from tests.support.machine import PYTHON
from tests.support.waiting import fetch, until
from wtrun.project import paths
from wtrun.runtime.code import MAX_FILES


def changes(checkout, name="api"):
    record = checkout.service(name)
    assert record["stale"] is bool(record["changed"])
    return record["changed"]


def test_only_a_services_own_paths_make_it_stale(machine):
    shop = two_tier(machine)
    shop.wtrun("up", "-d")
    assert changes(shop) == []
    shop.write("api/code", "2")
    assert (changes(shop), changes(shop, "web")) == (["api/code"], [])
    assert "changed since start: api/code" in shop.wtrun("ps").stdout
    assert shop.json("who", shop.service("api")["url"])["service"]["changed"] == ["api/code"]
    shop.commit()
    assert changes(shop) == ["api/code"]
    shop.wtrun("restart", "api")
    assert changes(shop) == []


def test_content_counts_and_neither_commits_nor_times_do(shop):
    shop.commit({"clean": "1", "edited": "1", "gone": "1"})
    shop.write("edited", "2")
    shop.write("new", "1")
    (shop.path / "gone").unlink()
    shop.launch("api")
    shop.commit()
    shop.write("clean", "1")
    shop.write("__pycache__/app.pyc", "1")
    assert changes(shop) == []
    shop.git("reset", "-q", "--hard", "HEAD~")
    assert changes(shop) == ["edited", "gone", "new"]


def test_undoing_a_commit_but_not_its_files_is_no_change(shop):
    shop.commit({"app": "1"})
    shop.commit({"app": "2", "more": "1"})
    shop.launch("api")
    shop.git("reset", "-q", "HEAD~")
    assert changes(shop) == []


def test_deletions_modes_odd_names_and_edits_with_old_times(shop):
    shop.commit({"a/deleted": "1", "a/script": "1", "a/backdated": "1", ".gitignore": "*.log"})
    shop.launch("api")
    (shop.path / "a/deleted").unlink()
    (shop.path / "a/script").chmod(0o755)
    os.utime(shop.write("a/backdated", "2"), (1, 1))
    shop.write("a/two\nlines é", "1")
    shop.write("a/ignored.log", "1")
    assert changes(shop) == ["a/backdated", "a/deleted", "a/script", "a/two\nlines é"]


def test_its_own_database_is_not_code(shop):
    shop.commit({".env": "DATABASE_URL=sqlite:///app.db"})
    shop.launch("api")
    shop.run(PYTHON, "-c", "import sqlite3; sqlite3.connect('app.db').execute('CREATE TABLE t (a)')")
    assert changes(shop) == []


def test_an_edit_inside_a_submodule(machine, shop):
    shop.git("submodule", "add", "-q", machine.repository("library", {"code": "1"}).path, "library")
    shop.commit()
    shop.write("library/code", "2")
    shop.launch("api")
    shop.write("library/code", "2")
    assert changes(shop) == []
    shop.write("library/code", "3")
    assert changes(shop) == ["library"]


@pytest.mark.parametrize("in_git", [True, False])
def test_with_no_commit_or_no_git(machine, in_git):
    folder = machine.checkout("plain")
    if in_git:
        folder.git("init", "-q")
    folder.write("app", "1")
    folder.write("other", "1")
    folder.launch("api")
    assert changes(folder) == []
    folder.write("app", "2")
    (folder.path / "other").unlink()
    assert changes(folder) == ["app", "other"]


def test_too_many_dirty_files_is_unknown_until_a_change_shows(shop):
    for number in range(MAX_FILES + 1):
        shop.write(f"many/{number}", "1")
    shop.launch("api")
    assert shop.service("api")["stale"] is None
    shop.write("many/7", "2")
    assert changes(shop) == ["many/7"]


def test_a_reloader_that_restarts_the_listener_clears_it(shop):
    app = """
        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"%s"})
    """
    shop.commit({"app.py": app % "one", "unwatched.txt": "1"})
    uvicorn = [PYTHON, "-m", "uvicorn", "app:app", "--reload", "--lifespan", "off", "--port", "{port}"]
    url = shop.launch("api", *uvicorn)["url"]
    shop.write("unwatched.txt", "2")
    assert changes(shop) == ["unwatched.txt"]

    def has_reloaded():
        return fetch(url) == "two" or not shop.write("app.py", app % "two")

    until(has_reloaded)
    until(lambda: shop.service("api")["stale"] is False)
    shop.write("unwatched.txt", "1")  # As at the launch, but not as at the reload.
    assert changes(shop) == ["unwatched.txt"]


@pytest.mark.parametrize(
    ("path", "covered"),
    [
        ("api", ["api/a.py", "api/v1/b.py"]),
        ("./api/", ["api/a.py", "api/v1/b.py"]),
        ("api/**/*.py", ["api/a.py", "api/v1/b.py"]),
        ("*.md", ["api.md"]),
        ("app/[id]", ["app/[id]/page.js"]),
        ("vendor/library/src", ["vendor/library"]),
    ],
)
def test_what_a_path_covers(path, covered):
    files = ["api/a.py", "api/v1/b.py", "api.md", "api2/c.py", "app/[id]/page.js", "vendor/library"]
    assert paths.select(files, [path]) == covered


def test_all_that_a_pattern_matches_lies_under_its_fixed_part():
    dice = random.Random(5)

    def path(parts):
        return "/".join(dice.choices(parts, k=dice.randint(1, 4)))

    for _ in range(2000):
        file, pattern = path(["a", "b", "ab"]), path(["a", "b", "*", "a?", "[ab]"])
        if fnmatchcase(file, pattern):
            assert (
                paths.select([file], [pattern]) == paths.select([file], [paths.fixed_part(pattern)]) == [file]
            )
