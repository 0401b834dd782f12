"""`wtrun hook`, `hook sync` and `init --agents`."""

import json
import stat

import pytest

from tests.support.waiting import ask, until_gone

SETTINGS = ".claude/settings.json"


def send(checkout, name, status=0, **fields):
    """From the main checkout, with CLAUDE_PROJECT_DIR on it, as Claude Code does."""
    event = json.dumps(
        {"session_id": "abc", "hook_event_name": name, **{k: str(v) for k, v in fields.items()}}
    )
    return checkout.wtrun("hook", input=event, env={"CLAUDE_PROJECT_DIR": checkout.path}, status=status)


@pytest.fixture
def cart(stack):
    return stack.worktree("cart", "shop/.claude/worktrees/cart")


def test_session_start_describes_the_events_worktree(stack, cart):
    mains = stack.launch("api")
    before = send(stack, "SessionStart", cwd=(cart / "src").path).stdout
    assert "Running here: nothing" in before
    assert "`wtrun up -d` starts api." in before
    assert "mailer" in before
    own = cart.launch("api")
    after = send(stack, "SessionStart", cwd=cart.path).stdout
    assert own["url"] in after
    assert mains["url"] not in after
    assert len(after.splitlines()) <= 5


def test_session_start_stays_short_and_survives_a_broken_config(shop):
    shop.write("Procfile", "".join(f"web{number}: serve\n" for number in range(300)))
    assert len(send(shop, "SessionStart", cwd=shop.path).stdout) < 1000
    shop.write("wtrun.toml", "[servces]")
    assert "servces is not a known key" in send(shop, "SessionStart", cwd=shop.path).stdout


@pytest.mark.parametrize("is_gone", [False, True])
def test_worktree_remove_stops_only_that_worktrees_services(stack, cart, is_gone):
    mains, own = stack.launch("api"), cart.launch("api")
    if is_gone:
        stack.git("worktree", "remove", "--force", cart.path)
    for _ in range(2):
        assert send(stack, "WorktreeRemove", cwd=stack.path, worktree_path=cart.path).stdout == ""
    assert [record["pid"] for record in stack.ps()] == [mains["pid"]]
    until_gone(own["pid"])
    assert cart.path.exists() != is_gone


def test_worktree_remove_of_a_plain_subfolder_stops_nothing(stack):
    api = stack.launch("api")
    send(stack, "WorktreeRemove", cwd=stack.path, worktree_path=(stack / "leftover").path)
    assert ask(api["url"])["pid"] == api["pid"]


@pytest.mark.parametrize(
    "event",
    [
        "",
        "{",
        "[]",
        '{"hook_event_name": "WorktreeRemove", "cwd": "."}',
        '{"hook_event_name": "SessionStart"}',
    ],
)
def test_a_bad_event_fails_without_blocking_the_agent(shop, event):
    assert shop.wtrun("hook", input=event, status=1).stderr.startswith("wtrun: ")


def test_other_events_are_ignored(shop):
    done = send(shop, "Stop", cwd=shop.path)
    assert done.stdout + done.stderr == ""


def test_init_agents_keeps_what_the_files_hold_and_is_idempotent(shop):
    theirs = {"matcher": "startup", "hooks": [{"type": "command", "command": "echo é"}]}
    shop.write(SETTINGS, json.dumps({"model": "opus", "hooks": {"SessionStart": [theirs]}}, indent=4))
    rules = b"\xef\xbb\xbf# Rules\r\n\r\nBe kind."
    shop.write("CLAUDE.md", rules).chmod(0o640)
    (shop.path / "AGENTS.md").symlink_to("CLAUDE.md")
    shop.wtrun("init", "--agents")
    ours = {"hooks": [{"type": "command", "command": "wtrun hook"}]}
    hooks = {"SessionStart": [theirs, ours], "WorktreeRemove": [ours]}
    assert json.loads((shop.path / SETTINGS).read_text()) == {"model": "opus", "hooks": hooks}
    saved = (shop.path / "CLAUDE.md").read_bytes()
    assert saved.startswith(rules + b"\r\n\r\n")
    assert b"wtrun exec" in saved
    assert b"\n" not in saved.replace(b"\r\n", b"")
    assert stat.S_IMODE((shop.path / "CLAUDE.md").stat().st_mode) == 0o640
    shop.commit()
    assert shop.json("init", "--agents")["written"] == []
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("settings", ['{"a": 1,}', "[]", '{"hooks": {"SessionStart": {}}}'])
def test_init_agents_changes_nothing_if_the_settings_are_broken(shop, settings):
    shop.commit({SETTINGS: settings})
    assert "settings.json" in shop.wtrun("init", "--agents", status=2).stderr
    assert shop.git("status", "--porcelain") == ""


