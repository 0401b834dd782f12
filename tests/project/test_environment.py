"""What a command finds in its environment."""

import pytest

from tests.support.machine import SERVER, SERVER_LINE
from tests.support.ports import fixed_port
from tests.support.waiting import ask

CLEAN = 'export A=1\nB="x" # note\nC=a#b\nP=x$y\nM="one\ntwo"\nS=\'${A}\'\nE=${A}2\n'
MEANT = {"A": "1", "B": "x", "C": "a#b", "P": "x$y", "M": "one\ntwo", "S": "${A}", "E": "12"}


def env_of(record):
    return ask(record["url"])["env"]


@pytest.mark.parametrize(
    "text",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"\n# comment\n\n  {CLEAN}\n\n", CLEAN.rstrip()],
    ids=["clean", "bom", "crlf", "blank lines", "no final newline"],
)
def test_env_files_as_users_save_them(shop, text):
    shop.write(".env", text.encode())
    assert MEANT.items() <= shop.exported().items()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'A=1\n\nKEY="hunter2\n', ".env:3"),
        ("A=hunter2".encode("utf-16"), "UTF-8"),
        (b"A=" + b"x" * 2**21, "limit"),
    ],
    ids=["unclosed quote", "utf-16", "huge"],
)
def test_an_unreadable_env_file_is_an_error_that_shows_no_value(shop, content, said):
    shop.write(".env", content)
    result = shop.wtrun("api", "--", "touch", "ran", status=2)
    assert said in result.stderr and "hunter2" not in result.stderr
    assert not (shop.path / "ran").exists() and shop.ps() == []


def test_precedence(shop):
    shop.write(".env", "A=file\nB=file\nC=file\nPORT=1\nWTRUN_WORKTREE=file\n")
    shop.write(
        "wtrun.toml", '[env]\nC = "all"\nD = "all"\n[services.api]\nenv = { D = "api", DB_NAME = "mine" }\n'
    )
    record = shop.launch("api", env={"B": "shell", "C": "shell", "PORT": "2"})
    expected = {
        "A": "file",
        "B": "shell",
        "C": "all",
        "D": "api",
        "DB_NAME": "mine",
        "PORT": str(record["port"]),
    }
    assert (expected | {"WTRUN_WORKTREE": "main", "WTRUN_SERVICE": "api"}).items() <= env_of(record).items()


def test_a_copied_env_file_is_made_local(shop, handover):
    own = fixed_port()
    lines = [f"PORT={own}", "SELF=http://localhost:${PORT}", f"VITE_API_URL=https://localhost:{own}/v1?a=b"]
    shop.commit(
        {".env": "\n".join([*lines, f"FAR=http://example.invalid:{own}", "OTHER=http://localhost:1"])}
    )
    for checkout in (shop, shop.worktree("cart")):
        record = checkout.launch("api")
        env, port = env_of(record), record["port"]
        assert (env["SELF"], env["VITE_API_URL"]) == (
            f"http://localhost:{port}",
            f"https://localhost:{port}/v1?a=b",
        )
        assert (env["FAR"], env["OTHER"]) == (f"http://example.invalid:{own}", "http://localhost:1")
        assert checkout.exported()["VITE_API_URL"] == env["VITE_API_URL"] and record["restarts"] == 0


def test_an_own_port_learned_during_the_first_up_reaches_siblings(shop):
    own = fixed_port()
    shop.write(".env", f"BACKEND=http://localhost:{own}/v1\n")
    shop.write(
        "wtrun.toml", f'services.api.command = "{SERVER_LINE} {own}"\nservices.web.command = "{SERVER_LINE}"'
    )
    api, web = shop.json("up", "-d")["services"]
    assert env_of(web)["BACKEND"] == f"http://localhost:{api['port']}/v1"


def test_an_existing_url_keeps_its_shape_and_a_remote_one_is_left_alone(shop):
    shop.write("wtrun.toml", "[services.api]\n[services.auth-server]\n[services.search]\n[services.redis]\n")
    shop.write(
        ".env", "API_URL=ws://localhost:9/graphql\nSEARCH_URL=https://search.invalid\nSEARCH_PORT=443\n"
    )
    env = shop.exported()
    assert env["API_URL"] == f"ws://localhost:{env['API_PORT']}/graphql"
    assert env["AUTH_SERVER_URL"] == f"http://127.0.0.1:{env['AUTH_SERVER_PORT']}"
    assert env["REDIS_URL"] == f"redis://127.0.0.1:{env['REDIS_PORT']}"
    assert (env["SEARCH_URL"], env["SEARCH_PORT"]) == ("https://search.invalid", "443")


