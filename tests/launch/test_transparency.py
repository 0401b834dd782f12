"""`wtrun NAME -- CMD` behaves like CMD."""

import os
import signal
import termios

import psutil
import pytest

from tests.support.machine import PYTHON, SERVER, SERVER_LINE
from tests.support.waiting import ask, is_alive, until, until_gone

pytestmark = pytest.mark.usefixtures("handover")

# Prints each signal, and ends on USR1, which cannot overtake an earlier one with a lower number.
COUNTER = """
import os, signal
numbers = {signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("waiting", os.getpid(), flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGUSR1:
    print("got", number.name, flush=True)
"""


def test_bytes_pass_unchanged_and_wtrun_is_silent(shop):
    data = bytes(range(256)) * 1000
    result = shop.wtrun("x", "--", "sh", "-c", "cat; printf err >&2", input=data, text=False)
    assert (result.stdout, result.stderr) == (data, b"err")


@pytest.mark.parametrize("prefix", [["x"], ["exec"]])
def test_exit_status(shop, prefix):
    shop.write("not-executable", "")
    shop.write("no-shebang", "exit 4").chmod(0o755)
    shop.wtrun(*prefix, "--", "sh", "-c", "exit 42", status=42)
    shop.wtrun(*prefix, "--", "./no-shebang", status=4)
    shop.wtrun(*prefix, "--", "./not-executable", status=126)
    assert "no-such: command not found" in shop.wtrun(*prefix, "--", "no-such", status=127).stderr
    shop.wtrun(*prefix, "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert shop.ps() == []


@pytest.mark.parametrize("setup", ["", "trap '' INT HUP USR1;"])
def test_signal_masks_limits_and_descriptors_arrive_unchanged(shop, setup):
    show = (
        """sh -c 'grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -n; ls /proc/self/fd; echo $LC_CTYPE'"""
    )
    start = f"{setup} ulimit -Sn 300; exec 7</dev/null; LANG=C exec"
    bare = shop.run("sh", "-c", f"{start} {show}").stdout
    assert shop.run("sh", "-c", f"{start} wtrun x -- {show}").stdout == bare


def test_one_ctrl_c_is_one_sigint(shop):
    terminal = shop.terminal("wtrun", "x", "--", PYTHON, "-c", COUNTER)
    terminal.expect(r"waiting \d+")
    terminal.type("\x03")
    terminal.expect("got SIGINT")
    terminal.send_signal(signal.SIGUSR1)
    assert terminal.finish() == 0
    assert terminal.text.count("got SIGINT") == 1


@pytest.mark.parametrize("to_group", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_sent_signal_arrives_once(shop, number, to_group):
    front = shop.start("wtrun", "x", "--", PYTHON, "-c", COUNTER)
    front.out.expect("waiting")
    os.kill(-front.pid if to_group else front.pid, number)
    front.out.expect("got")
    front.send_signal(signal.SIGUSR1)
    assert front.finish() == 0
    assert front.out.text.count(f"got {number.name}") == 1


def test_ctrl_c_is_re_raised_so_that_a_shell_loop_stops(shop):
    terminal = shop.terminal(
        "bash", "-c", "while :; do wtrun x -- sh -c 'echo started; exec sleep 300'; done"
    )
    terminal.expect("started")
    terminal.type("\x03")
    assert terminal.finish() == -signal.SIGINT


def test_an_interactive_child_survives_ctrl_c_and_no_kill_timer_starts(shop):
    terminal = shop.terminal("wtrun", "x", "-t", "0", "--", PYTHON, "-i", env={"PYTHON_BASIC_REPL": "1"})
    terminal.expect(">>> ")
    terminal.type("print('sleep' + 'ing'); __import__('time').sleep(300)\n")
    terminal.expect("sleeping")
    terminal.type("\x03")
    terminal.expect("(?s)KeyboardInterrupt.*>>> ")
    assert shop.service("x")["state"] != "stopping"
    terminal.type("1000+1\n")
    terminal.expect("1001")
    terminal.type("import os; os._exit(3)\n")  # After a Ctrl-C, this REPL's own exit() dies of SIGINT.
    assert terminal.finish() == 3


def test_job_control(shop):
    shell = shop.terminal("bash", "--norc", "-i", env={"PS1": "prompt$ "})
    shell.type(f"wtrun api -- {SERVER_LINE}\n")
    url = shell.expect(r"ready at (\S+)")[1]
    record = shop.service("api")
    both = [psutil.Process(record["pid"]), psutil.Process(record["supervisorPid"]).parent()]

    shell.type("\x1a")
    shell.expect("Stopped")
    until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in both))
    shell.type("bg\n")
    assert ask(url)["pid"] == record["pid"]
    shell.type("fg\n")
    until(lambda: os.tcgetpgrp(shell.master) == os.getpgid(record["pid"]))
    shell.type("\x03")
    until_gone(*(process.pid for process in both))
    assert shop.ps() == []


def test_closing_the_terminal_cleans_up_even_a_child_that_ignores_it(shop):
    script = "trap '' HUP; echo started; while :; do echo more; sleep 0.05; done"
    terminal = shop.terminal("wtrun", "x", "--", "sh", "-c", script)
    terminal.expect("started")
    terminal.hang_up()
    shop.machine.until_empty()
    assert shop.ps() == []


def test_nohup_is_respected(shop):
    terminal = shop.terminal("nohup", "wtrun", "api", "--", *SERVER)
    url = shop.json("wait", "api")["services"][0]["url"]
    terminal.hang_up()
    terminal.send_signal(signal.SIGHUP)
    assert shop.json("restart", "api")["services"][0]["url"] == url
    assert terminal.poll() is None


def test_a_killed_childs_raw_mode_is_undone(shop):
    raw = "import os, time, tty; tty.setraw(0); print('pid', os.getpid(), '.', flush=True); time.sleep(300)"
    terminal = shop.terminal("sh", "-c", f'wtrun x -- {PYTHON} -c "{raw}"; echo ended; exec sleep 300')
    pid = int(terminal.expect(r"pid (\d+) \.")[1])
    assert termios.tcgetattr(terminal.master) != terminal.first_modes
    os.kill(pid, signal.SIGKILL)
    terminal.expect("ended")
    assert termios.tcgetattr(terminal.master) == terminal.first_modes


def test_exit_comes_from_wait_not_from_the_end_of_output(shop):
    result = shop.wtrun("x", "--", "sh", "-c", "sleep 300 & echo $!")
    assert not is_alive(int(result.stdout))


def test_closed_standard_streams(shop):
    shop.run("sh", "-c", "wtrun x -- touch ran <&- >&- 2>&-")
    assert (shop.path / "ran").exists()