def test_init_agents_leaves_removal_to_claude_code_beside_a_create_hook(shop):
    shop.write(SETTINGS, json.dumps({"hooks": {"WorktreeCreate": [{"hooks": []}]}}))
    assert "WorktreeCreate" in shop.wtrun("init", "--agents").stderr
    assert list(json.loads((shop.path / SETTINGS).read_text())["hooks"]) == ["WorktreeCreate", "SessionStart"]


@pytest.fixture
def secrets(machine):
    patterns = b"\xef\xbb\xbf.env*\r\n# local\r\n\r\n!.env.prod\r\nconfig/\r\nnotes\r\n"
    files = {".gitignore": ".env*\n!.env.example\nconfig/\n*.log\nnested/\n", ".env.example": "tracked"}
    shop = machine.repository(files=files | {".worktreeinclude": patterns})
    for name in (".env", ".env.local", ".env.prod", "api/.env", "config/a b/é.key", "notes", "debug.log"):
        shop.write(name, f"main's {name}").chmod(0o600)
    (shop.path / ".env.link").symlink_to(".env")
    shop.worktree("other", "shop/nested/other").write(".env", "other's")
    return shop


def test_sync_copies_what_is_both_listed_and_ignored(secrets):
    cart = secrets.worktree("cart")
    cart.write(".env.local", "cart's")
    wanted = [".env", ".env.link", "api/.env", "config/a b/é.key"]
    assert json.loads(cart.wtrun("hook", "sync", "--dry-run", "--json").stdout)["copied"] == wanted
    assert not (cart.path / ".env").exists()
    done = json.loads(secrets.wtrun("hook", "sync", cart.path, "--json").stdout)
    assert (done["copied"], done["kept"]) == (wanted, [".env.local"])
    assert (cart.path / ".env.local").read_text() == "cart's"
    assert (cart.path / "api/.env").read_text() == "main's api/.env"
    assert stat.S_IMODE((cart.path / ".env").stat().st_mode) == 0o600
    assert (cart.path / ".env.link").is_symlink()
    assert cart.json("hook", "sync")["copied"] == []


def test_sync_never_writes_through_a_link(machine, secrets):
    cart, elsewhere = secrets.worktree("cart"), machine.checkout("elsewhere").path
    (cart.path / "api").symlink_to(elsewhere)
    (cart.path / ".env").symlink_to(elsewhere / "dangling")
    assert "cannot copy api/.env" in cart.wtrun("hook", "sync", status=1).stderr
    assert list(elsewhere.iterdir()) == []


def test_sync_from_another_worktree_and_with_nothing_to_do(secrets):
    cart = secrets.worktree("cart")
    cart.wtrun("hook", "sync", "--from", "other")
    assert (cart.path / ".env").read_text() == "other's"
    assert "nothing to copy" in secrets.wtrun("hook", "sync").stderr


def test_sync_serves_as_gits_post_checkout_hook(secrets):
    secrets.write(".git/hooks/post-checkout", "#!/bin/sh\nwtrun hook sync\n").chmod(0o755)
    assert (secrets.worktree("cart").path / ".env").read_text() == "main's .env"
