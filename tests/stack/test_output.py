"""Several services on one stream, their logs, and typing into one."""

import os
import re
import shlex
import signal
import subprocess

import psutil
import pytest

from tests.support.machine import PYTHON
from tests.support.waiting import until

UP = ("wtrun", "up", "--no-timestamp")
IDLE = "; import time; time.sleep(300)"


def stack(checkout, **programs):
    for name, program in programs.items():
        checkout.write(f"{name}.py", program.encode())
    checkout.write(
        "Procfile", "".join(f"{name}: exec {shlex.quote(PYTHON)} {name}.py\n" for name in programs)
    )


def test_a_line_shows_at_once_on_a_pipe_or_a_terminal(shop):
    stack(shop, a="print(1)" + IDLE, longer="print(2)" + IDLE)
    shop.start("wtrun", "up").out.expect(r"(?m)^\d\d:\d\d:\d\d a      \| 1$")
    shop.wtrun("down")
    shop.terminal(*UP).expect(r"\x1b\[\d+mlonger \| \x1b\[0m2\r\n")


def test_colour_only_on_a_terminal_and_never_with_no_color(shop):
    stack(shop, a="import os; print('\\x1b[31mred' if os.isatty(1) else 'plain')")
    assert shop.run(*UP).stdout == "a | plain\n"
    shop.terminal(*UP).expect(r"\x1b\[31mred")
    shop.wtrun("down")
    terminal = shop.terminal(*UP, env={"NO_COLOR": "1"})
    terminal.finish()
    assert "a | plain" in terminal.text and "\x1b" not in terminal.text


def test_bytes_arrive_unchanged(shop):
    pieces = (b"\xff\r\0 \xc3", b"\xa9\n")
    stack(shop, a=f"import os, time\nfor piece in {pieces}: os.write(1, piece); time.sleep(0.2)")
    assert shop.run(*UP, text=False, env={"LC_ALL": "C"}).stdout == b"a | \xff\r\0 \xc3\xa9\n"
    assert shop.wtrun("logs", "a", text=False).stdout == b"\xff\r\0 \xc3\xa9\n"


@pytest.mark.parametrize("data", ["b'x' * 10_000_000", "b'50%\\r' * 100_000"])
def test_output_with_no_newline(shop, data):
    stack(shop, a=f"import sys; sys.stdout.buffer.write({data})")
    assert shop.run(*UP, text=False).stdout == b"a | " + eval(data) + b"\n"


def test_partial_lines_never_merge_and_a_prompt_shows(shop):
    chatter = (
        "import os, time\nfor _ in range(4): os.write(1, b'%s'); time.sleep(0.07)\nos.write(1, b'?')" + IDLE
    )
    stack(shop, a=chatter % "A", b=chatter % "B")
    up = shop.start(*UP)
    until(lambda: up.out.text.count("?") == 2)
    assert all(re.fullmatch(r"a \| A*\??|b \| B*\??", line) for line in up.out.text.splitlines())
    assert up.out.text.count("A") == up.out.text.count("B") == 4


def test_stdin_stays_open_and_silent(shop):
    stack(shop, css="import select; print('input', select.select([0], [], [], 0.3)[0])")
    assert shop.run(*UP, input="typed\n").stdout == "css | input []\n"


@pytest.mark.parametrize("flags", [[], ["-d"]])
def test_a_debugger_is_usable_through_attach(shop, flags):
    stack(shop, app="secret = 41\nbreakpoint()\nprint('went', 'on')" + IDLE)
    shop.start(*UP, *flags)
    shop.wtrun("wait", "app")
    terminal = shop.terminal("wtrun", "attach", "app")
    terminal.expect(r"\(Pdb\) ")
    terminal.type("secret + 1\r")
    terminal.expect(r"42\s+(\x1b\S*)?\(Pdb\) ")
    terminal.type("continue\r")
    terminal.expect("went on")
    terminal.type("\x1d")
    assert terminal.finish() == 0 and shop.service("app")["state"] == "running"


@pytest.mark.parametrize("program", ["print(1)" + IDLE, "while True: print(1)"])
def test_a_reader_that_leaves_stops_the_stack(shop, program):
    stack(shop, a=program)
    result = shop.run("sh", "-c", "wtrun up --no-timestamp | head -1")
    assert result.stdout == "a | 1\n" and "Traceback" not in result.stderr
    shop.machine.until_empty()


def test_a_reader_that_stalls_holds_up_neither_memory_nor_a_stop(shop):
    stack(shop, a="while True: print('x' * 1000)")
    up = shop.start(*UP, stdout=subprocess.PIPE)
    child = psutil.Process(shop.json("wait", "a")["services"][0]["pid"])
    until(lambda: child.status() == psutil.STATUS_SLEEPING)
    assert child.parent().memory_info().rss < 60 << 20
    up.terminate()
    assert up.finish() == -signal.SIGTERM
    shop.machine.until_empty()


def test_logs_are_bounded_and_their_tail_survives_a_crash(shop):
    stack(shop, a="import os\nfor n in range(50_000): print(n, 'x' * 1000)\nos.abort()")
    assert shop.start(*UP, stdout=subprocess.DEVNULL).finish() == 128 + signal.SIGABRT
    assert sum(path.stat().st_size for path in (shop.path / ".git/wtrun/logs").rglob("a.*")) <= 32 << 20
    for count in (0, 2, 10_000):
        lines = shop.wtrun("logs", "a", "-n", count).stdout.splitlines()
        assert [int(line.split()[0]) for line in lines] == list(range(50_000 - count, 50_000))


def test_logs_follow_several_services_across_a_restart(shop):
    stack(shop, a="import os; print('pid', os.getpid())" + IDLE, b="print('b')" + IDLE)
    shop.wtrun("up", "-d")
    follower = shop.start("wtrun", "logs", "-f")
    follower.out.expect(r"b \| b\n")
    (record,) = shop.json("restart", "a")["services"]
    follower.out.expect(rf"a \| pid {record['pid']}\n")
    os.kill(follower.pid, signal.SIGINT)
    assert follower.finish() == -signal.SIGINT
    assert "nearest is" in shop.wtrun("logs", "c", status=1).stderr
