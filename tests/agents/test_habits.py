"""Help, suggestions, completion and the table."""

import pytest

from tests.support.machine import ROOT, need

COMMANDS = sorted({path.stem for path in (ROOT / "wtrun/cli").glob("[a-z]*.py")} - {"main", "common"})


def complete(checkout, line):
    words = line.split(" ")
    env = {"_WTRUN_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": len(words) - 1}
    return [row.partition(",")[2] for row in checkout.wtrun(env=env).stdout.split()]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(machine, command):
    anywhere = machine.checkout("anywhere")
    text = anywhere.wtrun(command, "--help").stdout
    assert "Example" in text
    assert anywhere.wtrun("help", command).stdout == text


def test_help_of_the_whole_and_of_a_subcommand(shop):
    assert shop.wtrun("help").stdout == shop.wtrun("--help").stdout
    assert shop.wtrun("help", "db", "reset").stdout.startswith("Usage: wtrun db reset")
    assert "did you mean: wtrun restart" in shop.wtrun("help", "restrat", status=2).stderr


def test_a_mistyped_command_gets_a_suggestion(shop):
    assert "did you mean: wtrun logs" in shop.wtrun("lgos", status=2).stderr


def test_completion_knows_commands_services_handovers_and_lenders(shop):
    shop.commit({"Procfile": "docs: true\n"})
    shop.launch("api")
    cart = shop.worktree("cart")
    assert complete(cart, "wtrun do") == ["doctor", "down", "docs"]
    assert complete(cart, "wtrun logs a") == ["api"]
    assert complete(cart, "wtrun up --handover in") == ["inherit", "intercept"]
    assert complete(cart, "wtrun up --use ") == ["api=main", "database=main"]


def test_the_line_in_the_help_turns_completion_on_in_bash(shop):
    line = next(line for line in shop.wtrun("--help").stdout.splitlines() if "_WTRUN_COMPLETE" in line)
    script = f"{line}; COMP_WORDS=(wtrun rest) COMP_CWORD=1; _wtrun_completion wtrun; echo $COMPREPLY"
    assert shop.run(need("bash"), "-c", script).stdout == "restart\n"


def test_the_table_follows_services_and_obeys_no_color(shop):
    shop.launch("api")
    coloured = shop.terminal("wtrun", "ps", "--watch")
    coloured.expect(r"(?s)\x1b\[[\d;]+m.*api")
    shop.launch("web")
    coloured.expect("web")
    plain = shop.terminal("wtrun", "ps", env={"NO_COLOR": 1})
    plain.expect("web")
    assert "\x1b[" not in plain.text
