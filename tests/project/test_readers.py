"""wtrun.toml, Procfiles and placeholders: clear errors, and no crash on any input."""

import random
import subprocess
import tomllib
from contextlib import suppress

import pytest

from tests.support.machine import ROOT
from wtrun.errors import ConfigError
from wtrun.project import config, envfiles, placeholders, procfile
from wtrun.project.service import is_worker_name

EXAMPLE = (ROOT / "wtrun.toml.example").read_text()


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("[services.api]\ncomand = 'x'", ["services.api.comand", "nearest is command"]),
        ("[service.api]", ["service is not a known key", "nearest is services"]),
        ("[services.api]\nport = '3000'", ["services.api.port", "without quotes"]),
        ("[services.api]\nready = { log = '(' }", ["services.api.ready.log", "regular expression"]),
        ("[services.api]\ncommand = 'x", ["not valid TOML"]),
        ("[services.'a b']", ["cannot name a service"]),
        ("[services.a-b]\n[services.a_b]", ["A_B_URL"]),
        ("[services.a]\ncommand = 'x'\nneeds = ['b']\n[services.b]\ncommand = 'x'\nneeds = ['a']", ["cycle"]),
        ("[services.web]\ncommand = 'x'\nneeds = ['apu']\n[services.api]", ["apu", "nearest is api"]),
        ("".join(f"[services.s{n}]\n" for n in range(501)), ["limit is 500"]),
    ],
    ids=range(10),
)
def test_a_config_error_names_the_file_the_key_and_the_fix(shop, text, parts):
    path = shop.write("wtrun.toml", text)
    said = shop.wtrun("up", status=2).stderr
    assert all(part in said for part in [str(path), *parts]), said


def test_the_example_config_is_valid_however_it_is_saved(shop):
    for text in (EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n")):
        shop.write("wtrun.toml", text.encode())
        assert set(config.load(str(shop.path)).services) == set(tomllib.loads(EXAMPLE)["services"])
    shop.wtrun("url", "web")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("web: a\n\njust words\n", "Procfile:3"),
        ("web: a\nweb: b\n", "Procfile:2: web is named twice"),
        ("web:\n", ":1"),
    ],
)
def test_a_bad_procfile_line_is_never_dropped(shop, text, said):
    shop.write("Procfile", text)
    assert said in shop.wtrun("up", status=2).stderr


def test_a_procfile_as_users_save_it(shop):
    shop.write("Procfile", "\ufeff# note\r\n\r\n  css-watch :  echo 'http://h:1/#x'".encode())
    assert shop.wtrun("up", "--no-timestamp").stdout == "css-watch | http://h:1/#x\n"


def test_worker_names():
    workers = "worker jobs consumer clock scheduler sidekiq celery mail_worker celery-beat celerybeat worker2"
    others = "web css js api release celery-flower jobs-api tailwind network blocker"
    assert [name for name in f"{workers} {others}".split() if is_worker_name(name)] == workers.split()


def mutations(text, seed, count=1500):
    chance = random.Random(seed)
    pieces = [*"\"'=[]{}.:#$\\\n\t ,-é", "${", "'''", "true", "1e999", "[[", "-1", "1979-05-27", "\ud7ff"]
    for _ in range(count):
        letters = list(text)
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(letters) or 1)
            letters[start : start + chance.randint(0, 6)] = chance.choices(pieces, k=chance.randint(0, 2))
        yield "".join(letters)


def test_a_mangled_config_is_read_or_refused():
    accepted = 0
    for text in mutations(EXAMPLE, 1):
        with suppress(ConfigError):
            assert config.parse(text, "wtrun.toml").keys() == tomllib.loads(text).keys()
            accepted += 1
    assert 0 < accepted < 1500


def test_a_mangled_procfile_loses_no_line():
    for text in mutations("web: a -p $PORT\n# note\ncss-watch: b 'x:y'\nworker: c\n", 2):
        with suppress(ConfigError):
            lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]
            assert len(procfile.parse(text, "Procfile")) == len(lines)


def test_a_mangled_env_file_is_read_or_refused():
    for text in mutations("export A=1\nB=\"x\" # note\nC='${A}'\nD=${B:-y}\n", 3):
        with suppress(ConfigError):
            assignments = envfiles.parse(text, ".env")
            assert envfiles.expand(assignments, {}).keys() == {assignment.key for assignment in assignments}


def test_any_value_stays_text_in_a_shell_command():
    chance = random.Random(4)
    for _ in range(150):
        value = "".join(chance.choices("a $`'\"\\;&|(){}*?~!#<>\n-", k=chance.randint(0, 12)))
        script = """printf '%s\\0' {branch} "a{branch}" 'b{branch}' "$(printf %s. {branch})" """
        argv, variables = placeholders.command(script, {"branch": value}.get)
        words = subprocess.run(argv, env=variables, capture_output=True, text=True, check=True).stdout
        assert words.split("\0")[:-1] == [value, f"a{value}", f"b{value}", f"{value}."]


def test_text_with_no_known_placeholder_is_unchanged():
    for text in mutations("""find . -exec {} \\; "${A}" '{"a": 1}' {x.y}""", 5):
        assert placeholders.command(text, {}.get) == (["/bin/sh", "-c", text], {})
        assert placeholders.fill(text, {}.get) == text
