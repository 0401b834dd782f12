"""Waiting on conditions, and asking servers."""

import http.client
import json
import time
from urllib.parse import urlsplit

import psutil

PATIENCE = 40


def until(condition, what="the condition", timeout=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def fetch(url, path="/"):
    """The body, or None if there is no answer."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        return connection.getresponse().read().decode()
    except OSError, http.client.HTTPException:
        return None
    finally:
        connection.close()


def ask(url, path="/"):
    """A JSON answer."""
    body = fetch(url, path)
    assert body is not None, f"no answer from {url}"
    return json.loads(body)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until_gone(*pids):
    until(lambda: not any(map(is_alive, pids)), f"the end of processes {pids}")
