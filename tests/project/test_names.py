"""A worktree's identity: its name, its port and its database name."""

import random
import re

from tests.support.waiting import ask, until
from wtrun.project import names


def identity(checkout):
    env = checkout.exported()
    return env["WTRUN_WORKTREE"], env["DB_NAME"], env.get("API_PORT")


def assert_distinct(checkouts):
    found = [identity(checkout) for checkout in checkouts]
    for name, database, _ in found:
        assert re.fullmatch("[a-z0-9-]{1,63}", name) and re.fullmatch(r"\w+", database, re.ASCII)
        assert len(f"test_{database}") <= 63
    assert len({name for name, _, _ in found}) == len({database for _, database, _ in found}) == len(found)


def test_names_that_would_collide_when_cleaned_up(shop):
    branches = ["feat/api", "fix/api", "a-b", "a_b", "修复", "测试", "main-", "x" * 79 + "1", "x" * 79 + "2"]
    assert_distinct([shop, *(shop.worktree(branch, f"trees/{branch}") for branch in branches)])


def test_detached_worktrees_with_one_folder_name(shop):
    for parent in ("w1", "w2"):
        shop.git("worktree", "add", "--detach", f"../{parent}/app")
    first, second = (shop.machine.checkout(f"{parent}/app") for parent in ("w1", "w2"))
    assert_distinct([shop, first, second])
    assert identity(shop)[:2] == ("main", "shop")
    assert first.launch("api")["branch"] is None


def test_identity_outlasts_renames_switches_and_moves(shop):
    cart = shop.worktree("cart")
    record = cart.launch("api")
    before = identity(cart)
    cart.git("branch", "-m", "basket")
    cart.git("switch", "-c", "other")
    shop.git("worktree", "move", cart.path, "../moved")
    moved = shop.machine.checkout("moved")
    assert identity(moved) == before
    assert until(lambda: moved.service("api"))["pid"] == record["pid"]
    moved.wtrun("restart", "api")
    assert ask(record["url"])["cwd"] == str(moved.path)


def test_a_new_worktree_at_an_old_path_is_a_new_one(shop):
    first = identity(shop.worktree("one", "tree"))
    shop.git("worktree", "remove", "../tree")
    second = identity(shop.worktree("two", "tree"))
    assert first[0] != second[0] and first[1] != second[1]


def test_bare_repositories(machine):
    origin = machine.repository("origin")
    for parent, git_folder in (("a", "shop/.git"), ("b", "shop/.bare"), ("c", "shop.git")):
        origin.git("clone", "--bare", ".", f"../{parent}/{git_folder}")
        machine.checkout(f"{parent}/{git_folder}").git(
            "worktree", "add", machine.folder / parent / "main", "main"
        )
        tree = machine.checkout(f"{parent}/main")
        assert identity(tree)[1].startswith("shop_main_")
        assert ".shop.localhost:" in tree.launch("api")["namedUrl"]


def test_a_submodule_is_its_own_repository(machine):
    origin, outer = machine.repository("origin"), machine.repository("outer")
    outer.git("submodule", "add", origin.path, "shop")
    shop = outer / "shop"
    assert identity(shop)[:2] == ("main", "shop")
    assert shop.launch("api")["worktree"] == str(shop.path) and outer.ps() == []


def test_a_nested_worktree_has_its_own_identity_and_config(shop):
    nested = shop.worktree("x", "shop/.claude/worktrees/x")
    shop.write("wtrun.toml", '[env]\nFROM = "main"\n')
    assert "FROM" not in nested.exported()
    nested.write("wtrun.toml", '[env]\nFROM = "nested"\n')
    assert nested.exported()["FROM"] == "nested"
    assert_distinct([shop, nested])


def test_a_long_path_with_spaces_and_a_launch_from_a_subfolder(shop, handover):
    tree = shop.worktree("long", "a folder with spaces/" * 7 + "it's $here")
    record = (tree / "apps/api").launch("api")
    assert record["worktree"] == str(tree.path) and ask(record["url"])["cwd"] == f"{tree.path}/apps/api"


def test_no_commit_yet_and_no_git_at_all(machine):
    empty, plain = machine.checkout("empty"), machine.checkout("plain")
    empty.git("init")
    for checkout in (empty, plain):
        record = checkout.launch("api")
        assert record["sha"] is None and checkout.service("api")["state"] == "ready"
    assert list(plain.path.iterdir()) == []


def test_any_folder_name_gives_a_distinct_host_label():
    chance = random.Random(1)
    folders = {"".join(chance.choices("aB0-_. /é修\n\udc80", k=chance.randint(1, 90))) for _ in range(300)}
    found = {names.worktree_name("shop", folder, 1) for folder in folders}
    assert len(found) == len(folders)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,55}-[0-9a-f]{6}", name) for name in found)
