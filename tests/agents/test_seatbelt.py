"""The macOS profile as text. Enforcing it takes a Mac."""

from wtrun.process.spawn import Command
from wtrun.runtime.sandbox import macos
from wtrun.runtime.sandbox.policy import Policy


def test_paths_are_parameters_and_denials_come_last():
    root = '/src/a") (allow default'
    policy = Policy(root, "/t/tmp", "/t/shm", "/t/closed", [root, "/t/tmp"], [f"{root}/.git"], [], [])
    argv = macos.MECHANISMS[0].wrap(policy, Command(["npm", "test"], {})).argv
    profile = argv[argv.index("-p") + 1]
    parameters = dict(word[2:].split("=", 1) for word in argv if word.startswith("-D"))
    name = next(name for name, path in parameters.items() if path == f"{root}/.git")
    assert "/src/a" not in profile
    assert profile.index(f'(deny file-write* file-link (subpath (param "{name}")))') > profile.rindex(
        "(allow"
    )
    assert profile.count("(") == profile.count(")")
    assert argv[-2:] == ["npm", "test"]