def test_a_service_run_in_one_worktree_is_known_in_all_until_forgotten(shop):
    cart = shop.worktree("cart")
    assert "API_URL" not in cart.exported()
    assert cart.exported().get("API_URL") != shop.launch("api")["url"] != cart.exported()["API_URL"]
    shop.wtrun("down")
    shop.wtrun("gc", "--forget", "api")
    assert "API_URL" not in cart.exported()


def test_values_from_another_worktrees_wtrun_are_dropped(shop):
    cart = shop.worktree("cart")
    shop.write(".env", "ONLY_MAIN=1\nBOTH=main\n")
    cart.write(".env", "BOTH=cart\n")
    inner = f"cd {cart.path} && wtrun exec -- sh -c 'echo ${{ONLY_MAIN-none}} $BOTH ${{PORT-none}} $DB_NAME'"
    assert shop.wtrun("x", "--", "sh", "-c", inner).stdout.split() == [
        "none",
        "cart",
        "none",
        cart.exported()["DB_NAME"],
    ]


def test_a_worktree_without_an_env_file_reads_mains(shop):
    cart = shop.worktree("cart")
    shop.write(".env", "KEY=main\n")
    assert cart.exported()["KEY"] == "main"


def test_a_key_that_a_sibling_file_sets_is_left_to_the_app_unless_it_must_be_made_local(shop):
    own = fixed_port()
    shop.write(".env", f"MODE=dev\nPLAIN=1\nBACKEND=http://localhost:{own}/old\nDOCUMENTED=1\n")
    shop.write(".env.test", "MODE=test\n")
    shop.write(".env.local", f"BACKEND=http://localhost:{own}/new\n")
    shop.write(".env.example", "DOCUMENTED=\n")
    port = shop.launch("api", flags=["--port", own])["port"]
    env = shop.exported()
    assert "MODE" not in env and env["PLAIN"] == env["DOCUMENTED"] == "1"
    assert env["BACKEND"] == f"http://localhost:{port}/new"


def test_restart_keeps_the_port_and_rebuilds_the_environment(shop, handover):
    shop.write(".env", "OLD=1\n")
    first = shop.launch("api")
    shop.write(".env", "NEW=1\n")
    (second,) = shop.json("restart", "api")["services"]
    assert second["url"] == first["url"] and second["pid"] != first["pid"]
    assert "OLD" not in env_of(second) and "NEW" in env_of(second)

    shop.write(".env", 'BROKEN="\n')
    assert ".env:1" in shop.wtrun("restart", "api", status=2).stderr
    assert ask(first["url"])["pid"] == second["pid"]


def test_placeholders_stay_text_and_other_braces_stay_as_typed(shop):
    branch = "a$(touch${IFS}hacked);`x`'\"&"
    cart = shop.worktree(branch, "cart")
    command = """printf '%s\\n' {branch} "{branch}" '{branch}' {api.port} '${HOME} {} {"a":1} {nope} {a.b}'"""
    cart.write("wtrun.toml", f"[services.api]\n[services.show]\ncommand = '''{command} '''\n".encode())
    lines = cart.wtrun("show").stdout.splitlines()
    assert lines == [branch, branch, branch, cart.exported()["API_PORT"], '${HOME} {} {"a":1} {nope} {a.b}']
    assert not (cart.path / "hacked").exists()


def test_a_configured_command_runs_in_its_folder(shop):
    shop.write("wtrun.toml", f'[services.api]\ncommand = {SERVER!r}\ncwd = "apps/api"\n')
    assert "does not exist" in shop.wtrun("api", status=2).stderr
    shop.write("apps/api/.env", "NEAR=1\n")
    answer = ask((shop / "docs").json("run", "api", "-d", env={"PWD": "/"})["service"]["url"])
    assert answer["cwd"] == answer["env"]["PWD"] == f"{shop.path}/apps/api" and answer["env"]["NEAR"] == "1"


def test_values_arrive_as_saved_under_a_locale_that_is_not_utf_8(shop):
    shop.write(".env", "FROM_FILE=café\n")
    shop.write("wtrun.toml", '[env]\nFROM_CONFIG = "caf\\u00e9"\n')
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    exported = shop.exported(env=ascii_only)
    assert (exported["FROM_FILE"], exported["FROM_CONFIG"], exported["LC_ALL"]) == ("café", "café", "C")
    assert "FROM_FILE='café'" in shop.wtrun("env", env=ascii_only).stdout
